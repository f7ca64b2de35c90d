"""Threads, locks and pools on simulated time, also those that were there before the run."""

import asyncio
import os
import queue
import select
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor, as_completed, wait
from contextlib import closing, suppress
from functools import partial
from time import sleep

import anyio
import pytest
import tenacity
from pytest_calibrate.fleet import FleetWarning

from tests.fleet.clients import post

pytestmark = [
    pytest.mark.filterwarnings("error::pytest_calibrate.fleet.FleetWarning"),
    pytest.mark.usefixtures("nothing_leaves"),
]
MADE_AT_IMPORT = {
    "Lock": threading.Lock(),
    "RLock": threading.RLock(),
    "Semaphore": threading.Semaphore(),
    "Condition": threading.Condition(),
}


def longest(result):
    assert result.errors == []
    return result.metrics["time_max_s"]


@pytest.mark.parametrize("lock", MADE_AT_IMPORT.values(), ids=MADE_AT_IMPORT)
def test_a_lock_and_a_sleep_from_before_the_run_follow_it(fleet_run, lock):
    def in_a_with():
        with lock:
            sleep(60)

    def by_hand(pause=sleep):
        lock.acquire()
        pause(60)
        lock.release()

    assert [longest(fleet_run(job, jobs=3, every="1s")) for job in (in_a_with, by_hand)] == [178, 178]


def a_held_lock():
    (lock := threading.Lock()).acquire()
    return lock


def receive_from_a_pair(timeout):
    near, far = socket.socketpair()
    with near, far, suppress(TimeoutError):
        near.settimeout(timeout)
        near.recv(1)


def get_nothing(items, timeout):
    with pytest.raises(queue.Empty):
        items.get(timeout=timeout)


def a_sleeping_thread():
    (thread := threading.Thread(target=sleep, args=[200])).start()
    return thread


WAITS = {
    "lock": lambda timeout: a_held_lock().acquire(timeout=timeout),
    "event": lambda timeout: threading.Event().wait(timeout),
    "queue": lambda timeout: get_nothing(queue.Queue(), timeout),
    "simple queue": lambda timeout: get_nothing(queue.SimpleQueue(), timeout),
    "future": lambda timeout: wait([Future()], timeout),
    "join": lambda timeout: a_sleeping_thread().join(timeout),
    "select": lambda timeout: select.select([], [], [], timeout),
    "poll": lambda timeout: select.poll().poll(1000 * timeout),
    "socket pair": receive_from_a_pair,
    "loop": lambda timeout: asyncio.run(asyncio.sleep(timeout)),
}


@pytest.mark.parametrize("wait_for", WAITS.values(), ids=WAITS)
def test_a_wait_takes_its_timeout(fleet_run, wait_for):
    assert longest(fleet_run(partial(wait_for, 90), jobs=2)) == 90


def test_select_wakes_when_another_thread_writes(fleet_run):
    def job():
        reader, writer = os.pipe()
        threading.Timer(20, os.write, [writer, b"x"]).start()
        assert select.select([reader], [], [], 90)[0] == [reader]
        os.close(reader), os.close(writer)

    assert longest(fleet_run(job, jobs=2)) == 20


def test_a_loop_from_before_the_run_keeps_its_timers(fleet_run):
    with closing(asyncio.new_event_loop()) as loop:
        assert longest(fleet_run(lambda: loop.run_until_complete(asyncio.sleep(20)), jobs=2)) == 20


def test_a_worker_thread_can_wait_for_the_loop(fleet_run):
    assert longest(fleet_run(lambda: anyio.to_thread.run_sync(anyio.from_thread.run, anyio.sleep, 20), jobs=3)) == 20


def test_the_default_pool_is_the_same_on_every_machine(fleet_run):
    assert longest(fleet_run(lambda: asyncio.to_thread(sleep, 60), jobs=33, every=1)) == 60 + 60 - 32


def serve(take):
    while (answer := take()) is not None:
        answer.set_result(post())


def a_worker_on(items):
    (thread := threading.Thread(target=serve, args=[items.get], daemon=True)).start()

    def job():
        items.put(answer := Future())
        return answer.result(timeout=100)

    return job, lambda: (items.put(None), thread.join())


def a_worker_on_a_simple_queue():
    items = queue.SimpleQueue()

    def work():
        while (answer := items.get()) is not None:
            answer.set_result(post())

    (thread := threading.Thread(target=work, daemon=True)).start()
    return lambda: (items.put(answer := Future()), answer.result(timeout=100)), lambda: (items.put(None), thread.join())


def a_used_pool():
    (pool := ThreadPoolExecutor(2)).submit(int).result()
    return lambda: pool.submit(post).result(timeout=100), pool.shutdown


def a_loop_in_a_thread():
    loop = asyncio.new_event_loop()
    (thread := threading.Thread(target=loop.run_forever, daemon=True)).start()

    def stop():
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()

    return lambda: asyncio.run_coroutine_threadsafe(asyncio.to_thread(post), loop).result(timeout=100), stop


HELPERS = {
    "queue": lambda: a_worker_on(queue.Queue()),
    "simple queue": a_worker_on_a_simple_queue,
    "pool": a_used_pool,
    "loop": a_loop_in_a_thread,
}


@pytest.mark.parametrize("made", ["before the run", "by the first job"])
@pytest.mark.parametrize("make", HELPERS.values(), ids=HELPERS)
def test_a_thread_that_serves_the_jobs_is_simulated_in_each_run_and_then_stops(fleet_backend, fleet_run, make, made):
    backend, helper = fleet_backend(takes="20s"), []
    if made == "before the run":
        helper += make()
        time.sleep(0.1)

    def job():
        helper[:] = helper or make()
        helper[0]()

    first, second = (fleet_run(job, jobs=3) for _ in range(2))
    assert (longest(first), longest(second), backend.requests, first.digest) == (20, 20, 6, second.digest)
    helper[1]()


def test_a_daemon_thread_that_a_job_leaves_behind_is_simulated_and_reported(fleet_backend, fleet_run):
    backend = fleet_backend(takes="20s")
    with pytest.warns(FleetWarning, match="2 jobs went on working"):
        fleet_run(lambda: threading.Thread(target=post, daemon=True).start(), jobs=2)
    assert backend.requests == 2


def test_one_that_asks_for_ever_reaches_neither_the_network_nor_the_next_run(fleet_backend, fleet_run):
    def ask_for_ever():
        while True:
            with suppress(Exception):
                post()
            sleep(0.01)

    fleet_backend(takes="20s")
    with pytest.warns(FleetWarning):
        fleet_run(lambda: threading.Thread(target=ask_for_ever).start(), jobs=1)
    time.sleep(0.1)
    assert fleet_run(lambda: sleep(60), jobs=1).metrics["requests"] == 0


def test_one_that_wakes_by_itself_between_runs_is_refused_the_network(fleet_backend, fleet_run):
    errors, is_time = [], []

    def later():
        while not is_time:
            sleep(0.05)
        with pytest.raises(OSError) as raised:
            post()
        errors.append(raised.value)

    fleet_run((thread := threading.Thread(target=later)).start, jobs=1)
    is_time.append(True)
    thread.join(10)
    assert "left over from a simulated run" in str(errors[0])


def test_a_pool_inside_to_thread_under_tenacity(fleet_backend, fleet_run):
    @tenacity.retry(stop=tenacity.stop_after_attempt(4), wait=tenacity.wait_fixed(7))
    def ask_twice():
        with ThreadPoolExecutor() as pool:
            return list(pool.map(lambda _: post(), range(2)))

    backend = fleet_backend(takes="5s", faults=[{"kind": "model_outage", "lasts": "20s"}])
    assert (longest(fleet_run(lambda: asyncio.to_thread(ask_twice), jobs=1)), backend.requests) == (3 * 7 + 5, 8)


def test_a_plain_job_that_waits_for_ever_is_given_up_and_frees_its_pool(fleet_backend, fleet_run):
    pool = ThreadPoolExecutor(1)
    fleet_backend(faults=[{"kind": "call_hung", "lasts": "1s"}])
    with pytest.warns(FleetWarning, match="1 job never ended"):
        result = fleet_run(lambda: pool.submit(post).result(), jobs=2, every="2h", give_up_after="1h")
    assert result.metrics["failed_share"] == 0.5
    assert pool.submit(threading.get_ident).result(10) != threading.get_ident()


def test_an_outsider_keeps_real_time(fleet_run):
    spans, is_done = [], threading.Event()

    def measure():
        while not is_done.is_set():
            began = time.monotonic()
            time.sleep(0.01)
            spans.append(time.monotonic() - began)

    (thread := threading.Thread(target=measure)).start()
    try:
        with pytest.warns(FleetWarning, match="keeps real time"):
            fleet_run(lambda: (sleep(3600), sum(range(2_000_000))), jobs=5)
    finally:
        is_done.set()
        thread.join()
    assert 0.01 <= min(spans) <= max(spans) < 3600


def test_some_seed_finds_a_race_across_a_wait_and_finds_it_again(fleet_run):
    def balance_on(seed):
        account = {"balance": 0}

        def set_to(amount):
            sleep(1)
            account["balance"] = amount

        def job():
            with ThreadPoolExecutor(2) as pool:
                list(pool.map(set_to, [1, 2]))

        fleet_run(job, jobs=1, seed=seed)
        return account["balance"]

    balances = [balance_on(seed) for seed in range(20)]
    assert 4 <= balances.count(1) <= 16
    assert balances == [balance_on(seed) for seed in range(20)]


def a_tangle():
    """Its requests depend on the order of sets of futures, threads and tasks, and on who gets a lock."""
    lock, order = threading.Lock(), []

    def ask(number):
        with lock:
            order.append(number)
        return post(f"{number} after {order}", timeout=25)

    async def gather():
        for each in asyncio.as_completed([asyncio.to_thread(ask, number) for number in range(3)]):
            await each

    with ThreadPoolExecutor(3) as pool:
        futures = {pool.submit(sleep, number): number for number in range(5)}
        wait(futures)
        for future in as_completed(futures):
            sleep(futures[future])
            pool.submit(ask, futures[future])
    for thread in {threading.Timer(number, ask, [number]) for number in range(3)}:
        thread.start()
        thread.join()
    asyncio.run(gather())


DIGESTS = """
import sys
from pytest_calibrate.fleet.backend import Backend
from pytest_calibrate.fleet.run import run_jobs
from tests.fleet.test_threads import a_tangle

sys.setswitchinterval(float(sys.argv[1]))
backend = Backend(takes={"dist": "lognormal", "median": "5s", "sigma": 0.3})
for seed in (1, 1, 1, 1, 1, 2):
    print(run_jobs(a_tangle, [backend], jobs=6, every="3s", seed=seed).digest)
"""


def test_one_seed_gives_one_digest_in_twenty_runs(pytestconfig):
    def digests(hash_seed, switch_interval):
        environment = {**os.environ, "PYTHONHASHSEED": hash_seed}
        command = [sys.executable, "-c", DIGESTS, switch_interval]
        return subprocess.check_output(command, env=environment, cwd=pytestconfig.rootpath, text=True).split()

    runs = [digests(*each) for each in (("1", "5e-3"), ("2", "1e-6"), ("3", "1e-4"), ("4", "1"))]
    assert len({digest for each in runs for digest in each[:5]}) == 1
    assert runs[0][5] != runs[0][0]
