"""Locks and simple queues. Conditions, events, semaphores, other queues and futures are built on these."""

import _thread
import queue
import threading
from collections import deque
from collections.abc import Callable
from functools import partial
from threading import get_ident
from typing import Any

from pytest_calibrate.simulated.scheduler import ACTORS, OWNER, Actor, current
from pytest_calibrate.simulated.stand_ins import replace, stands_in_for

OUTSIDERS_PATIENCE_S = 0.2
RLock: Any = type(threading.RLock())

AWAITED: dict[object, Any] = {}
"""Each lock for which an actor waits, with that actor's owner."""

_TAKEN_BY_OUTSIDERS: deque[object] = deque(maxlen=8)


def replace_the_methods_of_locks() -> None:
    """Locks are taken so often that these go without the usual wrapper."""
    for kind in (_thread.LockType, RLock):
        acquire = _acquire_of(kind.acquire)
        replace(kind, "acquire", acquire)
        replace(kind, "__enter__", acquire)
    for name in ("acquire", "_acquire_restore"):
        replace(threading.Condition, name, _looked_up_anew(name))


def _acquire_of(real: Callable[..., bool]) -> Callable[..., bool]:
    def acquire(lock: Any, blocking: bool = True, timeout: float = -1) -> bool:
        if get_ident() not in ACTORS:
            if taken := real(lock, blocking, timeout):
                _TAKEN_BY_OUTSIDERS.append(lock)
            return taken
        if not blocking or (timeout < 0 and timeout != -1):
            return real(lock, blocking, timeout)
        return real(lock, False) or _wait_for(real, lock, timeout)

    return acquire


def _wait_for(real: Callable[..., bool], lock: Any, timeout_s: float) -> bool:
    if lock in _TAKEN_BY_OUTSIDERS and real(lock, True, OUTSIDERS_PATIENCE_S):  # As when that one is logging.
        return True
    if (actor := current()) is None:
        return real(lock, True, timeout_s)
    is_held = lock.locked if hasattr(lock, "locked") else partial(_is_held, lock)
    AWAITED[lock] = OWNER.get()
    try:
        return actor.wait_for(partial(real, lock, False), None if timeout_s == -1 else timeout_s, is_held)
    finally:
        AWAITED.pop(lock, None)


def _is_held(lock: object) -> bool:
    """Before Python 3.14 an RLock tells it in no other way."""
    return repr(lock).startswith("<locked")


@stands_in_for(RLock, "_acquire_restore")
def _acquire_after_a_wait(real: Callable[..., None], lock: Any, state: object) -> None:
    if current():
        lock.acquire()
        lock.release()
    real(lock, state)


def _looked_up_anew(name: str) -> property:
    """A condition keeps methods of its lock, and one that was made before the run has the real ones."""
    default: Any = getattr(threading.Condition, name, None)

    def get(condition: Any) -> Any:
        current()  # An outsider that a job has woken joins the run here.
        return getattr(condition._lock, name, None) or partial(default, condition)

    return property(get, lambda condition, method: vars(condition).update({name: method}))


@stands_in_for(queue.SimpleQueue, "get")
def _get(real: Callable[..., Any], items: Any, block: bool = True, timeout: float | None = None) -> Any:
    actor: Actor | None = current()
    if actor is None or not block or (timeout is not None and timeout < 0):
        return real(items, block, timeout)
    actor.wait_for(items.qsize, timeout, items.empty)
    return real(items, False)
