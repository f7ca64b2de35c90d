"""A way to a simulated backend with no socket, for a client of httpx or of httpx2. It applies their timeouts itself."""

import asyncio
import sys
from collections import deque
from collections.abc import AsyncIterator, Iterator
from functools import cache
from types import ModuleType
from typing import Any, Self

from pytest_calibrate.fleet.attempt import Attempt, admit, connect, given_up_by
from pytest_calibrate.fleet.http import Answer, HttpRequest
from pytest_calibrate.fleet.job import Run
from pytest_calibrate.fleet.loop import call_in
from pytest_calibrate.fleet.service import Described
from pytest_calibrate.simulated.scheduler import Actor, current, escape

_END, _RESET, _SILENCE = object(), object(), object()


class Transport:
    """Many clients can share it, so it never closes."""

    def __init__(self, backend: Described) -> None:
        self._backend = backend

    async def handle_async_request(self, request: Any) -> Any:
        exchange = _Exchange(self._backend, request, await request.aread())
        return exchange.response_of(await exchange.take_async())

    def handle_request(self, request: Any) -> Any:
        exchange = _Exchange(self._backend, request, request.read())
        return exchange.response_of(exchange.take())

    async def aclose(self) -> None:
        pass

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


class _Exchange:
    """It keeps what the backend has sent until the client takes it."""

    def __init__(self, backend: Described, request: Any, content: bytes) -> None:
        actor, run = current(), Run.active
        if actor is None or run is None or actor.scheduler is None:
            escape("calls a simulated backend from outside the jobs of `fleet_run`")
        self._library = sys.modules[type(request).__module__.partition(".")[0]]
        self._request, self._actor, self._scheduler = request, actor, run.scheduler
        self._arrived: deque[object] = deque()
        self._waiter: asyncio.Future[None] | None = None
        self._reader: Actor | None = None
        self._attempt: Attempt | None = None
        job, url, timeouts = run.job_at_work(), request.url, request.extensions.get("timeout", {})
        fault = connect(job, backend, host := url.host)
        if fault == "connection_refused":
            raise self._library.ConnectError("Connection refused", request=request)
        self._patience_s: float | None = timeouts.get("connect" if fault else "read")
        self._timeout = self._library.ConnectTimeout if fault else self._library.ReadTimeout
        if not fault:
            asked = HttpRequest(request.method, host, url.path, url.query.decode(), request.headers, content)
            self._attempt = admit(job, backend, asked, self, has_just_connected=True)

    @property
    def is_waiting(self) -> bool:
        return self._reader is not None

    def begin(self, answer: Answer) -> None:
        self._put(answer)

    def send(self, chunk: bytes) -> None:
        if chunk:
            self._put(chunk)

    def finish(self) -> None:
        self._put(_END)

    def reset(self) -> None:
        self._put(_RESET)

    def leave(self, how: str = given_up_by(None)) -> None:
        if self._attempt:
            self._attempt.end(how)
            self._attempt = None

    def response_of(self, answer: Answer) -> Any:
        if answer.body is None:
            return self._library.Response(answer.status, headers=answer.headers, stream=_stream_of(self._library)(self))
        self._attempt = None
        return self._library.Response(answer.status, headers=answer.headers, content=answer.body)

    def take(self) -> Any:
        self._reader = reader = current() or self._actor
        try:
            reader.wait_for(self._arrived.__len__, self._patience_s)
        except BaseException:
            self.leave("is cancelled")
            raise
        finally:
            self._reader = None
        return self._opened(self._arrived.popleft() if self._arrived else _SILENCE)

    async def take_async(self) -> Any:
        if not self._arrived:
            self._reader, self._waiter = current(), asyncio.Future()
            timer = None if self._patience_s is None else self._scheduler.call_later(self._patience_s, self._wake, 0)
            try:
                await self._waiter
            except BaseException:
                self.leave("is cancelled")
                raise
            finally:
                self._reader = self._waiter = None
                self._scheduler.cancel(timer)
        return self._opened(self._arrived.popleft() if self._arrived else _SILENCE)

    def _opened(self, item: object) -> object:
        if item is _SILENCE:
            self.leave(given_up_by(self._patience_s))
            raise self._timeout("timed out", request=self._request)
        if item is _RESET:
            raise self._library.ReadError("Connection reset by peer", request=self._request)
        return item

    def _put(self, item: object) -> None:
        self._arrived.append(item)
        self._wake()

    def _wake(self) -> None:
        if self._reader is None:
            return
        if self._waiter is None:
            self._scheduler.wake(self._reader)
        elif not self._waiter.done():
            call_in(self._waiter.get_loop(), self._reader, self._waiter.set_result, None)


@cache
def _stream_of(library: ModuleType) -> Any:
    """Each library takes only a subclass of its own."""

    class Stream(library.AsyncByteStream, library.SyncByteStream):  # type: ignore[name-defined,misc]
        def __init__(self, exchange: _Exchange) -> None:
            self._exchange = exchange

        def __iter__(self) -> Iterator[bytes]:
            return iter(self._exchange.take, _END)

        def __aiter__(self) -> AsyncIterator[bytes]:
            return self

        async def __anext__(self) -> bytes:
            chunk: bytes = await self._exchange.take_async()
            if chunk is _END:
                raise StopAsyncIteration
            return chunk

        def close(self) -> None:
            self._exchange.leave()

        async def aclose(self) -> None:
            self._exchange.leave()

    return Stream
