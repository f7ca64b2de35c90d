"""Waiting for descriptors, as event loops do. The kernel says what is ready, and the scheduler keeps the time."""

import os
import select
import selectors
import socket
import stat
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from pytest_calibrate.simulated.lines import DESCRIPTORS
from pytest_calibrate.simulated.scheduler import Actor, Check, current, escape, for_real, running, ticks_of
from pytest_calibrate.simulated.stand_ins import stands_in_for

POLLS_PER_TURN = 100

OWN_PIPES: set[int] = set()
"""The inodes of the pipes that this run has made."""

_Poll = type(select.poll()) if hasattr(select, "poll") else None
_Epoll = getattr(select, "epoll", None)


def _select(real: Callable[..., list[Any]], selector: Any, timeout: float | None = None) -> list[Any]:
    """It may return early with nothing, as it does when a signal comes."""
    if (actor := current()) is None:
        return real(selector, timeout)
    if timeout == 0 or not (events := real(selector, 0)):
        wait_for_events(actor, timeout, partial(_is_quiet, real, selector))
        events = real(selector, 0)
    return events


def wait_for_events(actor: Actor, timeout_s: float | None, is_quiet: Check | None) -> None:
    """A loop that is never idle lets others run now and then."""
    if ticks := ticks_of(timeout_s):
        actor.is_polling = True
        try:
            actor.park(ticks, is_quiet)
        finally:
            actor.is_polling = False
    elif actor.scheduler and actor.scheduler.step() % POLLS_PER_TURN == 0:
        actor.park(0)


for _name in ("EpollSelector", "PollSelector", "KqueueSelector", "SelectSelector"):
    stands_in_for(getattr(selectors, _name, None), "select")(_select)


def _is_quiet(real: Callable[..., object], *arguments: object) -> bool:
    try:
        return not real(*arguments, 0)
    except (OSError, ValueError):  # It has been closed, which the thread that waits will find out.
        return False


def _wait(real: Callable[..., Any], subject: Any, timeout_s: float | None, actor: Actor) -> Any:
    return actor.wait_for(partial(real, subject, 0), timeout_s, partial(_is_quiet, real, subject))


@stands_in_for(select, "select")
def _select_among(real: Callable[..., Any], *arguments: Any) -> Any:
    lists, timeout = arguments[:3], arguments[3] if len(arguments) > 3 else None
    if timeout == 0 or (actor := current()) is None:
        return real(*arguments)
    for each in (file for files in lists for file in files):
        _refuse_a_real_file(each)

    def ready(lists: Sequence[Any], timeout: float) -> bool:
        return any(real(*lists, timeout))

    _wait(ready, lists, timeout, actor)
    return real(*lists, 0)


@stands_in_for(_Poll, "poll")
def _poll(real: Callable[..., Any], poller: Any, timeout_ms: float | None = None) -> Any:
    if timeout_ms == 0 or (actor := current()) is None:
        return real(poller, timeout_ms)
    return _wait(real, poller, None if timeout_ms is None or timeout_ms < 0 else timeout_ms / 1000, actor)


@stands_in_for(_Epoll, "poll")
def _epoll(real: Callable[..., Any], poller: Any, timeout: float | None = None, maxevents: int = -1) -> Any:
    if timeout != 0 and (actor := current()):
        _wait(real, poller, None if timeout is None or timeout < 0 else timeout, actor)
        timeout = 0
    return real(poller, timeout, maxevents)


@stands_in_for(_Poll, "register")
@stands_in_for(_Epoll, "register")
def _register(real: Callable[..., None], poller: Any, fd: Any, *arguments: Any, **options: Any) -> None:
    _refuse_a_real_file(fd)
    real(poller, fd, *arguments, **options)


@stands_in_for(os, "pipe")
def _pipe(real: Callable[[], tuple[int, int]]) -> tuple[int, int]:
    ends = real()
    if running():
        OWN_PIPES.add(os.fstat(ends[0]).st_ino)
    return ends


def _refuse_a_real_file(file: Any) -> None:
    """Simulated time would run on while something outside the run prepares its answer."""
    if not running() or (descriptor := file if isinstance(file, int) else file.fileno()) < 0:
        return
    if descriptor in DESCRIPTORS:
        return
    status = os.fstat(descriptor)
    if status.st_ino in OWN_PIPES or (stat.S_ISSOCK(status.st_mode) and _is_one_of_a_pair(descriptor)):
        return
    escape("waits for a pipe, a terminal or a connection that was opened before the run")


def _is_one_of_a_pair(descriptor: int) -> bool:
    with for_real():
        view = socket.socket(fileno=descriptor)
        try:
            return view.family == socket.AF_UNIX and not view.getpeername()
        except OSError:
            return view.family == socket.AF_UNIX
        finally:
            view.detach()
