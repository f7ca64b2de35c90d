"""Work that one task or thread does for several jobs. It belongs to its first job, until it serves another."""

import asyncio
import queue
import sys
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from pytest_calibrate.fleet.job import JOB, Job, current_task
from pytest_calibrate.fleet.loop import Loop
from pytest_calibrate.simulated.scheduler import Scheduler, current, running
from pytest_calibrate.simulated.stand_ins import stands_in_for

_STARTED_BY: ContextVar[Job | None] = ContextVar("calibrate_started_by", default=None)
_TAKEN: ContextVar[tuple[object, ...]] = ContextVar("calibrate_taken", default=())
_SENDERS: defaultdict[tuple[object, int], deque[Job | None]] = defaultdict(deque)  # By queue and id of the item.


@contextmanager
def followed(scheduler: Scheduler, loop: Loop) -> Iterator[None]:
    scheduler.on_wake, loop.on_wake = _on_wake, lambda woken: _on_wake(woken.get(JOB))
    try:
        yield
    finally:
        _SENDERS.clear()


@stands_in_for(asyncio.Queue, "put_nowait")
@stands_in_for(queue.Queue, "_put")
@stands_in_for(queue.PriorityQueue, "_put")
@stands_in_for(queue.SimpleQueue, "put put_nowait")
def _put(real: Callable[..., None], items: Any, item: object, *arguments: Any, **options: Any) -> None:
    """A LifoQueue is not followed, since that is how clients keep a pool of connections."""
    real(items, item, *arguments, **options)
    if running():
        is_given_back = any(each is item for each in _TAKEN.get())  # As a client is, to its pool.
        _SENDERS[items, id(item)].append(None if is_given_back else JOB.get())


@stands_in_for(asyncio.Queue, "get_nowait")
@stands_in_for(queue.Queue, "_get")
@stands_in_for(queue.PriorityQueue, "_get")
@stands_in_for(queue.SimpleQueue, "get get_nowait")
def _get(real: Callable[..., object], items: Any, *arguments: Any, **options: Any) -> object:
    """Whatever takes an item works, from then on, for the job that put it there."""
    item = real(items, *arguments, **options)
    if running() and (waiting := _SENDERS.pop((items, id(item)), None)):
        sender = waiting.popleft()
        if waiting:
            _SENDERS[items, id(item)] = waiting
        if not _does_a_job_or_serves_a_pool():
            _work_for(sender)
        if JOB.get():
            _TAKEN.set((*_TAKEN.get()[-7:], item))
    return item


def _does_a_job_or_serves_a_pool() -> bool:
    own, task, actor = _STARTED_BY.get() or JOB.get(), current_task(), current()
    if task:
        return own is not None and task is own.task
    return bool(actor and actor.is_disposable)


def _work_for(sender: Job | None) -> None:
    """A running job that takes what an earlier one left, as from a pool that the first job filled, stays itself."""
    own = _STARTED_BY.get() or JOB.get()
    if sender is None:
        return
    if own is None or own.run is not sender.run or own.ended is not None or sender.number >= own.number:
        _STARTED_BY.set(own or sender)
        JOB.set(sender)


def _on_wake(other: Job | None) -> None:
    """For any other way of sharing. If the code of an ended job wakes a running job, its work was for that one."""
    own = JOB.get()
    if own is None or other is None or own.ended is None or other.ended is not None:
        return
    if not _STARTED_BY.get() and not _is_about_a_lock():
        own.served_another()


def _is_about_a_lock() -> bool:
    """To let go of one is no answer."""
    frame: Any = sys._getframe(2)
    for _ in range(6):
        if frame is None or frame.f_code.co_name in ("release", "acquire"):
            return frame is not None
        frame = frame.f_back
    return False
