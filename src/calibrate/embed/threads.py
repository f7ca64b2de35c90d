"""Threads for calls that may never return. Neither an event loop's shutdown nor the interpreter's exit joins them."""

import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextvars import copy_context
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")
# Threads belong to the process, so their count does too.
_ABANDONED: dict[Future[Any], str] = {}


class DaemonThreads(Executor):
    """Each call gets a new thread at once, and a copy of the caller's context variables."""

    def submit(self, work: Callable[..., T], /, *arguments: Any, **options: Any) -> Future[T]:
        future: Future[T] = Future()
        future.set_running_or_notify_cancel()
        call = partial(copy_context().run, work, *arguments, **options)
        threading.Thread(target=settle, args=(future, call), name="calibrate-builder", daemon=True).start()
        return future


def settle(future: Future[T], work: Callable[[], T]) -> None:
    try:
        result = work()
    except BaseException as error:
        future.set_exception(error)
    else:
        future.set_result(result)


def abandon(name: str, call: Future[Any]) -> None:
    """Nobody waits for the call any more. It counts under this name until it ends."""
    _ABANDONED[call] = name
    call.add_done_callback(_ABANDONED.pop)


def count_abandoned(name: str) -> int:
    names = list(_ABANDONED.copy().values())  # Other threads change it.
    return names.count(name)
