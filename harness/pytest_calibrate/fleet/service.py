"""A simulated model service in one run: what it decides for each request."""

from collections import deque
from collections.abc import Collection, Hashable
from dataclasses import dataclass, field
from itertools import count
from math import ceil, inf
from random import Random
from typing import Any, Protocol

from calibrate.model.loaded_tree import LoadedTree
from calibrate.model.timers.timer import TimerTable
from calibrate.sim.parts.timers.work import Draws, Work
from pytest_calibrate.fleet.http import Other
from pytest_calibrate.fleet.job import Job, Run
from pytest_calibrate.fleet.workload import OF_CONNECTING, BackendFault, reply_of
from pytest_calibrate.model.exchange import Reply, Request

TIMER = "backend"
MINUTE_S = 60.0
_HUNG, _FAILS = BackendFault(kind="call_hung"), BackendFault(kind="call_fails")


class Described(Protocol):
    timer: TimerTable
    tree: LoadedTree
    faults: list[BackendFault]
    replies: Any
    other: Other | None
    requests: int

    def service_in(self, run: Run) -> "Service": ...


@dataclass(eq=False)
class Call:
    """The requests of one job that have the same content, until one of them is answered."""

    content: Hashable
    work: Work
    began: float
    running: int = 0
    reply: Reply | None = None


class Served(Protocol):
    """A request."""

    job: Job
    host: str
    call: Call
    request: Request

    @property
    def is_of_a_model(self) -> bool: ...

    def serve(self) -> None: ...


@dataclass
class _Dealings:
    """Of one job with one backend."""

    calls: dict[Hashable, list[Call]] = field(default_factory=dict)
    replies: int = 0
    last_use_of_tools: Reply | None = None
    repeats: dict[BackendFault, bool] = field(default_factory=dict)


class Service:
    """A backend in one run."""

    refusal_takes_s = 0.0
    keeps_connections = True

    def __init__(self, backend: Described, run: Run) -> None:
        name = f"{run.seed}/{len(run.services)}"
        self.faults, self.ids = backend.faults, count(1)
        self._backend, self._scheduler = backend, run.scheduler
        self._draws, self._random = Draws(backend.tree, Random(f"{name}/work")), Random(f"{name}/faults").random
        self._at_work: set[Served] = set()
        self._in_line: dict[Served, None] = {}
        self._let_in: dict[BackendFault, deque[float]] = {}  # When, in the last minute, under each rate limit.

    def count_a_request(self, job: Job, served: Served | None) -> None:
        """It is None for one that got no connection."""
        self._backend.requests += 1

    def call_for(self, job: Job, content: Hashable) -> Call:
        """A slow call is slow again when it is retried. Requests that start together, as in a vote, are no retries."""
        calls, now = self._dealings(job).calls.setdefault(content, []), self._scheduler.elapsed
        earlier = calls and [call for call in calls if not call.running or call.began < now]
        if not earlier:
            job.calls += 1
            calls.append(call := Call(content, self._draws.work(TIMER), now))
            return call
        call = min(earlier, key=lambda call: call.running)
        if self._backend.timer.redraw:
            call.work = self._draws.work(TIMER)
        return call

    def answered(self, served: Served) -> None:
        calls, call = self._dealings(served.job).calls, served.call
        if others := [each for each in calls.pop(call.content, ()) if each is not call]:
            calls[call.content] = others

    def take_a_worker(self, served: Served) -> bool:
        """If none is free, it is served once one is."""
        if workers := self._backend.timer.workers:
            if len(self._at_work) >= workers:
                self._in_line[served] = None
                return False
            self._at_work.add(served)
        return True

    def free_the_worker(self, served: Served) -> None:
        self._in_line.pop(served, None)
        if served in self._at_work:
            self._at_work.remove(served)
            if following := next(iter(self._in_line), None):
                del self._in_line[following]
                self._at_work.add(following)
                self._scheduler.call_later(0, lambda: following in self._at_work and following.serve())  # type: ignore[func-returns-value]

    def trouble_connecting(self, host: str) -> BackendFault | None:
        return self._first_to_strike(OF_CONNECTING)

    def trouble(self, served: Served, spared: Collection[str]) -> BackendFault | None:
        """`spared` are the kinds that cannot strike this request."""
        for fault in self._active():
            if fault.kind in ("call_slow", "model_repeats", *spared) or not self._strikes(fault):
                continue
            if fault.kind != "rate_limit":
                return fault
            if pause_s := self._pause_under(fault):
                return fault.model_copy(update={"retry_after": pause_s})
        timer = self._backend.timer
        draw = self._random() if timer.hangs or timer.errors else inf
        return _HUNG if draw < timer.hangs else _FAILS if draw < timer.hangs + timer.errors else None

    def slowed_by(self) -> float:
        fault = self._first_to_strike(("call_slow",))
        return fault.factor if fault else 1

    def reply(self, job: Job, call: Call, request: Request, words: int) -> Reply:
        """A script gives its entries in turn to the calls of each job, and then stays at the last."""
        dealings, replies = self._dealings(job), self._backend.replies
        if call.reply:
            return call.reply
        if dealings.last_use_of_tools and self._repeats_itself(dealings):
            job.healthy = False
            return dealings.last_use_of_tools
        if callable(replies):
            call.reply = reply_of(replies(request))
        elif replies:
            call.reply = replies[min(dealings.replies, len(replies) - 1)]
        else:
            call.reply = Reply(" ".join(["ok"] * words))
        dealings.replies += 1
        if call.reply.calls:
            dealings.last_use_of_tools = call.reply
        return call.reply

    def _pause_under(self, limit: BackendFault) -> int:
        """The seconds until this request would be let in. With 0, it has been."""
        let_in, now = self._let_in.setdefault(limit, deque()), self._scheduler.elapsed
        while let_in and round(now - let_in[0], 6) >= MINUTE_S:
            let_in.popleft()
        if len(let_in) < limit.per_minute:
            let_in.append(now)
            return 0
        return ceil(round(let_in[0] + MINUTE_S - now, 6))

    def _repeats_itself(self, dealings: _Dealings) -> bool:
        """Such a fault strikes a job or spares it, for as long as it lasts."""
        faults = (fault for fault in self._active() if fault.kind == "model_repeats")
        return any(dealings.repeats.setdefault(fault, self._strikes(fault)) for fault in faults)

    def _strikes(self, fault: BackendFault) -> bool:
        return self._random() < fault.rate

    def _first_to_strike(self, kinds: Collection[str]) -> BackendFault | None:
        for fault in self._active():
            if fault.kind in kinds and self._strikes(fault):
                return fault
        return None

    def _active(self) -> list[BackendFault]:
        return self.faults and [fault for fault in self.faults if fault.at <= self._scheduler.elapsed < fault.ends_at]

    def _dealings(self, job: Job) -> _Dealings:
        if self not in job.dealings:
            job.dealings[self] = _Dealings()
        dealings: _Dealings = job.dealings[self]
        return dealings
