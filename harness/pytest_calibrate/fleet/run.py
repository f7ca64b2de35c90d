"""Running a user's jobs on simulated time."""

import asyncio
import random
import re
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from traceback import FrameSummary
from typing import Any
from weakref import WeakSet

import pytest

from calibrate.errors import InputError
from calibrate.model.distributions import Distribution, Observed, Sampler
from calibrate.model.durations import spoken
from pytest_calibrate.fleet import sharing
from pytest_calibrate.fleet.backend import Backend, backend_for
from pytest_calibrate.fleet.connection import accept
from pytest_calibrate.fleet.job import Job, Run
from pytest_calibrate.fleet.loop import call_in, shared_loop
from pytest_calibrate.fleet.result import Ledger, Result
from pytest_calibrate.fleet.starting import Starter, Work
from pytest_calibrate.fleet.wind_down import CLEAN_UP_S, LINGER_S, wind_down
from pytest_calibrate.fleet.workload import distribution_of, seconds_of
from pytest_calibrate.simulated import outsiders
from pytest_calibrate.simulated.escapes import Ended, Stack, stack_of
from pytest_calibrate.simulated.scheduler import LAST, TICKS_PER_S, Scheduler
from pytest_calibrate.simulated.world import simulated

MOST_JOBS, MOST_REQUESTS = 1_000_000, 500
_OF_ANOTHER_LOOP = re.compile("different (event )?loop|Event loop is closed")
_NOT_THE_JOBS_FAULT = {
    "SQLite objects created in a thread": "uses a SQLite connection of another thread, and plain jobs run in a pool",
    "database is locked": "finds a SQLite file locked, and SQLite waits for that on real time",
    "only works in main thread": "handles signals, and plain jobs run in a pool of threads",
}
_NEEDS_A_SLEEPER = "seems to depend on a thread from before the run, which keeps real time; start that one in the job"


def run_jobs(
    job: Work,
    backends: Sequence[Backend] = (),
    *,
    jobs: int = 100,
    every: object = "30s",
    seed: int = 0,
    give_up_after: float | str = "6h",
    most_requests: int = MOST_REQUESTS,
    on_end: Callable[[Job, object], object] = lambda job, returned: None,
) -> Result:
    """A job has failed if it raises. It has never ended if it passes `give_up_after` or `most_requests`."""
    __tracebackhide__ = True
    if not callable(job):
        raise InputError("give the function itself, and not the result of calling it")
    if not (isinstance(jobs, int) and 1 <= jobs <= MOST_JOBS):
        raise InputError(f"jobs is a whole number from 1 to {MOST_JOBS:,}, and not {jobs!r}")
    with suppress(RuntimeError):
        asyncio.get_running_loop()
        raise InputError("a run has an event loop of its own, so start it from a plain `def` test")
    limit_s, gap = seconds_of("give_up_after", give_up_after), _gaps(every).sampler(random.Random(f"{seed}/jobs"))
    runner = _Runner(seed, most_requests, limit_s, on_end)
    run, scheduler = runner.run, runner.run.scheduler
    answers = partial(accept, run, partial(backend_for, backends))
    has_connections = any(not backend.is_injected for backend in backends)
    with simulated(scheduler, answers, seed=seed, continues_the_calendar=has_connections):
        result = runner.play(job, jobs, gap)
    if scheduler.mistake:
        raise scheduler.mistake
    return result


def _gaps(every: object) -> Distribution:
    if every in (0, "0", "0s"):
        raise InputError('every: jobs need some time between them; to start them all at once, give "1ms"')
    gaps = distribution_of("every", every)
    if isinstance(gaps, Observed) and not gaps.values:
        from calibrate.logs.reader import read_logs

        if not any(values := tuple(read_logs([Path(gaps.log)]).gaps_between_jobs())):
            raise InputError(f"every: {gaps.log} holds no calls or sessions with timestamps")
        return Observed(values=values)
    return gaps


class _Runner:
    def __init__(self, seed: int, most_requests: int, limit_s: float, on_end: Callable[[Job, object], object]) -> None:
        self._scheduler, self._ledger = Scheduler(seed), Ledger()
        self.run = Run(self._scheduler, seed, most_requests, self._give_up, self._ledger.add)
        self._limit_s, self._on_end = limit_s, on_end
        self._too_late = f"after {spoken(limit_s)} (give_up_after)"
        self._unsettled: WeakSet[Job] = WeakSet()
        self._unended = 0  # With those that have not started.
        self._had_an_idle_job = False

    def play(self, work: Work, count: int, gap: Sampler) -> Result:
        run, scheduler = self.run, self._scheduler
        self._loop = loop = shared_loop()
        self._work, self._starter, self._unended = work, Starter(scheduler, loop, work, self._job_came_back), count
        scheduler.on_mistake, scheduler.places_of = self._stop, self._places_of
        scheduler.call_later(0, partial(self._start, 1, count, gap), LAST)
        Run.active, run.sleepers = run, outsiders.places_of_sleepers()
        try:
            with sharing.followed(scheduler, loop):
                self._run_the_loop()
            for job in list(self._unsettled):
                self._ledger.add(job)
            return Result(run, self._ledger)
        finally:
            run.is_over = True
            if self._had_an_idle_job or run.running:
                outsiders.let_sleepers_look_once()
            wind_down(run, loop)
            Run.active = None

    def _run_the_loop(self) -> None:
        """Also where all jobs are plain. This thread has nothing else to do."""
        while not self.run.is_over:
            try:
                self._loop.run_forever()
            except Ended:
                pass
            except BaseException as error:  # As from Ctrl-C.
                self._scheduler.abort(error)
            if self._scheduler.mistake:
                return

    def _start(self, number: int, count: int, gap: Sampler) -> None:
        if self.run.is_over:
            return
        job = self.run.newest = self.run.running[number] = Job(self.run, number, self._scheduler.elapsed)
        self._unsettled.add(job)
        job.note("the job starts")
        job.limit = self._scheduler.call_later(self._limit_s, partial(self._give_up, job, self._too_late), LAST)
        self._starter.start(job)
        self._scheduler.made_progress()
        if number < count:
            self._scheduler.call_later(gap(), partial(self._start, number + 1, count, gap), LAST)

    def _job_came_back(self, job: Job, returned: object, error: BaseException | None) -> None:
        if job.ended is not None or self.run.is_over or isinstance(error, Ended):
            return
        if error:
            self._look_for_a_mistake(job, error)
            self._ledger.add_an_error(job, error)
            self._end(job, "failed", f"the job FAILS with {type(error).__name__}")
        else:
            self._end(job, "succeeded", "the job succeeds")
        self._on_end(job, returned)
        if job.unanswered:
            self._scheduler.call_later(CLEAN_UP_S - 1 / TICKS_PER_S, partial(_look_for_orphans, job))

    def _give_up(self, job: Job, why: str) -> None:
        if not job.unanswered:
            self._look_for_a_sleeper(job, (line for stack in self._places_of(job) for line in stack))
        if job.task:
            call_in(self._loop, self._scheduler.main, job.task.cancel)
        for actor in (self._scheduler.main, *(each for each in self._scheduler.actors if each.is_disposable)):
            if actor.owner is job and actor.is_parked:
                self._scheduler.interrupt(actor)
        self._end(job, "never ended", f"the job has NOT ENDED {why}, and is given up")

    def _end(self, job: Job, outcome: str, what: str) -> None:
        if job.ended is not None:
            return
        job.ended, job.outcome, job.task = self._scheduler.elapsed, outcome, None
        job.note(what)
        self._scheduler.cancel(job.limit)
        self._scheduler.made_progress()
        self._had_an_idle_job |= not job.requests
        del self.run.running[job.number]
        self._unended -= 1
        if not self._unended:
            self._scheduler.call_later(2 * CLEAN_UP_S, self._linger, LAST)

    def _linger(self) -> None:
        """Tasks and threads that outlive the last job are watched for a while."""
        is_busy = asyncio.all_tasks(self._loop) or self._scheduler.actors
        self._scheduler.call_later(LINGER_S if is_busy else 0, self._stop, LAST)

    def _stop(self) -> None:
        main = self._scheduler.main
        if not self.run.is_over:
            self.run.is_over = True
            call_in(self._loop, main, self._loop.stop)
            if main.is_parked and not main.is_polling:
                self._scheduler.interrupt(main)

    def _look_for_a_mistake(self, job: Job, error: BaseException) -> None:
        """Of the test, or a limit of the simulation, and so no failure of the job."""
        if isinstance(error, BaseExceptionGroup):
            for each in error.exceptions:
                self._look_for_a_mistake(job, each)
        elif isinstance(error, AssertionError | pytest.fail.Exception | KeyboardInterrupt | SystemExit):
            self._scheduler.abort(error)
        elif job.task and isinstance(error, RuntimeError) and _OF_ANOTHER_LOOP.search(str(error)):
            self._escape(f"keeps something from another event loop: {error}", error)
        elif cause := next((why for sign, why in _NOT_THE_JOBS_FAULT.items() if sign in str(error)), None):
            self._escape(cause, error)
        elif error.__context__ is None:
            self._look_for_a_sleeper(job, _last_line_of(error))

    def _look_for_a_sleeper(self, job: Job, stopped_at: Iterable[FrameSummary]) -> None:
        """A heartbeat or a refill on real time lags behind, so the code beside it fails a healthy job."""
        files = {line.filename for line in stopped_at} if job.healthy and self.run.sleepers else set()
        for stack in self.run.sleepers:
            if any(line.filename in files for line in stack):
                self._scheduler.escaped(_NEEDS_A_SLEEPER, stack)

    def _escape(self, what: str, error: BaseException) -> None:
        self._scheduler.escaped(what, list(traceback.extract_tb(error.__traceback__)))

    def _places_of(self, owner: Job | None) -> Iterator[Stack]:
        """Where this job is waiting, or else any other. At last, where the job's function is defined."""
        frames = sys._current_frames()
        for job in [owner] if owner else reversed(list(self.run.running.values())):
            yield from (stack_of(frames.get(each.ident)) for each in self._scheduler.actors if each.owner is job)
            if job.task:
                yield list(_awaits_of(job.task.get_coro()))
        if code := getattr(self._work, "__code__", None):
            yield [FrameSummary(code.co_filename, code.co_firstlineno, code.co_name)]


def _last_line_of(error: BaseException) -> Iterator[FrameSummary]:
    yield from traceback.extract_tb(error.__traceback__, -1)


def _awaits_of(coroutine: Any) -> Iterator[FrameSummary]:
    while frame := getattr(coroutine, "cr_frame", None):
        yield FrameSummary(frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name)
        coroutine = coroutine.cr_await


def _look_for_orphans(job: Job) -> None:
    for attempt in job.run.unanswered:
        if attempt.job is job and attempt.is_awaited:
            job.goes_on(f"request {attempt.number} is still running after the job has ended")
