"""The event loop of async jobs. All runs share it, since clients and locks bind themselves to their first."""

import asyncio
import atexit
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context
from typing import Any

from pytest_calibrate.simulated.names import addresses_of
from pytest_calibrate.simulated.scheduler import Actor


class Loop(asyncio.SelectorEventLoop):
    """`on_wake` hears the context of each callback that is made ready."""

    def __init__(self) -> None:
        self.on_wake: Callable[[Context], object] = bool
        self._timers: list[asyncio.TimerHandle] = []
        self._most_timers = 0
        super().__init__()

    def call_at(self, when: float, callback: Any, *args: Any, context: Any = None) -> asyncio.TimerHandle:  # type: ignore[override]
        if len(self._timers) > self._most_timers:
            lately = self.time() - 1
            self._timers = [each for each in self._timers if not each.cancelled() and each.when() > lately]
            self._most_timers = 2 * len(self._timers) + 8
        self._timers.append(timer := super().call_at(when, callback, *args, context=context))
        return timer

    def cancel_all_timers(self) -> None:
        """Or they would go off in the next run."""
        while self._timers:
            self._timers.pop().cancel()

    def call_soon(self, callback: Any, *args: Any, context: Any = None) -> asyncio.Handle:  # type: ignore[override]
        if context is not None:
            self.on_wake(context)
        return super().call_soon(callback, *args, context=context)

    async def getaddrinfo(self, host: Any, port: Any, **options: int) -> list[Any]:  # type: ignore[override]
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
    if actor.is_polling and actor.scheduler:
        actor.scheduler.wake(actor)
