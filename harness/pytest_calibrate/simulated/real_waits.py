"""Noticing a thread that keeps the baton: it waits inside compiled code, or computes for too long."""

import _thread
import ctypes
import signal
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from pytest_calibrate.simulated.escapes import Ended, Stack, stack_of
from pytest_calibrate.simulated.scheduler import Scheduler, acquire_for_real, closed_gate

LOOK_EVERY_S = 0.05
SHORTEST_WAIT_S = 0.2  # A disk can take less than this.
WAIT_LIMIT_S = 1.0  # For all the waits at one line.
BUSY_LIMIT_S = 30.0
_IDLE_SHARE = 0.03  # Of one core.
_A_WAIT = (
    "waits on real time inside compiled code, as for a locked SQLite file, a pipe, "
    "or a response that another thread is reading"
)
_DEBUGGERS = ("bdb.py", "pydevd.py")


class _Watch:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler, self.done, self.gone = scheduler, closed_gate(), closed_gate()
        self._waited_s: Counter[tuple[str, int | None]] = Counter()
        self._stuck_at_step = -1

    def keep(self) -> None:
        """It counts its own looks and reads no clock, so a machine that was asleep does not mislead it."""
        step, used_s, busy_s, idle_s = -1, 0.0, 0.0, 0.0
        while not acquire_for_real(self.done, True, LOOK_EVERY_S):
            before, used_s = used_s, time.process_time()
            if step != self._scheduler.steps:
                step, busy_s, idle_s = self._scheduler.steps, 0.0, 0.0
            elif used_s - before > _IDLE_SHARE * LOOK_EVERY_S:
                busy_s, idle_s = busy_s + LOOK_EVERY_S, 0.0
            else:
                idle_s += LOOK_EVERY_S
            if idle_s >= SHORTEST_WAIT_S:
                idle_s = 0.0
                self._note_a_wait(step)
            elif busy_s >= BUSY_LIMIT_S:
                busy_s = 0.0
                self._end(step, f"has run for {BUSY_LIMIT_S:g} s without a wait, and no time passes until it waits")
        self.gone.release()

    def on_signal(self, *_: object) -> None:
        if self._stuck_at_step == self._scheduler.steps:
            raise Ended

    def _stack(self) -> Stack:
        return stack_of(sys._current_frames().get(self._scheduler.holder.ident))

    def _note_a_wait(self, step: int) -> None:
        if stack := self._stack():
            line = stack[-1].filename, stack[-1].lineno
            self._waited_s[line] += SHORTEST_WAIT_S  # type: ignore[assignment]
            if self._waited_s[line] >= WAIT_LIMIT_S and "importlib" not in line[0]:
                self._end(step, _A_WAIT)

    def _end(self, step: int, what: str) -> None:
        scheduler, stack = self._scheduler, self._stack()
        if any(each.filename.endswith(_DEBUGGERS) for each in stack) or scheduler.steps != step:
            return
        stuck, self._stuck_at_step = scheduler.holder, step
        scheduler.escaped(what, stack)
        if stuck.thread is threading.main_thread():
            signal.pthread_kill(stuck.ident, signal.SIGVTALRM)  # Unlike an exception, a signal ends a system call.
            return
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(stuck.ident), ctypes.py_object(Ended))
        if stuck is not scheduler.main and scheduler.may_wait:
            scheduler.take_the_baton_away()


@contextmanager
def real_waits_refused(scheduler: Scheduler) -> Iterator[None]:
    watch = _Watch(scheduler)
    is_main = threading.current_thread() is threading.main_thread()
    before = signal.signal(signal.SIGVTALRM, watch.on_signal) if is_main else None
    _thread.start_new_thread(watch.keep, ())
    try:
        yield
    finally:
        watch.done.release()
        acquire_for_real(watch.gone)
        if is_main:
            signal.signal(signal.SIGVTALRM, before)
