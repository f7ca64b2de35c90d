"""The event loop of async jobs. All runs share it, since clients and locks bind themselves to their first."""

import asyncio
import atexit
import selectors
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context
from functools import partial
from typing import Any

from pytest_calibrate.simulated.clocks import monotonic_at
from pytest_calibrate.simulated.names import addresses_of
from pytest_calibrate.simulated.polling import wait_for_events
from pytest_calibrate.simulated.scheduler import Actor, Scheduler, current


class _Selector(selectors.DefaultSelector):
    """While it has only the loop's own pipe, it spares the system calls. The loop then wakes its thread itself."""

    def select(self, timeout: float | None = None) -> Any:
        if len(self.get_map()) > 1 or (actor := current()) is None:
            return super().select(timeout)
        wait_for_events(actor, timeout, None)
        return []


class Loop(asyncio.SelectorEventLoop):
    """`on_wake` hears the context of each callback that is made ready."""

    def __init__(self) -> None:
        self.on_wake: Callable[[Context], object] = bool
        self._timers: list[asyncio.TimerHandle] = []
        self._most_timers = 0
        super().__init__(_Selector())

    def call_at(self, when: float, callback: Any, *args: Any, context: Any = None) -> asyncio.TimerHandle:  # type: ignore[override]
        if len(self._timers) > self._most_timers:
            lately = self.time() - 1
            self._timers = [each for each in self._timers if not each.cancelled() and each.when() > lately]
            self._most_timers = 2 * len(self._timers) + 8
        self._timers.append(timer := super().call_at(when, callback, *args, context=context))
        return timer

    def time(self) -> float:
        """It is read at each turn of the loop, and this is quicker than the stand-in."""
        return monotonic_at(Scheduler.active.ticks) if Scheduler.active else super().time()

    def cancel_all_timers(self) -> None:
        """Or they would go off in the next run."""
        while self._timers:
            self._timers.pop().cancel()

    def call_soon(self, callback: Any, *args: Any, context: Any = None) -> asyncio.Handle:  # type: ignore[override]
        if context is not None:
            self.on_wake(context)
        return super().call_soon(callback, *args, context=context)

    def call_soon_threadsafe(self, callback: Any, *args: Any, context: Any = None) -> asyncio.Handle:  # type: ignore[override]
        handle = super().call_soon_threadsafe(callback, *args, context=context)
        if scheduler := Scheduler.active:
            scheduler.mail.append(partial(_wake, scheduler.main))
        return handle

    async def getaddrinfo(self, host: Any, port: Any, **options: int) -> list[Any]:
        """It spares a thread."""
        return addresses_of(host, port, **options)


_SHARED: list[Loop] = []


def shared_loop() -> Loop:
    """Call it in a run. What a job has set on the loop is undone."""
    if not _SHARED or _SHARED[0].is_closed():
        _SHARED[:] = [Loop()]
        atexit.register(_SHARED[0].close)
    loop = _SHARED[0]
    loop.set_default_executor(ThreadPoolExecutor(thread_name_prefix="asyncio"))
    loop.set_exception_handler(None)
    return loop


def call_in(loop: asyncio.AbstractEventLoop, actor: Actor, function: Callable[..., object], *arguments: object) -> None:
    """For a function that gives the loop of this actor something to do. No two threads run at once, so it is safe."""
    if loop.is_closed():
        return
    is_debugging = loop.get_debug()
    if is_debugging:  # It would insist on its own thread.
        loop.set_debug(False)
    function(*arguments)
    if is_debugging:
        loop.set_debug(True)
    _wake(actor)


def _wake(actor: Actor) -> None:
    if actor.is_polling and actor.scheduler:
        actor.scheduler.wake(actor)
