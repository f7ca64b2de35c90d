"""What `fleet_backend` and `fleet_run` add to the cost of a real SDK's calls."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from typing import Any

import anthropic
import httpx2
import openai
from pytest_calibrate.fleet.backend import Backend
from pytest_calibrate.fleet.loop import Loop
from pytest_calibrate.fleet.run import run_jobs
from pytest_calibrate.model import wire_for
from pytest_calibrate.model.exchange import Reply

from benchmarks.common import publish, table

JOBS, ROUNDS = 3000, 3
MESSAGES: Any = [{"role": "user", "content": "hello"}]
Ask = Callable[[], Awaitable[Any]]


def asker(path: str, streamed: bool, transport: Any) -> Ask:
    options: Any = {"api_key": "x", "timeout": 600, "http_client": httpx2.AsyncClient(transport=transport)}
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


def bare_transport(path: str, streamed: bool) -> httpx2.MockTransport:
    """It gives the same answer at once, from bytes that are made beforehand."""
    wire = wire_for(path)
    request, reply = wire.read({"model": "m"}), Reply("ok")
    whole = json.dumps(wire.whole(request, reply, "1")).encode()
    opening, rest = wire.opening(request, "1"), b"".join(wire.events(request, reply, "1"))

    async def chunks() -> AsyncIterator[bytes]:
        yield opening
        yield rest

    headers = {"content-type": "text/event-stream" if streamed else "application/json"}
    return httpx2.MockTransport(
        lambda _: httpx2.Response(200, headers=headers, content=chunks() if streamed else whole)
    )


def bare_day(ask: Ask) -> None:
    async def day() -> None:
        for _ in range(JOBS):
            await ask()

    with asyncio.Runner(loop_factory=Loop) as runner:
        runner.run(day())


def simulated_day(ask: Ask) -> None:
    assert run_jobs(ask, jobs=JOBS, every="30s").metrics["requests"] == JOBS


def seconds(day: Callable[[Ask], None], ask: Ask) -> float:
    start = time.process_time()
    day(ask)
    return time.process_time() - start


def row(path: str, streamed: bool) -> list[str]:
    bare = asker(path, streamed, bare_transport(path, streamed))
    ours = asker(path, streamed, Backend(takes={"dist": "lognormal", "median": "20s", "sigma": 0.5}).transport)
    pairs = [(seconds(bare_day, bare), seconds(simulated_day, ours)) for _ in range(ROUNDS)]
    bare_s, ours_s = map(min, zip(*pairs, strict=True))
    return [f"`{path}`", "yes" if streamed else "no", f"{bare_s:.1f} s", f"{ours_s:.1f} s", f"{ours_s / bare_s:.2f}"]


def main() -> None:
    rows = [
        row(path, streamed) for path in ("/chat/completions", "/responses", "/messages") for streamed in (False, True)
    ]
    publish(
        "real-code",
        "Real SDKs on simulated time",
        f"The CPU time of {JOBS:,} synthetic jobs of one call each, 30 s apart, which is a simulated day. The clients "
        f"are openai {openai.__version__} and anthropic {anthropic.__version__}. The baseline makes the same calls one "
        "after another on the same event loop, against a transport that returns a ready answer at once, in the same "
        f"chunks. Each is the best of {ROUNDS}, taken in turn. The target is a ratio of at most 1.5.",
        table(("Protocol", "Streamed", "Bare transport", "`fleet_run`", "Ratio"), rows),
    )


if __name__ == "__main__":
    main()
