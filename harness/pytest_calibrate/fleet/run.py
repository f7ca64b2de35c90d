"""Running a user's jobs on simulated time."""

import asyncio
import ctypes
import inspect
import random
import re
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from pathlib import Path

import pytest

from calibrate.errors import InputError
from calibrate.model.distributions import Distribution, Observed, Sampler
from calibrate.model.durations import parse_duration, spoken
from pytest_calibrate.fleet.clocks import simulated_clocks
from pytest_calibrate.fleet.escapes import Escaped, SimulationError, escapes_refused
from pytest_calibrate.fleet.job import JOB, Job, Run
from pytest_calibrate.fleet.loop import LOOP, Loop
from pytest_calibrate.fleet.result import Result
from pytest_calibrate.fleet.sharing import following_queues, on_wake
from pytest_calibrate.fleet.workload import distribution_of

MOST_JOBS = 1_000_000
CLEAN_UP_S = 1.0  # What a job has cancelled may take this long to end.
LINGER_S = 300.0  # For which tasks that outlive the last job are watched.
_OF_ANOTHER_LOOP = re.compile("different (event )?loop|Event loop is closed")
Work = Callable[[], Awaitable[object]]


def run_jobs(
    job: Work,
    *,
    jobs: int = 100,
    every: object = "30s",
    seed: int = 0,
    give_up_after: float | str = "6h",
    most_requests: int = 500,
) -> Result:
    """A job has failed if it raises. It has never ended if it passes `give_up_after` or `most_requests`."""
    __tracebackhide__ = True
    if not callable(job):
        raise InputError("give fleet_run the async function itself, and not the result of calling it")
    if not (isinstance(jobs, int) and 1 <= jobs <= MOST_JOBS):
        raise InputError(f"jobs is a whole number from 1 to {MOST_JOBS:,}, and not {jobs!r}")
    if asyncio._get_running_loop():
        raise InputError("fleet_run has an event loop of its own, so call it from a plain `def` test")
    try:
        limit_s = parse_duration(give_up_after)
    except ValueError as error:
        raise InputError(f"give_up_after: {error}") from None
    gap = _gaps(every).sampler(random.Random(f"{seed}/jobs"))
    run = Run(Loop(), seed, most_requests, unended=jobs)
    run.loop.on_wake = on_wake
    runner = _Runner(run, job, limit_s)
    with _seeded(seed), escapes_refused(run.loop), simulated_clocks(run.loop), following_queues():
        result = copy_context().run(runner.play, jobs, gap)
    if run.loop.escaped:
        what, where = run.loop.escaped
        raise SimulationError(f"the run has no result, since the code under test {what}\n{where}".strip())
    if run.mistake:
        raise run.mistake
    return result


def _gaps(every: object) -> Distribution:
    gaps = distribution_of("every", every)
    if isinstance(gaps, Observed) and not gaps.values:
        from calibrate.logs.reader import read_logs

        if not any(values := tuple(read_logs([Path(gaps.log)]).gaps_between_jobs())):
            raise InputError(f"every: {gaps.log} holds no calls or sessions with timestamps")
        return Observed(values=values)
    return gaps


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """The SDKs draw their jitter from `random`."""
    state = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(state)


class _Runner:
    def __init__(self, run: Run, work: Work, limit_s: float) -> None:
        self._run, self._loop, self._work, self._limit_s = run, run.loop, work, limit_s
        self._jobs: list[Job] = []

    def play(self, count: int, gap: Sampler) -> Result:
        LOOP.set(loop := self._loop)
        try:
            loop.call_soon(self._start, count, gap)
            loop.create_task(self._follow()).add_done_callback(lambda _: loop.stop())
            loop.run_forever()
            return Result(self._run, self._jobs)
        finally:
            self._clean_up()

    def _start(self, count: int, gap: Sampler) -> None:
        if self._run.is_over:
            return
        self._jobs.append(job := Job(self._run, len(self._jobs) + 1, self._loop.elapsed))
        job.task = self._loop.create_task(self._one(job))
        if job.number < count:
            self._loop.call_later(gap(), self._start, count, gap)

    async def _follow(self) -> None:
        await self._run.all_ended.wait()
        await asyncio.sleep(2 * CLEAN_UP_S)
        if left := asyncio.all_tasks() - {asyncio.current_task()}:
            await asyncio.wait(left, timeout=LINGER_S)

    async def _one(self, job: Job) -> None:
        JOB.set(job)
        job.note("the job starts")
        limit = self._loop.call_later(self._limit_s, job.give_up, f"after {spoken(self._limit_s)} (give_up_after)")
        try:
            if inspect.isawaitable(started := self._work()):
                await started
            else:
                self._run.abort(InputError("a job is an `async def` function, and this one returned no awaitable"))
            job.end("succeeded", "the job succeeds")
        except (Escaped, GeneratorExit):
            pass
        except BaseException as error:  # `Cancelled` is no `Exception`.
            self._look_for_a_mistake(error)
            job.error = error if job.ended is None else None
            job.end("failed", f"the job FAILS with {type(error).__name__}")
        limit.cancel()
        if job.awaited and not self._loop.is_closed():
            self._loop.call_later(CLEAN_UP_S, self._look_for_orphans, job)

    def _look_for_a_mistake(self, error: BaseException) -> None:
        """Of the test, and so no failure of the job."""
        if isinstance(error, BaseExceptionGroup):
            for each in error.exceptions:
                self._look_for_a_mistake(each)
        elif isinstance(error, AssertionError | pytest.fail.Exception | KeyboardInterrupt | SystemExit):
            self._run.abort(error)
        elif isinstance(error, RuntimeError) and _OF_ANOTHER_LOOP.search(str(error)):
            self._loop.escape(f"keeps something from another event loop, and each run has a new one: {error}")

    def _look_for_orphans(self, job: Job) -> None:
        for number in job.awaited:
            job.goes_on(f"request {number} is still running after the job has ended")

    def _clean_up(self) -> None:
        loop, self._run.is_over = self._loop, True
        loop.set_exception_handler(lambda *_: None)
        for _ in range(10):
            tasks = asyncio.all_tasks(loop) or {loop.create_task(loop.shutdown_asyncgens())}
            for task in tasks:
                task.cancel()
            stop = loop.call_later(CLEAN_UP_S, loop.stop)
            if loop.escaped:
                loop.call_soon(loop.stop)
            loop.run_forever()
            stop.cancel()
        for task in asyncio.all_tasks(loop):
            # It has swallowed every cancel. If it were ever freed, even at exit, it might swallow that too, and spin.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(task))
        loop.close()
