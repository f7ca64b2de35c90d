"""Threads from before a run. One to which a job hands work joins the run, and any other keeps real time."""

import asyncio
import inspect
import linecache
import queue
import sys
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from types import FrameType
from typing import Any

from pytest_calibrate.simulated import threads
from pytest_calibrate.simulated.escapes import Stack, is_the_users, stack_of, users_lines_of
from pytest_calibrate.simulated.locks import AWAITED
from pytest_calibrate.simulated.scheduler import (
    ACTORS,
    OWNER,
    Actor,
    Scheduler,
    acquire_for_real,
    closed_gate,
    escape,
    for_real,
    next_number,
    running,
)
from pytest_calibrate.simulated.stand_ins import stands_in_for

PATIENCE_S = 2.0  # Of real time.
_OWN = threading.local()
_UNWATCHED: set[int] = set()  # The ids of queues and loops on which no outsider waits.
_TOO_SLOW: set[int] = set()  # The ids of threads that sleep for longer than we wait.


class _Farewell:
    """It is freed when its thread ends, which must then pass the baton on."""

    def __init__(self, actor: Actor) -> None:
        self._actor = actor

    def __del__(self) -> None:
        if self._actor.ident == threading.get_ident() and not sys.is_finalizing():
            threads.end(self._actor)


def take_in_those_left_over(scheduler: Scheduler) -> None:
    """From earlier runs. One that is at work comes in at its next wait."""
    _UNWATCHED.clear()
    for actor in list(ACTORS.values()):
        if actor.scheduler is None and not actor.is_disposable:
            arrived = closed_gate()
            actor.on_next_call = partial(_come_in, scheduler, actor, arrived.release)
            if actor.is_dozing:
                if actor.bell.locked():
                    actor.bell.release()
                acquire_for_real(arrived, True, PATIENCE_S)


def _come_in(scheduler: Scheduler, actor: Actor, announce: Callable[[], object]) -> None:
    if scheduler is not Scheduler.active:
        return
    actor.scheduler, actor.is_parked, actor.is_trusted = scheduler, True, False
    scheduler.mail.append(partial(scheduler.wake, actor))
    announce()
    scheduler.await_the_baton(actor)


def _hand_over(scheduler: Scheduler, idents: list[int], give: Callable[[], Any]) -> Any:
    """One of these threads is woken. This waits until it has come to a stand-in, and takes turns from there on."""
    arrived, owner, joined = closed_gate(), OWNER.get(), []

    def join(actor: Actor) -> None:
        _OWN.farewell = _Farewell(actor)
        OWNER.set(owner)
        joined.append(actor)
        _come_in(scheduler, actor, arrived.release if len(joined) == 1 else bool)

    invited = [Actor(None, None, next_number("strand")) for _ in idents]
    for actor, ident in zip(invited, idents, strict=True):
        actor.ident, actor.on_next_call = ident, partial(join, actor)
        actor.thread = next((each for each in threading.enumerate() if each.ident == ident), None)
        ACTORS[ident] = actor
    given = give()
    for _ in range(round(PATIENCE_S * 100)):
        has_come = acquire_for_real(arrived, True, 0.01) or not sys._current_frames().keys() >= set(idents)
        if has_come:
            break
    for actor in invited:
        if actor not in joined and actor.on_next_call:
            del ACTORS[actor.ident]
    if not has_come:
        escape("hands work to a thread from before the run, which does not come to a wait that can be simulated")
    return given


def _frames_of_outsiders() -> Iterator[tuple[int, list[FrameType]]]:
    """Innermost first."""
    for ident, innermost in sys._current_frames().items():
        if ident not in ACTORS:
            frames, frame = [], innermost
            while frame is not None:
                frames.append(frame)
                frame = frame.f_back  # type: ignore[assignment]
            yield ident, frames


@stands_in_for(threading.Condition, "notify")
def _notify(real: Callable[..., None], condition: Any, n: int = 1) -> None:
    if (scheduler := running()) is None or not condition._waiters:
        real(condition, n)
        return
    for waiter in list(condition._waiters)[:n]:
        if waiter in AWAITED:
            scheduler.on_wake(AWAITED[waiter])
        elif idents := [ident for ident, frames in _frames_of_outsiders() if _waits_on(waiter, frames)]:
            _hand_over(scheduler, idents, partial(real, condition))
            continue
        real(condition)


def _waits_on(waiter: object, frames: list[FrameType]) -> bool:
    return any(each.f_code.co_name == "wait" and each.f_locals.get("waiter") is waiter for each in frames[:3])


@stands_in_for(queue.SimpleQueue, "put put_nowait")
@stands_in_for(asyncio.BaseEventLoop, "call_soon_threadsafe")
def _give(real: Callable[..., Any], inbox: Any, *arguments: Any, **options: Any) -> Any:
    if id(inbox) not in _UNWATCHED and (scheduler := running()):
        if idents := [ident for ident, frames in _frames_of_outsiders() if _watches(inbox, frames)]:
            return _hand_over(scheduler, idents, partial(real, inbox, *arguments, **options))
        _UNWATCHED.add(id(inbox))
    return real(inbox, *arguments, **options)


def _watches(inbox: object, frames: list[FrameType]) -> bool:
    if isinstance(inbox, asyncio.BaseEventLoop):
        return any(each.f_code.co_name == "run_forever" and each.f_locals.get("self") is inbox for each in frames)
    frame = frames[0]
    names = frame.f_code.co_names
    near = [*frame.f_locals.values(), *(frame.f_globals.get(name) for name in names)]
    members = [inspect.getattr_static(each, name, None) for each in near for name in names]
    return any(each is inbox for each in (*near, *members))


def let_sleepers_look_once() -> None:
    """A thread of the user's may look for work between sleeps. If it finds some, it must do so while it is guarded."""
    awaited = _sleepers() - _TOO_SLOW
    for ident in awaited:
        ACTORS[ident] = Actor(None, None)
        ACTORS[ident].ident, ACTORS[ident].on_next_call = ident, partial(ACTORS.pop, ident, None)
    with for_real():
        began = time.monotonic()
        while awaited and time.monotonic() < began + PATIENCE_S:
            time.sleep(0.002)
            awaited = (awaited - _sleepers()) & sys._current_frames().keys()  # One that has not woken is in ACTORS.
    for ident, actor in list(ACTORS.items()):
        if actor.thread is None and actor.on_next_call:
            ACTORS.pop(ident, None)
    _TOO_SLOW.update(awaited)


def places_of_sleepers() -> list[Stack]:
    """The user's lines of each thread that works between sleeps of real time."""
    frames = sys._current_frames()
    stacks = (stack_of(frames.get(ident)) for ident in sorted(_sleepers()))
    return list(filter(None, map(users_lines_of, stacks)))


def _sleepers() -> set[int]:
    outsiders = (each for each in _frames_of_outsiders() if each[0] != threading.get_ident())
    return {ident for ident, frames in outsiders if _is_asleep(frames)}


def _is_asleep(frames: list[FrameType]) -> bool:
    own = next((each for each in frames[:5] if is_the_users(each.f_code.co_filename)), None)
    if own is None:
        return False
    is_timed = any(each.f_code.co_name == "wait" and each.f_locals.get("timeout") for each in frames[:3])
    return is_timed or "sleep(" in linecache.getline(own.f_code.co_filename, own.f_lineno)
