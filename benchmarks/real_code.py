"""What it costs to run real code on simulated time."""

import asyncio
import json
import socket
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import anthropic
import httpcore2
import httpx2
import openai
from pytest_calibrate.fleet.audit import audit
from pytest_calibrate.fleet.backend import Backend
from pytest_calibrate.fleet.run import run_jobs
from pytest_calibrate.model import wire_for
from pytest_calibrate.model.exchange import Reply

from benchmarks.common import cost_of, publish, table

JOBS, ROUNDS = 3000, 3
MESSAGES: Any = [{"role": "user", "content": "hello"}]
TAKES = {"dist": "lognormal", "median": "20s", "sigma": 0.5}
CHAT, URL = "/chat/completions", "https://model.invalid"
Ask = Callable[[], Any]


def asker(path: str, streamed: bool, transport: Any) -> Ask:
    options: Any = {"api_key": "x", "timeout": 600, "base_url": URL}
    if transport:
        options["http_client"] = httpx2.AsyncClient(transport=transport)
    if path == "/messages":
        create = partial(anthropic.AsyncAnthropic(**options).messages.create, messages=MESSAGES, max_tokens=9)
    elif path == "/responses":
        create = partial(openai.AsyncOpenAI(**options).responses.create, input="hello")
    else:
        create = partial(openai.AsyncOpenAI(**options).chat.completions.create, messages=MESSAGES)

    async def ask() -> None:
        answer = await create(model="m", stream=streamed)
        if streamed:
            async for _ in answer:
                pass

    return ask


def blocking_asker(transport: Any = None, **options: Any) -> Ask:
    http_client = httpx2.Client(transport=transport) if transport else None
    client = openai.OpenAI(**{"api_key": "x", "base_url": URL, "http_client": http_client, **options})
    return partial(client.chat.completions.create, model="m", messages=MESSAGES)


def bare_transport(path: str, streamed: bool) -> httpx2.MockTransport:
    """It gives the same answer at once, from bytes that are made beforehand."""
    wire = wire_for(path)
    request, reply = wire.read({"model": "m"}, path), Reply("ok")
    whole = json.dumps(wire.whole(request, reply, "1")).encode()
    opening, rest = wire.opening(request, "1"), b"".join(wire.events(request, reply, "1"))

    async def chunks() -> AsyncIterator[bytes]:
        yield opening
        yield rest

    headers = {"content-type": "text/event-stream" if streamed else "application/json"}
    return httpx2.MockTransport(
        lambda _: httpx2.Response(200, headers=headers, content=chunks() if streamed else whole)
    )


class ReadyStream(httpcore2.MockStream):
    def __init__(self, answer: bytes) -> None:
        super().__init__([])
        self._answer = answer

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        return self._answer


def one_by_one(ask: Ask) -> None:
    async def day() -> None:
        for _ in range(JOBS):
            await ask()

    if isinstance(ask, partial):
        for _ in range(JOBS):
            ask()
    else:
        asyncio.run(day())


def simulated(ask: Ask, backend: Backend, every: str = "30s", jobs: int = JOBS) -> None:
    metrics = run_jobs(ask, [backend], jobs=jobs, every=every).metrics
    assert (metrics["requests"], metrics["failed_share"]) == (jobs, 0)


def best_seconds(*works: Callable[[], object]) -> list[float]:
    def seconds(work: Callable[[], object]) -> float:
        start = time.process_time()
        work()
        return time.process_time() - start

    rounds = [[seconds(work) for work in works] for _ in range(ROUNDS)]
    return [min(each) for each in zip(*rounds, strict=True)]


def compared(bare: Ask, ours: Callable[[], object]) -> list[str]:
    bare_s, ours_s = best_seconds(partial(one_by_one, bare), ours)
    return [f"{bare_s:.1f} s", f"{ours_s:.1f} s", f"{ours_s / bare_s:.2f}"]


def through_the_transport(path: str, streamed: bool) -> list[str]:
    backend = Backend(takes=TAKES)
    ours = partial(simulated, asker(path, streamed, backend.transport), backend)
    costs = compared(asker(path, streamed, bare_transport(path, streamed)), ours)
    return [f"`{path}`", "yes" if streamed else "no", *costs]


def through_a_connection(is_async: bool, is_kept: bool) -> list[str]:
    """The client closes a connection that has been idle for 5 s."""
    make = partial(asker, CHAT, False) if is_async else blocking_asker
    backend, every = (Backend(takes="1s"), "2s") if is_kept else (Backend(takes=TAKES), "30s")
    costs = compared(make(bare_transport(CHAT, False)), partial(simulated, make(None), backend, every))
    return ["AsyncOpenAI" if is_async else "OpenAI", "kept" if is_kept else "mostly new", *costs]


def cost_of_the_clients_own_http() -> str:
    """Its pool and its HTTP run on a socket that is only a Python object, and answers at once."""
    body = bare_transport(CHAT, False).handler(None).content
    answer = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%b" % (len(body), body)
    transport = httpx2.HTTPTransport()
    transport._pool._network_backend = httpcore2.MockBackend([])
    transport._pool._network_backend.connect_tcp = lambda *_, **__: ReadyStream(answer)
    ratio = compared(blocking_asker(bare_transport(CHAT, False)), partial(one_by_one, blocking_asker(transport)))[-1]
    return f"With no simulation at all, those alone give `OpenAI` a ratio of {ratio} on a kept connection."


def cost_of_an_audit() -> str:
    ask = blocking_asker()
    bare_s, audit_s = best_seconds(
        partial(one_by_one, blocking_asker(bare_transport(CHAT, False))), partial(audit, ask)
    )
    return (
        f"`fleet_audit` of one OpenAI call takes {audit_s:.2f} s, which is the cost of {audit_s / bare_s * JOBS:,.0f} "
        "calls on the bare transport. The target is under 2,000."
    )


def memory() -> str:
    few, many = (cost_of([sys.executable, "-m", __spec__.name, str(jobs)], repeats=1) for jobs in (1000, 10_000))
    return (
        f"The peak memory of the process is {few.megabytes:.0f} MB for 1,000 blocking jobs, and {many.megabytes:.0f} "
        f"MB for 10,000: {many.megabytes / few.megabytes:.2f} times as much. The target is at most 2."
    )


@contextmanager
def llmock() -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [Path(sys.executable).with_name("llmock"), "serve", "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(
        [*command, "--latency-ms", "600000"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as server:
        try:
            for _ in range(100):
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def beside_llmock() -> str:
    began = time.perf_counter()
    result = run_jobs(blocking_asker(timeout=30), [Backend(hangs=1)], jobs=1)
    ours_s = time.perf_counter() - began
    with llmock() as url:
        began = time.perf_counter()
        with suppress(openai.APITimeoutError):
            blocking_asker(timeout=30, base_url=url)()
        theirs_s = time.perf_counter() - began
    return (
        f"The OpenAI client with `timeout=30` meets a hang. Against LLMock {version('llmock')}, which delays its "
        f"answer on real time, it gives up after {theirs_s:.1f} s. Here it gives up after "
        f"{result.metrics['time_max_s']:.1f} simulated seconds, which take {ours_s:.3f} s."
    )


def main() -> None:
    connections = [through_a_connection(is_async, is_kept) for is_async in (False, True) for is_kept in (True, False)]
    paths = (CHAT, "/responses", "/messages")
    transports = [through_the_transport(path, streamed) for path in paths for streamed in (False, True)]
    publish(
        "real-code",
        "The cost of simulated time",
        f"The CPU time of {JOBS:,} synthetic jobs of one call each. The clients are openai {openai.__version__} and "
        f"anthropic {anthropic.__version__}. The baseline makes the same calls one after another, against a bare "
        f"transport that returns a ready answer at once. Each is the best of {ROUNDS}, taken in turn.",
        "## With nothing injected",
        "The client also runs its own pool and its own HTTP, which the baseline skips. "
        f"{cost_of_the_clients_own_http()} Jobs 2 s apart keep one "
        "connection. Jobs 30 s apart mostly need a new one. The target is a ratio of at most 2.",
        table(("Client", "Connection", "Bare transport", "`fleet_run`", "Ratio"), connections),
        "## Through `backend.transport`",
        "The clients are async, and jobs are 30 s apart. The target is a ratio of at most 1.5.",
        table(("Protocol", "Streamed", "Bare transport", "`fleet_run`", "Ratio"), transports),
        "## An audit, memory, and a peer",
        cost_of_an_audit(),
        memory(),
        beside_llmock(),
    )


if __name__ == "__main__":
    if sys.argv[1:]:
        simulated(blocking_asker(), Backend(takes=TAKES), jobs=int(sys.argv[1]))
    else:
        main()
