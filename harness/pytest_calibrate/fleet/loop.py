"""The event loop of a run. Its time jumps to the next timer, and stands still while a worker thread runs."""

import asyncio
import selectors
import threading
from collections.abc import Callable
from contextvars import Context, ContextVar
from typing import Any

from looptime import LoopTimeEventLoop

# Later than any reading of the real monotonic clock on a machine that has been up for under a year.
START_S = 2.0**25
MOST_STEPS_AT_ONE_INSTANT = 300_000
THREAD_LIMIT_S = 30.0

LOOP: ContextVar["Loop | None"] = ContextVar("calibrate_loop", default=None)
"""Set for all the code of a run, and for no other thread of the process."""


class _Selector(selectors.DefaultSelector):
    """It spares a system call at each step while it has only the loop's own pipe, which wakes nothing that sleeps."""

    def select(self, timeout: float | None = None) -> Any:
        return super().select(timeout) if timeout != 0 or len(self.get_map()) > 1 else []


class Loop(LoopTimeEventLoop, asyncio.SelectorEventLoop):
    """`on_step` hears each new time, and `on_wake` the context of each callback that is made ready.

    `escaped` is the first way in which the code left simulated time.
    """

    def __init__(self) -> None:
        super().__init__(_Selector(), start=START_S, noop_cycles=0)
        self.on_step: Callable[[float], object] = lambda elapsed: None
        self.on_wake: Callable[[Context], object] = lambda context: None
        self.escaped: tuple[str, str] | None = None  # What happened, and where.
        self._clock_resolution = 1e-6  # A nanosecond is lost when it is added to so late a time.
        self.steps = 0
        self._instant, self._first_step = START_S, 0

    @property
    def elapsed(self) -> float:
        return self.time() - START_S

    def escape(self, what: str, where: str = "") -> None:
        if self.escaped is None:
            self.escaped = what, where
            super().call_soon_threadsafe(self.stop)

    def run_in_executor(self, executor: Any, func: Any, *args: Any) -> "asyncio.Future[Any]":  # type: ignore[override]
        future = self.create_future()
        outcome: list[tuple[Callable[[Any], None], Any]] = []

        def work() -> None:
            LOOP.set(self)
            try:
                outcome.append((future.set_result, func(*args)))
            except BaseException as error:
                outcome.append((future.set_exception, error))

        thread = threading.Thread(target=work, daemon=True)
        Context().run(thread.start)
        thread.join(THREAD_LIMIT_S)
        if outcome:
            settle, value = outcome[0]
            settle(value)
        else:
            self.escape(f"kept a worker thread for over {THREAD_LIMIT_S:g} real seconds, as when it waits for the loop")
        return future

    def call_soon(self, callback: Any, *args: Any, context: Any = None) -> asyncio.Handle:  # type: ignore[override]
        if context is not None:
            self.on_wake(context)
        return super().call_soon(callback, *args, context=context)

    def call_soon_threadsafe(self, callback: Any, *args: Any, context: Any = None) -> asyncio.Handle:  # type: ignore[override]
        if LOOP.get() is not self and self.is_running():
            self.escape("waits for a thread of its own; use asyncio.to_thread, which the simulation can wait for")
        return super().call_soon_threadsafe(callback, *args, context=context)

    def _process_events(self, event_list: Any) -> None:
        """asyncio calls this between the wait, in which time moves, and the callbacks that are then due."""
        super()._process_events(event_list)  # type: ignore[misc]
        self.steps += 1
        if (now := self.time()) != self._instant:
            self._instant, self._first_step = now, self.steps
            self.on_step(now - START_S)
        elif self.steps - self._first_step > MOST_STEPS_AT_ONE_INSTANT:
            self.escape("spins without letting time pass, as a loop around asyncio.sleep(0) does")
