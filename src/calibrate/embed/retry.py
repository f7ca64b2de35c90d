"""Attempts, back-off and a deadline that passes down to inner calls."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from math import inf
from typing import TypeVar

from calibrate.embed.supervisor import checkpoint
from calibrate.model.timers.timer import Backoff
from calibrate.supervision.attempts import CALL_WANTED, AttemptFailed, Attempts, CallOver, Policy, StartAttempt
from calibrate.supervision.driver import Driver
from calibrate.supervision.events import NEVER, TICK, Record

T = TypeVar("T")
Clock = Callable[[], float]
_DEADLINE: ContextVar[tuple[float, Clock]] = ContextVar("calibrate_deadline", default=(NEVER, time.monotonic))
CHECKPOINT_EVERY_S = 0.2


def time_left() -> float | None:
    """Seconds until the nearest limit of any `Retry` around this call, or None if there is none."""
    ends_by, clock = _DEADLINE.get()
    return None if ends_by == NEVER else max(ends_by - clock(), 0.0)


class Retry:
    """A rule for calling something again. It keeps no state, so one serves any number of calls at once.

    `timeout` limits an attempt, and `deadline` all of them with their pauses. `on` are the errors that are worth a
    retry, and an attempt that is out of time always is. `retry_after` finds the server's wish in an error, in seconds.
    """

    def __init__(
        self,
        *,
        timeout: float | None = None,
        retries: int = 0,
        backoff: Backoff | None = None,
        deadline: float | None = None,
        on: type[Exception] | tuple[type[Exception], ...] = Exception,
        retry_after: Callable[[Exception], float | None] = lambda error: None,
    ) -> None:
        for name, limit in (("timeout", timeout), ("deadline", deadline)):
            if limit is not None and not limit > 0:
                raise ValueError(f"{name} is seconds above 0, or None for no limit, and not {limit!r}")
        if retries < 0:
            raise ValueError(f"retries is 0 or more, and not {retries!r}")
        backoff = backoff or Backoff(first=0.5, max=8.0, jitter=0.25)
        self._policy = Policy(timeout=timeout or inf, deadline=deadline or inf, attempts=retries + 1, backoff=backoff)
        self._on, self._retry_after = on, retry_after

    def call(self, work: Callable[[], T]) -> T:
        """Plain code cannot be interrupted, so `work` must give `time_left()` to whatever blocks in it."""
        call = _Call(self._policy, time.monotonic)
        while True:
            try:
                with call.attempt():
                    return work()
            except Exception as error:
                if not self._goes_on(call, error):
                    raise
            while pause_s := call.pause_s():
                checkpoint()
                time.sleep(min(pause_s, CHECKPOINT_EVERY_S))

    async def acall(self, work: Callable[[], Awaitable[T]]) -> T:
        """An attempt that is out of time is cancelled, and fails with `TimeoutError`."""
        call = _Call(self._policy, asyncio.get_running_loop().time)
        while True:
            try:
                with call.attempt():
                    async with asyncio.timeout(time_left()):
                        return await work()
            except Exception as error:
                if not self._goes_on(call, error):
                    raise
            await asyncio.sleep(call.pause_s())  # Also at 0, so that retries with no pause let others run.

    def _goes_on(self, call: "_Call", error: Exception) -> bool:
        if call.is_over or not (call.was_out_of_time or isinstance(error, self._on)):
            return False
        call.failed(self._retry_after(error))
        return not call.is_over


class _Call:
    """The component, on a real clock."""

    def __init__(self, policy: Policy, clock: Clock) -> None:
        self.is_over = self.was_out_of_time = False
        self._clock = clock
        self._running: int | None = None
        left, now = time_left(), clock()
        self._attempts = Attempts(policy, random.random(), NEVER if left is None else now + left)
        self._driver = Driver(self._attempts, self._act)
        self._driver.tell(CALL_WANTED, now)

    @contextmanager
    def attempt(self) -> Iterator[None]:
        checkpoint()
        if self._running is None and not self.is_over:  # A sleep may end a hair early.
            self._driver.tell(TICK, max(self._clock(), self._attempts.wake_at))
        if self._running is None:
            raise TimeoutError("no time is left for another attempt")
        ends_by = self._attempts.ends_by(self._running)
        outer = _DEADLINE.set((ends_by, self._clock))
        try:
            yield
        finally:
            _DEADLINE.reset(outer)
            self.was_out_of_time = self._clock() >= ends_by - 1e-3

    def failed(self, retry_after: float | None) -> None:
        assert self._running is not None
        attempt, self._running = self._running, None
        self._driver.tell(AttemptFailed(attempt, retry_after), self._clock())

    def pause_s(self) -> float:
        return 0.0 if self._running else max(self._attempts.wake_at - self._clock(), 0.0)

    def _act(self, decision: Record) -> None:
        if isinstance(decision, StartAttempt):
            self._running = decision.attempt
        elif isinstance(decision, CallOver):
            self.is_over = True
