"""The transport of a simulated backend, for a client of httpx or of httpx2. It opens no socket."""

import asyncio
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from types import ModuleType
from typing import Any, NoReturn, Self

from pytest_calibrate.fleet.attempt import Attempt, Silence
from pytest_calibrate.fleet.escapes import Escaped, escape
from pytest_calibrate.fleet.job import JOB, Job
from pytest_calibrate.fleet.service import Service
from pytest_calibrate.model import wire_for


class Transport:
    def __init__(self, service_for: Callable[[Job], Service]) -> None:
        self._service_for = service_for

    async def handle_async_request(self, request: Any) -> Any:
        library = sys.modules[type(request).__module__.partition(".")[0]]
        if (job := JOB.get()) is None:
            escape("calls a simulated backend from outside the jobs of `fleet_run`")
        if request.url.path.endswith("/count_tokens"):
            return library.Response(200, json={"input_tokens": 10})
        if (wire := wire_for(request.url.path)) is None or request.method != "POST":
            escape(f"asks for {request.url.path}, and the backend serves chat completions, responses and messages")
        content = await request.aread()
        await _admit(job)
        patience_s = request.extensions.get("timeout", {}).get("read")
        attempt = Attempt(self._service_for(job), job, wire, content, patience_s)
        try:
            answer = await attempt.answer()
        except Silence:
            raise library.ReadTimeout("timed out", request=request) from None
        if answer.body is not None:
            return library.Response(answer.status, headers=answer.headers, content=answer.body)
        return library.Response(answer.status, headers=answer.headers, stream=_stream_of(library)(attempt))

    def handle_request(self, request: Any) -> NoReturn:
        escape("uses a synchronous client, which would block the simulation; use the async one, such as AsyncOpenAI")

    async def aclose(self) -> None:
        """Many clients can share it, so it stays open."""

    def close(self) -> None:
        pass

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass


async def _admit(job: Job) -> None:
    if job.requests - job.served_at >= job.run.most_requests:
        job.give_up(f"after {job.requests:,} requests (most_requests)")
        with suppress(asyncio.CancelledError):  # The job may well swallow that.
            await job.run.loop.create_future()
        raise Escaped
    job.requests += 1
    task = asyncio.current_task()
    if job.ended is not None:
        job.goes_on(f"request {job.requests} is sent after the job has ended")
    elif task and task.cancelling():
        job.goes_on(f"request {job.requests} is sent by a task that was cancelled")


@cache
def _stream_of(library: ModuleType) -> Any:
    """Each library takes only a subclass of its own."""

    class Stream(library.AsyncByteStream):  # type: ignore[name-defined,misc]
        def __init__(self, attempt: Attempt) -> None:
            self._attempt = attempt

        def __aiter__(self) -> Self:
            return self

        async def __anext__(self) -> bytes:
            try:
                return await self._attempt.next_chunk()
            except Silence:
                raise library.ReadTimeout("timed out") from None

        async def aclose(self) -> None:
            self._attempt.close()

    return Stream
