"""One request to a simulated backend, from its arrival to the last byte of its answer."""

import asyncio
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, count
from math import ceil, inf

from calibrate.model.durations import spoken
from pytest_calibrate.fleet.job import Job
from pytest_calibrate.fleet.service import Service
from pytest_calibrate.fleet.workload import BackendFault
from pytest_calibrate.model.exchange import Request, Wire

MOST_PIECES = 2000
_JSON, _EVENTS = {"content-type": "application/json"}, {"content-type": "text/event-stream"}
_HANGS = {"call_hung": "hangs", "stream_stalls": "stalls", "keep_alives": "hangs, and sends keep-alives"}


class Silence(Exception):
    """The client's read timeout has run out."""


@dataclass
class Answer:
    status: int
    headers: dict[str, str]
    body: bytes | None  # None for a stream.


class Attempt:
    """`patience_s` is the client's read timeout, which limits each silence. A wait for a worker is silence too."""

    def __init__(self, service: Service, job: Job, wire: Wire, content: bytes, patience_s: float | None) -> None:
        self._service, self._job, self._wire, self._loop = service, job, wire, job.run.loop
        self._request: Request = wire.read(json.loads(content))
        self._call = service.call_for(job, content)
        self._patience_s = inf if patience_s is None else patience_s
        self._number, self._id = job.requests, str(next(service.ids))
        self._has_a_worker = self._is_over = False
        self._hung_at: float | None = None
        self._finish: asyncio.TimerHandle | None = None
        self._chunks: Iterator[tuple[float, bytes]] = iter(())  # Of a stream, each with its time.
        self._next: tuple[float, bytes] | None = None
        self._done = ""
        job.duplicated |= self._call.running > 0
        self._call.running += 1

    async def answer(self) -> Answer:
        try:
            return await self._answer(self._loop.elapsed)
        except BaseException as error:
            self._end_by(error)
            raise

    async def next_chunk(self) -> bytes:
        if self._next is None:
            raise StopAsyncIteration
        at, chunk = self._next
        try:
            await self._wait(at, self._loop.elapsed)
        except BaseException as error:
            self._end_by(error)
            raise
        self._next = next(self._chunks, None)
        if self._next is None:  # A client need not ask for more once it has the last event.
            self._service.answered(self._job, self._call)
            self._end(self._done)
        return chunk

    def close(self) -> None:
        self._end("is closed by the client")

    async def _answer(self, arrived: float) -> Answer:
        await self._get_a_worker()
        now = self._loop.elapsed
        trouble = self._service.trouble(now)
        self._job.healthy &= trouble is None
        if trouble and trouble.kind not in _HANGS:
            return self._refusal(trouble)
        factor, work = self._service.slowed_by(now), self._call.work
        takes, silence = factor * work.takes, factor * (work.silence or work.takes)
        if trouble:
            self._hung_at = now
            self._note(_HANGS[trouble.kind])
            if trouble.kind == "keep_alives" or (trouble.kind == "stream_stalls" and self._request.streamed):
                return self._stream(self._endless(trouble, now, silence))
            await self._wait(inf, arrived)

        self._note(f"needs {spoken(takes)}" + (f", slowed {factor:g} times" if factor != 1 else ""))
        pieces = min(ceil(takes / silence), MOST_PIECES) if self._request.streamed and silence else 1
        reply = self._service.reply(self._job, self._call, self._request, pieces)
        done = (
            f"is answered with a call of {', '.join(use.name for use in reply.calls)}" if reply.calls else "is answered"
        )
        if not self._request.streamed:
            await self._wait(now + takes, arrived)
            self._service.answered(self._job, self._call)
            self._end(done)
            return Answer(200, _JSON, json.dumps(self._wire.whole(self._request, reply, self._id)).encode())
        events = self._wire.events(self._request, reply, self._id, pieces)
        gap = (takes - silence) / max(len(events) - 1, 1)
        events = events if gap else [b"".join(events)]
        self._finish = self._loop.call_later(takes + 1e-3, self._end, done)  # Even if nobody reads it.
        timed = ((now + silence + number * gap, event) for number, event in enumerate(events))
        return self._stream(chain([(now, self._wire.opening(self._request, self._id))], timed), done)

    async def _get_a_worker(self) -> None:
        if (workers := self._service.workers) is None:
            return
        if workers.locked():
            self._note("waits for a worker")
        self._job.awaited[self._number] = None
        try:
            async with asyncio.timeout(None if self._patience_s == inf else self._patience_s):
                self._has_a_worker = await workers.acquire()
        except TimeoutError:
            raise Silence from None
        finally:
            del self._job.awaited[self._number]

    def _refusal(self, fault: BackendFault) -> Answer:
        status, pause_s = fault.answers_with, fault.retry_after
        self._end(f"gets a {status}" + ("" if pause_s is None else f", with Retry-After {pause_s:g}"))
        headers = _JSON if pause_s is None else _JSON | {"retry-after": f"{pause_s:g}"}
        return Answer(status, headers, json.dumps(self._wire.error(status, f"simulated {fault.kind}")).encode())

    def _endless(self, fault: BackendFault, now: float, silence: float) -> Iterable[tuple[float, bytes]]:
        request, wire = self._request, self._wire
        opening = [(now, wire.opening(request, self._id))] if request.streamed else []
        if fault.kind == "keep_alives":
            return chain(opening, ((now + n * fault.every, wire.keep_alive if opening else b" ") for n in count(1)))
        events = wire.events(request, self._service.reply(self._job, self._call, request, 2), self._id, 2)
        return [*opening, (now + silence, b"".join(events[: len(events) // 2])), (inf, b"")]

    def _stream(self, chunks: Iterable[tuple[float, bytes]], done: str = "") -> Answer:
        self._chunks, self._done = iter(chunks), done
        self._next = next(self._chunks)
        return Answer(200, _EVENTS if self._request.streamed else _JSON, None)

    async def _wait(self, until: float, quiet_since: float) -> None:
        limit = quiet_since + self._patience_s
        self._job.awaited[self._number] = None
        try:
            if (wait_s := min(until, limit) - self._loop.elapsed) == inf:
                await self._loop.create_future()
            elif wait_s > 0:
                await asyncio.sleep(wait_s)
        finally:
            self._job.awaited.pop(self._number, None)
        if until > limit + 1e-6:
            raise Silence

    def _end_by(self, error: BaseException) -> None:
        if isinstance(error, Silence):
            self._end(f"meets the client's timeout of {spoken(self._patience_s)}")
        elif isinstance(error, asyncio.CancelledError | GeneratorExit):
            self._end("is cancelled")
        else:  # In the function that gives the replies. The SDK would take it for a lost connection.
            self._job.run.abort(error)

    def _end(self, how: str) -> None:
        if self._is_over:
            return
        self._is_over = True
        self._call.running -= 1
        self._note(how)
        if self._finish:
            self._finish.cancel()
        if self._hung_at is not None:
            self._job.run.hang_costs.append(self._loop.elapsed - self._hung_at)
        if self._has_a_worker and self._service.workers:
            self._service.workers.release()

    def _note(self, what: str) -> None:
        self._job.note(f"request {self._number} {what}")
