"""Simulated time, the kinds of job, and what a run reports."""

import asyncio
import threading
import time
from contextlib import closing, suppress
from datetime import UTC, datetime
from functools import partial
from time import monotonic as renamed_clock

import anyio
import pytest
from pytest_calibrate.fleet import FleetWarning, SimulationError

from calibrate.config import Settings, TurnSettings
from calibrate.embed import Retry, Supervisor
from calibrate.errors import InputError
from tests.fleet.clients import asker

CLOCKS = {
    "time": lambda: time.time(),
    "monotonic": lambda: time.monotonic(),
    "perf_counter_ns": lambda: time.perf_counter_ns() / 1e9,
    "renamed": lambda: renamed_clock(),
    "datetime": lambda: datetime.now(UTC).timestamp(),
    "default argument": lambda clock=time.monotonic: clock(),
    "anyio": anyio.current_time,
}


@pytest.mark.parametrize("clock", CLOCKS.values(), ids=CLOCKS)
def test_the_clocks_follow_simulated_time(fleet_run, clock):
    spans, before = [], (time.monotonic(), time.time())

    async def job():
        start = clock()
        await asyncio.sleep(3600)
        spans.append(clock() - start)

    fleet_run(job, jobs=1)
    assert spans == [pytest.approx(3600)]
    assert (time.monotonic(), time.time()) == pytest.approx(before, abs=600)


def test_a_turn_and_a_retry_follow_it_too(fleet_backend, fleet_run):
    supervisor, ask = Supervisor(Settings(turn=TurnSettings(deadline=100))), asker(fleet_backend(hangs=1))

    async def job():
        async with supervisor.turn("coder"):
            await Retry(timeout=40, retries=9).acall(ask)

    result = fleet_run(job, jobs=1)
    assert (result.metrics["time_max_s"], result.metrics["requests"]) == (pytest.approx(100), 3)
    assert "past its deadline" in str(result.errors[0])


@pytest.mark.parametrize("in_a_thread", [asyncio.to_thread, lambda work: anyio.to_thread.run_sync(work)])
def test_time_stands_still_for_a_worker_thread(fleet_run, in_a_thread):
    async def job():
        async with asyncio.timeout(0.001):
            await in_a_thread(lambda: sum(range(500_000)))

    assert fleet_run(job, jobs=2).errors == []


def test_a_semaphore_can_serve_one_run_after_another(fleet_run):
    shared = asyncio.Semaphore(1)

    async def job():
        async with shared:
            await asyncio.sleep(60)

    assert [fleet_run(job, jobs=3).metrics["time_max_s"] for _ in range(2)] == [120, 120]


def test_a_future_of_another_loop_is_an_error_and_no_failed_job(fleet_run):
    with closing(asyncio.new_event_loop()) as loop, pytest.raises(SimulationError, match="another event loop"):
        fleet_run(lambda: asyncio.wait_for(loop.create_future(), None), jobs=1)


def test_a_timer_of_one_run_does_not_go_off_in_the_next(fleet_run):
    rang = []

    async def job():
        asyncio.get_running_loop().call_later(1000, rang.append, "loop")
        threading.Timer(1000, rang.append, ["thread"]).start()

    fleet_run(job, jobs=1)
    fleet_run(lambda: time.sleep(5000), jobs=1)
    assert rang == []


def makes_a_task():
    return asyncio.get_running_loop().create_task(asyncio.sleep(60))


KINDS_OF_JOB = {
    "plain": lambda: time.sleep(60),
    "returns a coroutine": lambda: asyncio.sleep(60),
    "gathers": lambda: asyncio.gather(asyncio.sleep(60), asyncio.sleep(1)),
    "needs the loop further down": lambda: makes_a_task(),
    "runs its own loop": lambda: asyncio.run(asyncio.sleep(60)),
    "partial": partial(asyncio.sleep, 60),
}


@pytest.mark.parametrize("job", KINDS_OF_JOB.values(), ids=KINDS_OF_JOB)
def test_jobs_of_each_kind_run_side_by_side(fleet_run, job):
    metrics = fleet_run(job, jobs=3, every="1s").metrics
    assert (metrics["failed_share"], metrics["time_mean_s"], metrics["time_max_s"]) == (0, 60, 60)


def test_a_generator_is_no_job(fleet_run):
    with pytest.raises(InputError, match="generator"):
        fleet_run(lambda: (time.sleep(1) for _ in range(2)))


def test_a_blocking_call_in_an_async_job_holds_up_the_others(fleet_run):
    async def job():
        time.sleep(60)

    assert fleet_run(job, jobs=3, every="1s").metrics["time_max_s"] == 178


def test_the_date_is_fixed_unless_a_client_can_remember_one(fleet_backend, fleet_run):
    dates, today = [], datetime.now(UTC)

    def job():
        dates.append(datetime.now(UTC))

    fleet_run(job, jobs=1)
    fleet_backend()
    for _ in range(2):
        fleet_run(job, jobs=1)
    assert datetime(2026, 1, 1, tzinfo=UTC) == dates[0] < today < dates[1] < dates[2]


def test_a_backend_outside_a_run_is_an_error(fleet_backend):
    with pytest.raises(SimulationError, match="outside"):
        asyncio.run(asker(fleet_backend(), max_retries=0)())


def test_a_job_that_waits_for_nothing_never_ends(fleet_run):
    with pytest.warns(FleetWarning, match="2 jobs never ended"):
        result = fleet_run(lambda: asyncio.Event().wait(), jobs=2)
    assert result.metrics["failed_share"] == 1


def test_a_job_that_asks_for_ever_never_ends_though_it_swallows_cancels(fleet_backend, fleet_run):
    ask = asker(fleet_backend())

    async def job():
        while True:
            with suppress(asyncio.CancelledError):
                await ask()

    with pytest.warns(FleetWarning, match="after 20 requests"):
        fleet_run(job, jobs=1, most_requests=20)


async def shielded(ask):
    await asyncio.shield(ask())


async def falls_back(ask):
    try:
        await ask()
    except asyncio.CancelledError:
        await ask()


async def forgets_a_task(ask):
    async def later():
        await asyncio.sleep(100)
        await ask()

    await asyncio.wait([asyncio.create_task(later())])


@pytest.mark.filterwarnings("ignore::pytest_calibrate.fleet.FleetWarning")
@pytest.mark.parametrize(("work", "jobs"), [(shielded, 2), (falls_back, 2), (forgets_a_task, 2), (lambda f: f(), 0)])
def test_work_after_a_cancel_is_reported(fleet_backend, fleet_run, work, jobs):
    ask = asker(fleet_backend(takes="1m"))
    assert fleet_run(lambda: asyncio.wait_for(work(ask), 10), jobs=2).metrics["work_after_cancel"] == jobs


def test_an_assert_in_a_job_fails_the_test(fleet_run):
    async def check():
        raise AssertionError("wrong answer")

    async def job():
        async with asyncio.TaskGroup() as group:
            group.create_task(check())

    with pytest.raises(AssertionError, match="wrong answer"):
        fleet_run(job)
