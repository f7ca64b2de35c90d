"""Work that one task does for several jobs. A task belongs to the job that started it, until it serves another."""

import asyncio
import sys
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import Context, ContextVar
from typing import Any

import pytest

from pytest_calibrate.fleet.job import JOB, Job

_STARTED_BY: ContextVar[Job | None] = ContextVar("calibrate_started_by", default=None)
_TAKEN: ContextVar[tuple[object, ...]] = ContextVar("calibrate_taken", default=())
_RELEASES = ("release", "_wake_up_first", "_wake_up_next")


@contextmanager
def following_queues() -> Iterator[None]:
    """A task that takes an item from an asyncio queue works, from then on, for the job that put it there."""
    senders: defaultdict[tuple[object, int], deque[Job | None]] = defaultdict(deque)
    put, get = asyncio.Queue.put_nowait, asyncio.Queue.get_nowait

    def put_nowait(queue: asyncio.Queue[Any], item: object) -> None:
        put(queue, item)
        is_given_back = any(each is item for each in _TAKEN.get())  # As a client is, to its pool.
        senders[queue, id(item)].append(None if is_given_back else JOB.get())

    def get_nowait(queue: asyncio.Queue[Any]) -> object:
        item = get(queue)
        _TAKEN.set((*_TAKEN.get()[-7:], item))
        if waiting := senders.pop((queue, id(item)), None):
            _work_for(waiting.popleft())
            if waiting:
                senders[queue, id(item)] = waiting
        return item

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(asyncio.Queue, "put_nowait", put_nowait)
        patch.setattr(asyncio.Queue, "get_nowait", get_nowait)
        yield


def _work_for(sender: Job | None) -> None:
    """A running job that takes what an earlier one left, as from a pool that the first job filled, stays itself."""
    own = _STARTED_BY.get() or JOB.get()
    if sender is None or own is None or sender.run is not own.run or asyncio.current_task() is own.task:
        return
    if own.ended is not None or sender.number >= own.number:
        _STARTED_BY.set(own)
        JOB.set(sender)


def on_wake(woken: Context) -> None:
    """For any other way of sharing. If a task of an ended job wakes a running job, its work was for that one."""
    own, other = JOB.get(), woken.get(JOB)
    if own is None or other is None or own.ended is None or other.ended is not None:
        return
    if not _STARTED_BY.get() and not _is_a_release():
        own.served_another()


def _is_a_release() -> bool:
    """To let go of a lock is no answer."""
    frame: Any = sys._getframe(3)
    for _ in range(3):
        if frame is None or frame.f_code.co_name in _RELEASES:
            return frame is not None
        frame = frame.f_back
    return False
