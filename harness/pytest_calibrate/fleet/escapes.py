"""Refusing whatever would take real time in a run, since the simulation would count it as none."""

import asyncio
import platform
import socket
import subprocess
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import pytest
from anyio._backends._asyncio import AsyncIOBackend

from pytest_calibrate.fleet.loop import LOOP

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
    (threading.Condition, "wait", "blocks with a timeout; use the asyncio form", lambda _, timeout=None: timeout),
]


async def _in_a_thread(function: Callable[..., Any], arguments: tuple[Any, ...], *_: Any, **__: Any) -> Any:
    return await asyncio.to_thread(function, *arguments)


@contextmanager
def escapes_refused() -> Iterator[None]:
    platform.platform()  # The SDKs ask for this at their first call. It starts a process, and is then remembered.
    with pytest.MonkeyPatch.context() as patch:
        for owner, name, *rest in _GUARDS:
            patch.setattr(owner, name, _guarded(getattr(owner, name), *rest))
        # anyio has threads of its own, and time would run on without them.
        patch.setattr(AsyncIOBackend, "run_sync_in_worker_thread", staticmethod(_in_a_thread))
        yield
