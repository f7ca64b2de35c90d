"""Starting and joining threads, and pools of them."""

import _thread
import concurrent.futures.thread
import queue
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from pytest_calibrate.simulated.escapes import Ended
from pytest_calibrate.simulated.scheduler import (
    ACTORS,
    OWNER,
    Actor,
    Scheduler,
    current,
    for_real,
    next_number,
    running,
)
from pytest_calibrate.simulated.stand_ins import stands_in_for

DEFAULT_POOL_SIZE = 32  # Python's own depends on the number of cores, and this is the most that it gives.

_TWINS: WeakKeyDictionary[ThreadPoolExecutor, ThreadPoolExecutor] = WeakKeyDictionary()


@stands_in_for(threading.Thread, "start")
def _start(real: Callable[[threading.Thread], None], thread: threading.Thread) -> None:
    if (scheduler := running()) is None or thread.ident is not None:
        real(thread)
    else:
        start_an_actor(scheduler, thread)


def start_an_actor(scheduler: Scheduler, thread: threading.Thread) -> Actor:
    actor, owner, work = Actor(thread, scheduler, next_number("strand")), OWNER.get(), thread.run

    def run() -> None:
        del thread.run
        scheduler.await_the_baton(actor)
        OWNER.set(owner)
        try:
            if not actor.interruption:
                work()
        except Ended:
            pass
        except BaseException:
            threading.excepthook(threading.ExceptHookArgs([*sys.exc_info(), thread]))
        finally:
            OWNER.set(None)
            end(actor)

    thread.run = run  # type: ignore[method-assign]
    thread.daemon = True  # One that waits for ever must not keep pytest from ending.
    try:
        with for_real():
            threading.Thread.start(thread)
    except RuntimeError as error:  # The system has no more threads, which is no failure of a job.
        scheduler.escaped(f"needs more threads at once than this system gives: {error}", [])
        raise Ended from None
    actor.ident, actor.owner, actor.is_parked = thread.ident or 0, owner, True
    ACTORS[actor.ident] = actor
    scheduler.wake(actor)
    return actor


def end(actor: Actor) -> None:
    current()
    actor.has_ended = True
    if actor.scheduler:
        actor.scheduler.retire(actor)
    if ACTORS.get(actor.ident) is actor:
        del ACTORS[actor.ident]


@stands_in_for(_thread, "start_new_thread")
def _start_new_thread(real: Callable[..., int], function: Any, arguments: Any, options: Any = None) -> int | None:
    if not running():
        return real(function, arguments, options or {})
    (thread := threading.Thread(target=function, args=arguments, kwargs=options)).start()
    return thread.ident


@stands_in_for(threading.Thread, "join")
def _join(real: Callable[..., None], thread: threading.Thread, timeout: float | None = None) -> None:
    actor, other = current(), ACTORS.get(thread.ident or 0)
    if actor and other and other is not actor and other.thread is thread:
        if not actor.wait_for(lambda: other.has_ended, timeout, lambda: not other.has_ended):
            return
        timeout = None
    with for_real():
        real(thread, timeout)


@stands_in_for(ThreadPoolExecutor, "__init__")
def _make_a_pool(real: Callable[..., None], pool: Any, max_workers: int | None = None, *more: Any, **rest: Any) -> None:
    real(pool, DEFAULT_POOL_SIZE if max_workers is None and running() else max_workers, *more, **rest)


@stands_in_for(ThreadPoolExecutor, "submit")
def _submit(real: Callable[..., Future[Any]], pool: Any, work: Any, /, *arguments: Any, **options: Any) -> Future[Any]:
    """The work goes to a twin of the pool, whose threads belong to this run. Those of the pool are left alone."""
    if not running() or pool._shutdown:
        return real(pool, work, *arguments, **options)
    if (twin := _TWINS.get(pool)) is None:
        twin = _TWINS[pool] = object.__new__(ThreadPoolExecutor)
        own = {"_threads": set(), "_work_queue": queue.SimpleQueue(), "_idle_semaphore": threading.Semaphore(0)}
        vars(twin).update(vars(pool), **own)
    workers = len(twin._threads)
    future = real(twin, _work_for, OWNER.get(), next_number("strand"), partial(work, *arguments, **options))
    if len(twin._threads) > workers:
        for thread in twin._threads:
            concurrent.futures.thread._threads_queues.pop(thread, None)  # type: ignore[attr-defined]  # Not joined at exit.
            if actor := ACTORS.get(thread.ident or 0):
                actor.is_disposable = True
    return future


def _work_for(owner: object, strand: int, work: Callable[[], object]) -> object:
    if actor := current():
        actor.strand = strand
    OWNER.set(owner)
    try:
        return work()
    finally:
        OWNER.set(None)


@stands_in_for(ThreadPoolExecutor, "shutdown")
def _shut_down(real: Callable[..., None], pool: Any, wait: bool = True, **options: Any) -> None:
    if running() and (twin := _TWINS.get(pool)):
        real(pool, False, **options)
        pool = twin
    real(pool, wait, **options)


def shut_down_the_twins() -> None:
    for twin in list(_TWINS.values()):
        twin.shutdown(wait=False, cancel_futures=True)


def forget_the_twins() -> None:
    _TWINS.clear()
