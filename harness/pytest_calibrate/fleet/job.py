"""One job of a run, and what the backends note of it."""

import asyncio
from array import array
from collections import Counter
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from threading import get_ident
from typing import Any, ClassVar, TypeVar

from pytest_calibrate.simulated.escapes import Ended, Stack
from pytest_calibrate.simulated.scheduler import OWNER, Scheduler, Timer

MOST_LATE_REQUESTS = 30  # Of one thread, once the run is over.
_Said = TypeVar("_Said")

JOB: "ContextVar[Job | None]" = OWNER


@dataclass(eq=False)
class Run:
    """What the jobs of one run share. `services` has the state of each backend, which no other run sees."""

    active: ClassVar["Run | None"] = None

    scheduler: Scheduler
    seed: int
    most_requests: int
    give_up: Callable[["Job", str], None]
    settle: Callable[["Job"], None]  # For a job that nothing refers to any more.
    running: dict[int, "Job"] = field(default_factory=dict)
    newest: "Job | None" = None
    services: dict[object, Any] = field(default_factory=dict)
    hang_costs: "array[float]" = field(default_factory=lambda: array("d"))
    unanswered: dict[Any, None] = field(default_factory=dict)  # The requests of all jobs.
    late_requests: int = 0  # Those that a job sent after its end, or after a cancel.
    stragglers: Counter[int] = field(default_factory=Counter)  # Requests after the run, by thread.
    sleepers: list[Stack] = field(default_factory=list)  # The user's threads from before, which keep real time.
    is_over: bool = False  # What happens while it winds down is not noted.

    def job_at_work(self) -> "Job":
        """A thread that an earlier run left behind, and whose work cannot be traced, counts for the newest job."""
        job = JOB.get()
        if job is None or job.run is not self:
            job = next(reversed(self.running.values()), self.newest) or Job(self, 0, 0.0)
        return job

    def count_a_straggler(self) -> None:
        self.stragglers[get_ident()] += 1
        if self.stragglers[get_ident()] > MOST_LATE_REQUESTS:
            raise Ended

    def ask_the_test(self, function: Callable[[], _Said]) -> _Said:
        """A mistake in it ends the run. The client would take it for a lost connection."""
        might_wait, self.scheduler.may_wait = self.scheduler.may_wait, False
        try:
            return function()
        except BaseException as mistake:
            self.scheduler.abort(mistake)
            raise Ended from None
        finally:
            self.scheduler.may_wait = might_wait


@dataclass(eq=False)
class Job:
    """`outcome` is succeeded, failed or never ended. It is `healthy` if it met no hang, error or repeating model."""

    run: Run
    number: int
    began: float
    ended: float | None = None
    outcome: str = ""
    error: BaseException | None = None
    healthy: bool = True
    duplicated: bool = False
    ignored_a_cancel: bool = False
    after_its_end: list[tuple[float, str]] = field(default_factory=list)  # Notes of work that no other job awaited.
    served_at: int = 0  # Its count of requests when a task of its own last answered another job.
    requests: int = 0
    calls: int = 0
    timeline: list[tuple[float, str]] = field(default_factory=list)
    unanswered: int = 0
    dealings: dict[object, Any] = field(default_factory=dict)  # With each backend.
    counts: dict[str, int] = field(default_factory=dict)
    limit: Timer | None = None
    task: "asyncio.Task[None] | None" = None  # Of an async job, until it has ended.
    is_settled: bool = False

    def __del__(self) -> None:
        """Until then a stray task can add to it. Afterwards only its sums are kept, so memory stays small."""
        self.run.settle(self)

    @property
    def took_s(self) -> float:
        return (self.began if self.ended is None else self.ended) - self.began

    @property
    def went_on(self) -> bool:
        return self.ignored_a_cancel or bool(self.after_its_end)

    def note(self, what: str) -> None:
        if not self.run.is_over:
            self.timeline.append((self.run.scheduler.elapsed, what))

    def count_a_request(self) -> bool:
        """False if the job has been given up. Its requests then get no answer."""
        if self.outcome == "never ended":
            return False
        if self.requests - self.served_at >= self.run.most_requests:
            why = f"after {self.requests:,} requests (most_requests)"
            self.run.scheduler.call_later(0, lambda: self.run.give_up(self, why))
            return False
        self.requests += 1
        if self.ended is not None:
            self.run.late_requests += 1
            self.goes_on(f"request {self.requests} is sent after the job has ended")
        elif _is_being_cancelled():
            self.run.late_requests += 1
            self.goes_on(f"request {self.requests} is sent by a task that was cancelled")
        return True

    def goes_on(self, what: str) -> None:
        if self.outcome == "never ended" or self.run.is_over:
            return
        self.note(f"WORK GOES ON: {what}")
        if self.ended is None:
            self.ignored_a_cancel = True
        else:
            self.after_its_end.append(self.timeline[-1])

    def served_another(self) -> None:
        """So its work since its end was wanted, and counts towards no limit of its own."""
        if self.after_its_end and not self.run.is_over:
            first = len(self.timeline) - 1
            while self.timeline[first] is not self.after_its_end[0]:
                first -= 1
            self.timeline[first:] = [each for each in self.timeline[first:] if each not in self.after_its_end]
            self.after_its_end = []
        self.served_at = self.requests


def current_task() -> "asyncio.Task[Any] | None":
    try:
        return asyncio.current_task()
    except RuntimeError:
        return None


def _is_being_cancelled() -> bool:
    task = current_task()
    return bool(task and task.cancelling())
