"""A simulated model service in one run: what it decides for each request."""

import asyncio
from dataclasses import dataclass, field
from itertools import count
from math import inf
from random import Random
from typing import Any, Protocol

from calibrate.model.timers.timer import TimerTable
from calibrate.sim.parts.timers.work import Draws, Work
from pytest_calibrate.fleet.job import Job
from pytest_calibrate.fleet.workload import BackendFault, reply_of
from pytest_calibrate.model.exchange import Reply, Request

TIMER = "backend"
_HUNG, _FAILS = BackendFault(kind="call_hung"), BackendFault(kind="call_fails")


class Described(Protocol):
    timer: TimerTable
    faults: list[BackendFault]
    replies: Any


@dataclass(eq=False)
class Call:
    """The requests of one job that have the same content, until one of them is answered."""

    content: bytes
    work: Work
    began: float
    running: int = 0
    reply: Reply | None = None


@dataclass
class _Dealings:
    """Of one job with one backend."""

    calls: dict[bytes, list[Call]] = field(default_factory=dict)
    replies: int = 0
    last_use_of_tools: Reply | None = None
    repeats: dict[BackendFault, bool] = field(default_factory=dict)


class Service:
    """A backend in one run."""

    def __init__(self, backend: Described, draws: Draws, random: Random) -> None:
        self.faults, self.ids = backend.faults, count(1)
        self.workers = asyncio.Semaphore(backend.timer.workers) if backend.timer.workers else None
        self._backend, self._draws, self._random = backend, draws, random.random

    def call_for(self, job: Job, content: bytes) -> Call:
        """A slow call is slow again when it is retried. Requests that start together, as in a vote, are no retries."""
        calls, now = self._dealings(job).calls.setdefault(content, []), job.run.loop.elapsed
        earlier = (call for call in calls if not call.running or call.began < now)
        if (call := min(earlier, key=lambda call: call.running, default=None)) is None:
            job.calls += 1
            calls.append(call := Call(content, self._draws.work(TIMER), now))
        elif self._backend.timer.redraw:
            call.work = self._draws.work(TIMER)
        return call

    def answered(self, job: Job, call: Call) -> None:
        calls = self._dealings(job).calls
        if others := [each for each in calls.pop(call.content, ()) if each is not call]:
            calls[call.content] = others

    def trouble(self, now: float) -> BackendFault | None:
        for fault in self._active(now):
            if fault.kind not in ("call_slow", "model_repeats") and self._random() < fault.rate:
                return fault
        timer = self._backend.timer
        draw = self._random() if timer.hangs or timer.errors else inf
        return _HUNG if draw < timer.hangs else _FAILS if draw < timer.hangs + timer.errors else None

    def slowed_by(self, now: float) -> float:
        slow = (fault for fault in self._active(now) if fault.kind == "call_slow" and self._random() < fault.rate)
        return next((fault.factor for fault in slow), 1.0)

    def reply(self, job: Job, call: Call, request: Request, words: int) -> Reply:
        """A script gives its entries in turn to the calls of each job, and then stays at the last."""
        dealings, replies = self._dealings(job), self._backend.replies
        if call.reply:
            return call.reply
        if dealings.last_use_of_tools and self._repeats_itself(dealings, job.run.loop.elapsed):
            job.healthy = False
            return dealings.last_use_of_tools
        if callable(replies):
            call.reply = reply_of(replies(request))
        else:
            call.reply = (
                replies[min(dealings.replies, len(replies) - 1)] if replies else Reply(" ".join(["ok"] * words))
            )
        dealings.replies += 1
        if call.reply.calls:
            dealings.last_use_of_tools = call.reply
        return call.reply

    def _repeats_itself(self, dealings: _Dealings, now: float) -> bool:
        """Such a fault strikes a job or spares it, for as long as it lasts."""
        faults = (fault for fault in self._active(now) if fault.kind == "model_repeats")
        return any(dealings.repeats.setdefault(fault, self._random() < fault.rate) for fault in faults)

    def _active(self, now: float) -> list[BackendFault]:
        return [fault for fault in self.faults if fault.at <= now < fault.ends_at]

    def _dealings(self, job: Job) -> _Dealings:
        if self not in job.dealings:
            job.dealings[self] = _Dealings()
        dealings: _Dealings = job.dealings[self]
        return dealings
