"""Refusing whatever would take real time in a run, since the simulation would count it as none."""

import asyncio
import asyncio.mixins
import platform
import signal
import socket
import subprocess
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import anyio.from_thread
import pytest
from anyio._backends._asyncio import AsyncIOBackend

from pytest_calibrate.fleet.loop import LOOP, Loop

BUSY_LIMIT_S = 30.0
_SOCKET = "uses a real socket; give each client `backend.transport`, and replace any other service with a fake"


class SimulationError(RuntimeError):
    """The code under test left simulated time, so the run has no result."""


class Escaped(BaseException):
    """It ends the code that tried. It is no `Exception`, so that no retry takes it for a failure of the service."""


def escape(what: str) -> NoReturn:
    if (loop := LOOP.get()) is None:
        raise SimulationError(f"this code {what}")
    frames = [frame for frame in traceback.extract_stack() if "pytest_calibrate" not in frame.filename]
    in_the_job = [at for at, frame in enumerate(frames) if frame.name in ("_run", "_bootstrap_inner")]
    own = [frame for frame in frames[max(in_the_job, default=-1) + 1 :] if "/lib/python" not in frame.filename]
    loop.escape(what, "".join(traceback.format_list((own or frames)[-3:])))
    raise Escaped(what)


def _guarded(real: Callable[..., Any], what: str, when: Callable[..., object] = lambda *_, **__: True) -> Any:
    def guard(*arguments: Any, **options: Any) -> Any:
        if LOOP.get() and when(*arguments, **options):
            escape(what)
        return real(*arguments, **options)

    return guard


def _is_on_a_network(line: socket.socket, *_: object) -> bool:
    return line.family in (socket.AF_INET, socket.AF_INET6)


guarded_sleep = _guarded(time.sleep, "calls time.sleep, which blocks; await asyncio.sleep", lambda seconds: seconds > 0)
_GUARDS: list[tuple[Any, ...]] = [
    (socket, "getaddrinfo", _SOCKET),
    *((socket.socket, name, _SOCKET) for name in ("connect", "connect_ex", "listen")),
    *((socket.socket, name, _SOCKET, _is_on_a_network) for name in ("send", "sendall", "sendto", "recv", "recv_into")),
    (subprocess.Popen, "__init__", "starts a process; replace that tool with one that awaits asyncio.sleep"),
    (threading.Thread, "start", "starts a thread; use asyncio.to_thread", lambda thread: not thread.daemon),
    *((anyio.from_thread, name, "waits for the loop in a worker thread") for name in ("run", "run_sync")),
    (threading.Condition, "wait", "blocks with a timeout; use the asyncio form", lambda _, timeout=None: timeout),
]


async def _in_a_thread(function: Callable[..., Any], arguments: tuple[Any, ...], *_: Any, **__: Any) -> Any:
    return await asyncio.to_thread(function, *arguments)


def _loop_of(primitive: Any, real: Any = asyncio.mixins._LoopBoundMixin._get_loop) -> Any:  # type: ignore[attr-defined]
    """A lock or a queue at the top of a module binds itself to the first run that waits for it, and outlives that."""
    if isinstance(primitive._loop, Loop) and primitive._loop.is_closed():
        primitive._loop = None
    return real(primitive)


@contextmanager
def _busy_waits_refused(loop: Loop) -> Iterator[None]:
    """Only a signal can interrupt one. This timer counts CPU time, and leaves the alarm to pytest-timeout."""
    if not hasattr(signal, "setitimer") or threading.current_thread() is not threading.main_thread():
        yield
        return
    seen = [-1]

    def look(*_: object) -> None:
        if seen[0] == loop.steps:
            escape(f"has run for {BUSY_LIMIT_S:g} s without an await that waits, and no time passes until one does")
        seen[0] = loop.steps

    before = signal.signal(signal.SIGVTALRM, look)
    signal.setitimer(signal.ITIMER_VIRTUAL, 1e-3, BUSY_LIMIT_S)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


@contextmanager
def escapes_refused(loop: Loop) -> Iterator[None]:
    platform.platform()  # The SDKs ask for this at their first call. It starts a process, and is then remembered.
    with pytest.MonkeyPatch.context() as patch, _busy_waits_refused(loop):
        for owner, name, *rest in _GUARDS:
            patch.setattr(owner, name, _guarded(getattr(owner, name), *rest))
        # anyio has threads of its own, and time would run on without them.
        patch.setattr(AsyncIOBackend, "run_sync_in_worker_thread", staticmethod(_in_a_thread))
        patch.setattr(asyncio.mixins._LoopBoundMixin, "_get_loop", _loop_of)
        yield
