"""A set of threads, futures or tasks is ordered by their addresses. Those of a run get their hashes from a counter."""

import asyncio
import concurrent.futures
import threading
from collections.abc import Callable, Iterable
from typing import Any

from pytest_calibrate.simulated.scheduler import next_number, running
from pytest_calibrate.simulated.stand_ins import stands_in_for

_HASH = "_calibrate_hash"


def _hash(self: object) -> int:
    return getattr(self, _HASH, None) or object.__hash__(self)


@stands_in_for(threading.Thread, "__init__")
@stands_in_for(concurrent.futures.Future, "__init__")
def _make(real: Callable[..., None], self: object, *arguments: Any, **options: Any) -> None:
    if running():
        kind: Any = threading.Thread if isinstance(self, threading.Thread) else concurrent.futures.Future
        if kind.__hash__ is object.__hash__:
            kind.__hash__ = _hash  # For good, since a hash must never change.
        vars(self).setdefault(_HASH, next_number(kind.__name__))
    real(self, *arguments, **options)


class _Numbered:
    _number: int | None = None

    def __hash__(self) -> int:
        if self._number is None:
            self._number = next_number("awaitable") or object.__hash__(self)
        return self._number


class Task(_Numbered, asyncio.Task[Any]):
    pass


class Future(_Numbered, asyncio.Future[Any]):
    pass


def _make_a_task(loop: asyncio.AbstractEventLoop, coroutine: Any, **options: Any) -> Task:
    return Task(coroutine, loop=loop, **options)


@stands_in_for(asyncio.BaseEventLoop, "__init__")
def _make_a_loop(real: Callable[..., None], loop: asyncio.BaseEventLoop) -> None:
    real(loop)
    if running():
        loop.set_task_factory(_make_a_task)


@stands_in_for(asyncio.BaseEventLoop, "create_future")
def _make_a_future(real: Callable[..., Any], loop: asyncio.BaseEventLoop) -> Any:
    return Future(loop=loop) if running() else real(loop)


@stands_in_for(asyncio, "as_completed")
def _as_completed(real: Callable[..., Any], awaitables: Iterable[Any], **options: Any) -> Any:
    """It would start coroutines in the order of a set."""
    if running() and isinstance(awaitables, Iterable) and not asyncio.isfuture(awaitables):
        awaitables = [asyncio.ensure_future(each) for each in dict.fromkeys(awaitables)]
    return real(awaitables, **options)
