"""What cannot be simulated ends the run, names the user's line, and sends nothing."""

import asyncio
import ctypes
import http.client
import inspect
import os
import select
import signal
import socket
import sqlite3
import subprocess
import threading
import time
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import closing, suppress
from types import SimpleNamespace

import httpx
import pytest
import redis
import redis.asyncio
import uvloop
import websockets.sync.client
from pytest_calibrate.fleet import FleetWarning, SimulationError

from tests.fleet.clients import post

CHAT = {"model": "m", "messages": [], "stream": True}


@pytest.fixture
def listener():
    """A real server, which must never hear from a run."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        yield server
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.fixture
def around(listener, tmp_path):
    reader, writer = os.pipe()
    with closing(sqlite3.connect(tmp_path / "a.db")) as database:
        yield SimpleNamespace(port=listener.getsockname()[1], pipe=reader, folder=tmp_path, database=database)
    os.close(writer)
    os.close(reader)


async def spin():
    while True:
        await asyncio.sleep(0)


def watch_the_clock(end):
    while time.monotonic() < end:
        pass


def hold_a_transaction(folder):
    with closing(sqlite3.connect(folder / "b.db", timeout=8)) as database:
        database.execute("begin immediate")
        time.sleep(60)


def close_under_a_reader():
    with httpx.Client(timeout=None) as client:
        threading.Timer(10, client.close).start()
        client.post("https://model.invalid/chat/completions", json=CHAT)


def close_a_buffered_response():
    connection = http.client.HTTPSConnection("model.invalid")
    connection.request("POST", "/chat/completions", b'{"stream": true}')
    response = connection.getresponse()
    threading.Thread(target=response.read).start()
    time.sleep(10)
    response.close()


ESCAPES = {
    "unknown path": (lambda it: post(url=f"http://127.0.0.1:{it.port}/search"), "POST 127.0.0.1/search.*other="),
    "async unknown path": (lambda _: httpx.AsyncClient().get("https://tool.invalid/a"), "GET tool.invalid/a"),
    "redis": (lambda it: redis.Redis(port=it.port).ping(), "not HTTP"),
    "async redis": (lambda it: redis.asyncio.Redis(port=it.port).ping(), "not HTTP"),
    "server speaks first": (lambda it: socket.create_connection(("127.0.0.1", it.port)).recv(1), "speak first"),
    "datagram": (lambda it: socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", ("127.0.0.1", it.port)), "datagram"),
    "server": (lambda _: socket.create_server(("127.0.0.1", 0)), "starts a server"),
    "process": (lambda _: subprocess.run(["true"]), "starts a process"),
    "async process": (lambda _: asyncio.create_subprocess_exec("true"), "starts a process"),
    "shell": (lambda _: os.system("true"), "starts a process"),
    "pool of processes": (lambda _: ProcessPoolExecutor(1).submit(int), "starts a process"),
    "alarm": (lambda _: signal.alarm(5), "alarm"),
    "uvloop": (lambda _: uvloop.new_event_loop().run_forever(), "uses uvloop"),
    "select on an old pipe": (lambda it: select.select([it.pipe], [], [], 5), "opened before the run"),
    "read of an old pipe": (lambda it: os.read(it.pipe, 1), "waits on real time"),
    "the same in the loop": (lambda it: asyncio.wait_for(read(it.pipe), 5), "waits on real time"),
    "compiled sleep": (lambda _: ctypes.CDLL(None).sleep(5), "waits on real time"),
    "contention in SQLite": (lambda it: hold_a_transaction(it.folder), "locked SQLite"),
    "close under a reader": (lambda _: close_under_a_reader(), "another thread waits"),
    "close of a buffered response": (lambda _: close_a_buffered_response(), "another thread is reading"),
    "spin": (lambda _: spin(), "spins"),
    "busy wait": (lambda _: watch_the_clock(time.monotonic() + 1), "watches the clock"),
}


async def read(pipe):
    os.read(pipe, 1)


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize(("escape", "message"), ESCAPES.values(), ids=ESCAPES)
def test_an_escape_ends_the_run_though_the_job_swallows_it(
    fleet_backend, fleet_run, around, nothing_leaves, escape, message
):
    async def swallowing(awaitable):
        with suppress(BaseException):
            await awaitable

    def job():
        with suppress(BaseException):
            started = escape(around)
            return swallowing(started) if inspect.isawaitable(started) else None

    fleet_backend(faults=[{"kind": "stream_stalls"}])
    with pytest.raises(SimulationError, match=message) as error:
        fleet_run(job, jobs=2, every="1s")
    assert f'File "{__file__}"' in str(error.value)
    assert fleet_run(lambda: time.sleep(5), jobs=1).metrics["time_max_s"] == 5


def test_the_error_shows_the_line_that_escaped(fleet_run):
    def job():
        subprocess.run(["make", "all"])

    with pytest.raises(SimulationError, match=r'subprocess\.run\(\["make", "all"\]\)'):
        fleet_run(job)


def test_a_connection_is_not_made_without_a_backend_either(fleet_run, listener, nothing_leaves):
    with pytest.raises(SimulationError, match="no backend answers that host"):
        fleet_run(lambda: post(url=f"http://127.0.0.1:{listener.getsockname()[1]}/chat/completions"))


def test_a_backend_answers_in_place_of_a_real_server(fleet_backend, fleet_run, listener, nothing_leaves):
    backend = fleet_backend()
    fleet_run(lambda: post(url=f"http://127.0.0.1:{listener.getsockname()[1]}/chat/completions"), jobs=2)
    assert backend.requests == 2


def test_the_audit_hook_hears_a_real_connection(listener, nothing_leaves):
    socket.create_connection(listener.getsockname()).close()
    listener.accept()[0].close()
    assert [event for event, _ in nothing_leaves] == ["socket.getaddrinfo", "socket.connect"]
    nothing_leaves.clear()


def test_a_connection_from_before_the_run_carries_nothing(fleet_backend, fleet_run, listener):
    with closing(http.client.HTTPConnection(*listener.getsockname())) as connection:
        connection.connect()
        with listener.accept()[0] as server:
            fleet_backend()
            with pytest.raises(SimulationError, match="opened before the run"):
                fleet_run(lambda: connection.request("POST", "/chat/completions", b"{}"))
            assert select.select([server], [], [], 0)[0] == []


def test_a_thread_that_looks_for_work_between_sleeps_ends_the_run(fleet_backend, fleet_run, listener, nothing_leaves):
    items, url = [], f"http://127.0.0.1:{listener.getsockname()[1]}/chat/completions"

    def work():
        while not items:
            time.sleep(0.3)
        with suppress(BaseException):
            post(url=url)

    (thread := threading.Thread(target=work, daemon=True)).start()
    fleet_backend()
    with pytest.raises(SimulationError, match=r"(?s)started before the run.*post\(url=url\)"):
        fleet_run(lambda: (items.append(answer := Future()), answer.result(timeout=60)), jobs=1)
    thread.join()


@pytest.fixture
def refilled():
    """A bucket of tokens."""

    def refill():
        while not stop.is_set():
            tokens.release()
            stop.wait(5)

    tokens, stop = threading.Semaphore(0), threading.Event()
    (thread := threading.Thread(target=refill)).start()
    time.sleep(0.1)
    yield tokens
    stop.set()
    thread.join()


@pytest.mark.parametrize("waits", [True, False])
def test_a_job_that_needs_a_thread_on_real_time_ends_the_run(fleet_run, refilled, monkeypatch, waits):
    def job():
        if not refilled.acquire(blocking=waits):
            raise RuntimeError("no token")

    monkeypatch.setattr("pytest_calibrate.simulated.outsiders.PATIENCE_S", 0.1)
    with pytest.raises(SimulationError, match=r"(?s)keeps real time.*stop.wait\(5\)"):
        fleet_run(job, jobs=10)


def test_any_other_thread_on_real_time_is_named(fleet_backend, fleet_run, refilled):
    fleet_backend(takes="20s")
    with pytest.warns(FleetWarning, match=r"test_escapes.py:\d+: this thread"):
        assert fleet_run(lambda: post(timeout=10), jobs=2).metrics["failed_share"] == 1


def test_an_audit_names_it_too(fleet_audit, refilled):
    with pytest.warns(FleetWarning, match="keeps real time"), pytest.raises(pytest.fail.Exception):
        fleet_audit(lambda: post(timeout=10))


def test_a_websocket_ends_the_run_even_where_any_path_is_answered(fleet_backend, fleet_run):
    fleet_backend(other=lambda request: {})
    with pytest.raises(SimulationError, match="WebSocket"):
        fleet_run(lambda: websockets.sync.client.connect("wss://model.invalid/realtime"))


def test_a_database_of_the_tests_own_thread_is_no_failed_job(fleet_run, around):
    with pytest.raises(SimulationError, match="SQLite connection of another thread"):
        fleet_run(lambda: around.database.execute("select 1"))


@pytest.mark.parametrize("is_async", [False, True])
def test_work_that_never_waits_is_an_error(fleet_run, monkeypatch, is_async):
    def job():
        while True:
            pass

    async def async_job():
        job()

    monkeypatch.setattr("pytest_calibrate.simulated.real_waits.BUSY_LIMIT_S", 0.3)
    with pytest.raises(SimulationError, match="without a wait"):
        fleet_run(async_job if is_async else job)


def test_a_reply_cannot_wait(fleet_backend, fleet_run):
    fleet_backend(replies=lambda request: time.sleep(5))
    with pytest.raises(SimulationError, match="say how long they take"):
        fleet_run(post)
