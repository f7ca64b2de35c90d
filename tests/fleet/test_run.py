"""Simulated time, what escapes it, and what a run reports."""

import asyncio
import socket
import subprocess
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from time import monotonic as renamed_clock

import anyio
import httpx2
import openai
import pytest
from pytest_calibrate.fleet import FleetWarning, SimulationError

from calibrate.config import Settings, TurnSettings
from calibrate.embed import Retry, Supervisor
from tests.fleet.clients import asker

CLOCKS = {
    "time": lambda: time.time(),
    "monotonic": lambda: time.monotonic(),
    "perf_counter_ns": lambda: time.perf_counter_ns() / 1e9,
    "renamed": lambda: renamed_clock(),
    "datetime": lambda: datetime.now(UTC).timestamp(),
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


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server.getsockname()[1]


def synchronous(backend):
    client = openai.OpenAI(api_key="x", http_client=httpx2.Client(transport=backend.transport))
    client.responses.create(model="m", input="hello")


async def spin():
    while True:
        await asyncio.sleep(0)


ESCAPES = {
    "socket": (lambda _, port: asyncio.open_connection("127.0.0.1", port), "real socket"),
    "forgotten transport": (
        lambda _, port: openai.AsyncOpenAI(api_key="x", base_url=f"http://127.0.0.1:{port}").models.list(),
        "real socket",
    ),
    "sleep": (lambda *_: time.sleep(1), "time.sleep"),
    "sleep in a thread": (lambda *_: asyncio.to_thread(time.sleep, 1), "time.sleep"),
    "synchronous client": (lambda backend, _: synchronous(backend), "synchronous client"),
    "the same in a thread": (lambda backend, _: asyncio.to_thread(synchronous, backend), "synchronous client"),
    "process": (lambda *_: subprocess.run(["true"]), "starts a process"),
    "async process": (lambda *_: asyncio.create_subprocess_exec("true"), "starts a process"),
    "thread": (lambda *_: threading.Thread(target=print).start(), "starts a thread"),
    "blocking wait": (lambda *_: threading.Event().wait(5), "blocks"),
    "back from a thread": (lambda *_: anyio.to_thread.run_sync(lambda: anyio.from_thread.run(spin)), "worker thread"),
    "spin": (lambda *_: spin(), "spins"),
}


@pytest.mark.parametrize(("escape", "message"), ESCAPES.values(), ids=ESCAPES)
def test_an_escape_is_an_error_even_if_the_job_swallows_it(fleet_backend, fleet_run, port, escape, message):
    backend = fleet_backend()

    async def job():
        with suppress(BaseException):
            await escape(backend, port)

    with pytest.raises(SimulationError, match=message):
        fleet_run(job, jobs=2)


def test_the_error_shows_the_line_that_escaped(fleet_run):
    async def job():
        time.sleep(2.5)

    with pytest.raises(SimulationError, match=r"time\.sleep\(2\.5\)"):
        fleet_run(job)


def test_a_busy_wait_for_a_clock_that_stands_still_is_an_error(fleet_run, monkeypatch):
    async def job():
        end = time.monotonic() + 1
        while time.monotonic() < end:
            pass

    monkeypatch.setattr("pytest_calibrate.fleet.escapes.BUSY_LIMIT_S", 0.3)
    with pytest.raises(SimulationError, match="without an await"):
        fleet_run(job)


def test_a_semaphore_can_serve_one_run_after_another(fleet_run):
    shared = asyncio.Semaphore(1)

    async def job():
        async with shared:
            await asyncio.sleep(60)

    assert [fleet_run(job, jobs=3).metrics["time_max_s"] for _ in range(2)] == [120, 120]


def test_a_future_of_an_earlier_run_is_an_error_and_no_failed_job(fleet_run):
    kept = []

    async def job():
        kept.append(asyncio.get_running_loop().create_future())
        if len(kept) > 1:
            await kept[0]

    fleet_run(job, jobs=1)
    with pytest.raises(SimulationError, match="another event loop"):
        fleet_run(job, jobs=1)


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
