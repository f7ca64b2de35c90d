"""A task that serves several jobs is no work after an end, and a task that serves none still is."""

import asyncio

import anyio
import pytest
from pytest_calibrate.fleet import FleetWarning

from tests.fleet.clients import asker


def with_a_queue():
    queue = asyncio.Queue()
    return lambda item: queue.put_nowait(item), queue.get


def with_a_stream():
    sender, receiver = anyio.create_memory_object_stream(1000)
    return sender.send_nowait, receiver.receive


def with_a_list():
    items, has_items = [], asyncio.Event()

    async def take():
        while not items:
            has_items.clear()
            await has_items.wait()
        return items.pop(0)

    return lambda item: (items.append(item), has_items.set()), take


def served_by_a_worker(ask, channel, patience=None):
    (put, take), workers = channel(), []

    async def work():
        while answer := await take():
            text = await ask()
            if not answer.done():
                answer.set_result(text)

    async def job():
        if not workers:
            workers.append(asyncio.create_task(work()))
        put(answer := asyncio.get_running_loop().create_future())
        return await asyncio.wait_for(answer, patience)

    return job


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize("every", ["30s", "1s"], ids=["idle between jobs", "with a backlog"])
@pytest.mark.parametrize("channel", [with_a_queue, with_a_stream, with_a_list])
def test_a_shared_worker_is_no_problem(fleet_backend, fleet_run, channel, every):
    job = served_by_a_worker(asker(fleet_backend(takes="5s")), channel)
    result = fleet_run(job, jobs=20, every=every, most_requests=5)
    assert (result.problems, result.metrics["failed_share"], result.metrics["requests"]) == ([], 0, 20)
    assert "GOES ON" not in result.explanation


def test_what_it_does_for_a_job_that_has_given_up_is_one(fleet_backend, fleet_run):
    job = served_by_a_worker(asker(fleet_backend(takes="5s")), with_a_queue, patience=12)
    with pytest.warns(FleetWarning):
        result = fleet_run(job, jobs=10, every="1s")
    assert result.metrics["work_after_cancel"] == len(result.errors) == 8


def test_a_pool_of_clients_makes_no_job_anothers(fleet_backend, fleet_run):
    pool, ask, made = asyncio.Queue(), asker(fleet_backend(takes="5s")), []

    async def step():
        client = await pool.get()
        await client()
        pool.put_nowait(client)

    async def job():
        while len(made) < 3:
            made.append(lambda: ask())
            pool.put_nowait(made[-1])
        await asyncio.gather(step(), step())

    assert fleet_run(job, jobs=20, every="3s").problems == []


def test_a_stray_task_is_not_excused_for_releasing_a_lock(fleet_backend, fleet_run):
    lock, ask, strays = asyncio.Lock(), asker(fleet_backend(takes="5s")), []

    async def locked():
        async with lock:
            await ask()

    async def job():
        await locked()
        strays.append(asyncio.create_task(locked()))

    with pytest.warns(FleetWarning):
        assert fleet_run(job, jobs=5, every="7s").metrics["work_after_cancel"] == 5
