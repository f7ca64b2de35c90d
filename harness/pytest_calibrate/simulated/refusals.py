"""What cannot be simulated, and so ends a run: processes, signals, and libraries that do their I/O in compiled code."""

import _socket
import ctypes.util
import multiprocessing.connection
import os
import platform
import signal
import subprocess
import sys
import uuid
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from pytest_calibrate.simulated.scheduler import Scheduler, current, escape, for_real, running
from pytest_calibrate.simulated.stand_ins import put_in_place, stands_in_for

_A_PROCESS = "starts a process, or hands work to one; replace that tool with a function that sleeps"
_A_SIGNAL = "sets an alarm, which rings on real time"
_COMPILED = {
    "uvloop": "Loop.run_forever",
    "grpc": "insecure_channel secure_channel aio.insecure_channel aio.secure_channel",
    "grpc._channel": "_start_unary_request _StreamUnaryMultiCallable.__call__ _StreamStreamMultiCallable.__call__",
    "grpc.aio._call": "Call.__init__",
    "psycopg": "Connection.wait AsyncConnection.wait _connection_base.BaseConnection._connect_gen",
    "psycopg2": "connect",
    "pycares": "Channel.query Channel.getaddrinfo Channel.gethostbyname",
    "curl_cffi": "Curl.perform AsyncCurl.add_handle",
}
_GUARDED: set[str] = set()


def is_simulated() -> bool:
    """For what uses the network. It is false only where the real thing is safe."""
    actor = current()
    if actor and actor.scheduler:
        return True
    if Scheduler.active:
        escape("uses the network from a thread that was started before the run; start that thread in the job")
    if actor and not actor.is_trusted:
        raise PermissionError("this thread is left over from a simulated run, so it may not use the network")
    return False


def _refuse(what: str, real: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    actor = current()
    if actor and (actor.scheduler or not actor.is_trusted):
        escape(what)
    return real(*arguments, **options)


for _owner, _names, _what in (
    (subprocess.Popen, "__init__", _A_PROCESS),
    (os, "system fork forkpty posix_spawn posix_spawnp execv execve", _A_PROCESS),
    (multiprocessing.process.BaseProcess, "start", _A_PROCESS),
    (multiprocessing.connection.Connection, "send send_bytes", _A_PROCESS),
    (ProcessPoolExecutor, "submit", _A_PROCESS),
    (_socket.socket, "listen", "starts a server, and only clients are simulated"),
    (signal, "alarm setitimer", _A_SIGNAL),
):
    stands_in_for(_owner, _names)(partial(_refuse, _what))


@stands_in_for(signal, "signal")
def _handle_a_signal(real: Callable[..., Any], number: int, handler: object) -> Any:
    if number == signal.SIGALRM and running():
        escape(_A_SIGNAL)
    return real(number, handler)


@stands_in_for(ctypes.util, "find_library")
@stands_in_for(platform, "architecture platform processor")
@stands_in_for(uuid, "getnode")
def _ask_the_system(real: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Clients do so for their user agent. It can start a small process, which sends nothing."""
    with for_real():
        return real(*arguments, **options)


class CompiledLibraries:
    """An import hook, for those that are first imported in a run."""

    @staticmethod
    def guard_those_imported() -> None:
        for name in _COMPILED.keys() & sys.modules.keys() - _GUARDED:
            _guard(sys.modules[name])

    @staticmethod
    def forget() -> None:
        _GUARDED.clear()

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in _COMPILED else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_guard(module: ModuleType) -> None:
                execute(module)
                _guard(module)

            spec.loader.exec_module = execute_and_guard  # type: ignore[method-assign]
        return spec


def _guard(module: ModuleType) -> None:
    _GUARDED.add(name := module.__name__)
    what = f"uses {name.partition('.')[0]}, whose I/O is in compiled code that cannot be simulated"
    for path in _COMPILED[name].split():
        *way, last = path.split(".")
        owner: Any = module
        for step in way:
            owner = getattr(owner, step, None)
        if hasattr(owner, last):
            put_in_place(owner, last, partial(_refuse, what))
