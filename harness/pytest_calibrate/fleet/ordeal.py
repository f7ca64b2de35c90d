"""One run of an audit: a single job, and a backend that strikes at one of its calls."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import count
from math import ceil, inf
from typing import Any

from calibrate.sim.parts.timers.work import Work as Needs
from pytest_calibrate.fleet.backend import Backend
from pytest_calibrate.fleet.job import Job, Run
from pytest_calibrate.fleet.loop import call_in
from pytest_calibrate.fleet.result import Result
from pytest_calibrate.fleet.run import run_jobs
from pytest_calibrate.fleet.service import Call, Served, Service
from pytest_calibrate.fleet.starting import Work
from pytest_calibrate.fleet.workload import OF_CONNECTING, BackendFault

CANCEL_AFTER_S = 5.0
_A_MOMENT_S = 0.001


@dataclass(frozen=True)
class Plan:
    """The first `spared` calls go well. The fault then strikes one request if `once`, or else all for `lasts_s`.

    With `late`, the job is cancelled, and what hangs then "fails" or "is answered". `takes_s` slows the first call.
    """

    fault: BackendFault | None = None
    spared: int = 0
    once: bool = False
    lasts_s: float = inf
    takes_s: float | None = None
    late: str = ""
    hosts: Collection[str] = ()  # Those of the calls, for a fault that strikes before any is known.
    strikes_others: bool = False  # Also what `other` answers.


@dataclass
class Seen:
    """`arrivals` has the time of each request that the plan could strike. `calls` says of each call if it streams."""

    result: Result = field(init=False)
    returned: object = None
    arrivals: list[float] = field(default_factory=list)
    calls: list[bool] = field(default_factory=list)
    hosts: set[str] = field(default_factory=set)
    spared_others: bool = False
    struck_host: str = ""  # Of a call that is no model's.
    struck: Call | None = None
    struck_at: float | None = None
    struck_call_was_answered: bool = False
    requests_when_struck: int = 0

    @property
    def job(self) -> Job:
        return self.result.worst

    @property
    def arrivals_since_struck(self) -> list[float]:
        """Their times count from then."""
        since = inf if self.struck_at is None else self.struck_at
        return [round(at - since, 6) for at in self.arrivals if at >= since]

    @property
    def struck_text(self) -> str:
        return self.struck.reply.text if self.struck and self.struck.reply else ""


class _Striking(Service):
    refusal_takes_s = _A_MOMENT_S  # So a retry is later than the requests that were sent together.

    def __init__(self, backend: Backend, run: Run, plan: Plan, seen: Seen) -> None:
        super().__init__(backend, run)
        self._plan, self._seen, self._run = plan, seen, run
        self._calls: dict[Call, None] = {}  # That the plan could strike, in their order.
        self._is_spent, self._connections = False, count()
        self.keeps_connections = not (plan.fault and plan.fault.kind in OF_CONNECTING)  # So each call needs a new one.

    def count_a_request(self, job: Job, served: Served | None) -> None:
        if served is None or self._can_strike(served):
            self._seen.arrivals.append(self._scheduler.elapsed)
        if served and self._can_strike(served) and served.call not in self._calls:
            self._calls[served.call] = None
            self._seen.calls.append(served.request.streamed)
            self._seen.hosts.add(served.host)
        if served and not served.is_of_a_model and not self._plan.strikes_others:
            served.call.work, self._seen.spared_others = Needs("", 0.0), True

    def answered(self, served: Served) -> None:
        super().answered(served)
        self._seen.struck_call_was_answered |= served.call is self._seen.struck

    def trouble_connecting(self, host: str) -> BackendFault | None:
        if self.keeps_connections or host not in self._plan.hosts:
            return None
        return self._strike(None) if next(self._connections) >= self._plan.spared else None

    def trouble(self, served: Served, spared: Collection[str]) -> BackendFault | None:
        if served.call not in list(self._calls)[self._plan.spared :]:
            return None
        if self._plan.takes_s and self._seen.struck is None:
            served.call.work = Needs("", self._plan.takes_s)
        fault = self._strike(served)
        return None if fault and fault.kind == "stream_cut" and not served.request.streamed else fault

    def release(self) -> None:
        """The job has ended."""
        self._is_spent = True
        for attempt in [each for each in self._run.unanswered if each.call in self._calls and not each.has_begun]:
            if self._plan.late == "fails":
                attempt.refuse(BackendFault(kind="call_fails"))
            else:
                attempt.answer()

    def _can_strike(self, served: Served) -> bool:
        return served.is_of_a_model or self._plan.strikes_others

    def _strike(self, served: Served | None) -> BackendFault | None:
        plan, seen, now = self._plan, self._seen, self._scheduler.elapsed
        if seen.struck_at is None:
            seen.struck_at, seen.struck = now, served.call if served else None
            seen.requests_when_struck = served.job.requests if served else 0
            seen.struck_host = served.host if served and not served.is_of_a_model else ""
            if plan.late and served:
                self._scheduler.call_later(CANCEL_AFTER_S, lambda: self._cancel(served.job))
        elif plan.once:
            return None
        left_s = round(seen.struck_at + plan.lasts_s - now, 6)
        if plan.fault is None or self._is_spent or left_s <= 0:
            return None
        return plan.fault.model_copy(update={"retry_after": ceil(left_s)}) if left_s < inf else plan.fault

    def _cancel(self, job: Job) -> None:
        if job.task:
            call_in(job.task.get_loop(), self._scheduler.main, job.task.cancel)


class _Audited(Backend):
    def __init__(self, answers: dict[str, Any], plan: Plan, seen: Seen) -> None:
        super().__init__(**answers)
        self._plan, self._seen = plan, seen

    def service_in(self, run: Run) -> Service:
        if self not in run.services:
            run.services[self] = _Striking(self, run, self._plan, self._seen)
        service: Service = run.services[self]
        return service


def undergo(
    job: Work,
    replaced: Backend,
    others: Sequence[Backend],
    answers: dict[str, Any],
    plan: Plan,
    *,
    seed: int,
    for_s: float,
    most_requests: int,
) -> Seen:
    """The audited backend gives these `answers`. It takes the place of another, also behind that one's transport."""
    __tracebackhide__ = True
    seen = Seen()
    audited = _Audited(answers, plan, seen)

    def on_end(ended: Job, returned: object) -> None:
        seen.returned = returned
        if plan.late and (service := ended.run.services.get(audited)):
            ended.run.scheduler.call_later(_A_MOMENT_S, service.release)

    replaced.replaced_by = audited
    try:
        seen.result = run_jobs(
            job, [*others, audited], jobs=1, seed=seed, give_up_after=for_s, most_requests=most_requests, on_end=on_end
        )
    finally:
        replaced.replaced_by = None
    return seen
