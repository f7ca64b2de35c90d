"""Doing the inner work of an attempt in its order. This is the user's code, and no timer's decision."""

from collections.abc import Callable

from calibrate.model.timers.timer import FALLBACK, PARALLEL
from calibrate.sim.parts.timers.work import Work

Done = Callable[[bool], None]  # It hears whether the work succeeded.
Start = Callable[[Work, Done], None]


def run_steps(work: Work, start: Start, done: Done) -> None:
    if work.order == PARALLEL:
        _SideBySide(work, start, done)
    else:
        _InTurn(work, start, done)


class _InTurn:
    """A sequence ends at its first failure, and a fallback at its first success."""

    def __init__(self, work: Work, start: Start, done: Done) -> None:
        self._left, self._start, self._done = iter(work.inner), start, done
        self._ends_on = work.order == FALLBACK
        self._ended(not self._ends_on)

    def _ended(self, succeeded: bool) -> None:
        if succeeded != self._ends_on and (following := next(self._left, None)):
            self._start(following, self._ended)
        else:
            self._done(succeeded)


class _SideBySide:
    """It ends with the last success, or at the first failure."""

    def __init__(self, work: Work, start: Start, done: Done) -> None:
        self._running, self._done = len(work.inner), done
        for each in work.inner:
            start(each, self._ended)

    def _ended(self, succeeded: bool) -> None:
        self._running -= 1
        if not succeeded or not self._running:
            self._done(succeeded)
