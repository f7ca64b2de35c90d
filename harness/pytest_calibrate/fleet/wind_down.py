"""Ending what the jobs of a run have left behind, so that none of it reaches the network or the next run."""

import asyncio
import ctypes
import gc
from contextlib import suppress

from pytest_calibrate.fleet.job import Run
from pytest_calibrate.fleet.loop import Loop, call_in
from pytest_calibrate.simulated import sockets, threads
from pytest_calibrate.simulated.escapes import Ended
from pytest_calibrate.simulated.scheduler import LAST, TICKS_PER_S, Actor

CLEAN_UP_S = 1.0  # What a job has cancelled may take this long to end.
LINGER_S = 300.0  # For which tasks and threads that outlive the last job are watched.
MOST_ROUNDS = 10


def wind_down(run: Run, loop: Loop) -> None:
    """A thread that waits for work, or looks for it now and then, stays: a module may count on it in the next run."""
    loop.set_exception_handler(lambda *_: None)
    was_busy = _drop_all_requests(run)
    _end_tasks_and_threads(run, loop)
    for _ in range(MOST_ROUNDS if run.scheduler.actors else 0):
        if not (was_busy or run.stragglers):
            break
        before = run.stragglers.total()  # Each gets an error, so a worker with a backlog is soon through it.
        _pass(run, loop, LINGER_S)
        if run.stragglers.total() == before:
            break
    for actor in run.scheduler.actors:
        actor.is_disposable |= _sleeps_for_long(run, actor)
    gc.collect()  # While the code that this sets off is still simulated.
    _end_tasks_and_threads(run, loop)
    loop.cancel_all_timers()
    if left := asyncio.all_tasks(loop):
        for task in left:
            # It has swallowed every cancel. If it were ever freed, even at exit, it might swallow that too, and spin.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(task))
        loop.close()


def _drop_all_requests(run: Run) -> bool:
    attempts = list(run.unanswered)
    for attempt in attempts:
        attempt.drop()
    sockets.close_all_lines()
    return bool(attempts or run.running or run.late_requests)


def _end_tasks_and_threads(run: Run, loop: Loop) -> None:
    for _ in range(MOST_ROUNDS):
        for task in asyncio.all_tasks(loop):
            task.cancel()
        threads.shut_down_the_twins()
        _pass(run, loop, 0)  # In which the idle workers of pools leave.
        if not asyncio.all_tasks(loop) and not _disposable(run):
            return
        for actor in _disposable(run):
            run.scheduler.interrupt(actor)
        _pass(run, loop, CLEAN_UP_S)


def _disposable(run: Run) -> list[Actor]:
    return [actor for actor in run.scheduler.actors if actor.is_disposable]


def _sleeps_for_long(run: Run, actor: Actor) -> bool:
    """As a `threading.Timer` does, which would go off in the next run."""
    timer = actor.timer
    return bool(timer and timer[3] and timer[0] > run.scheduler.ticks + LINGER_S * TICKS_PER_S and not actor.is_polling)


def _pass(run: Run, loop: Loop, seconds: float) -> None:
    scheduler = run.scheduler

    def stop() -> None:
        call_in(loop, scheduler.main, loop.stop)
        if not scheduler.main.is_polling:
            scheduler.interrupt(scheduler.main)

    timer = scheduler.call_later(seconds, stop, LAST)
    with suppress(Ended):
        while timer[3]:
            loop.run_forever()
    scheduler.cancel(timer)
