"""The server's side of one simulated connection, in HTTP/1.1."""

import re
from collections.abc import Callable
from functools import lru_cache
from http.client import responses
from urllib.parse import urlsplit

from pytest_calibrate.fleet.attempt import Attempt, admit, connect, given_up_by
from pytest_calibrate.fleet.http import Answer, Headers, HttpRequest
from pytest_calibrate.fleet.job import Job, Run
from pytest_calibrate.fleet.service import Described
from pytest_calibrate.simulated.lines import Line
from pytest_calibrate.simulated.scheduler import escape

Route = Callable[[str, int], Described | None]
_FIRST_LINE = re.compile(rb"([A-Z]+) (\S+) HTTP/1\.[01]\r\n")
_PART_OF_A_FIRST_LINE = re.compile(rb"[A-Z]*( [ -~]*\r?)?")
_SET_HERE = ("content-length", "transfer-encoding", "connection")


def accept(run: Run, route: Route, line: Line) -> "Connection | None":
    backend = route(line.host, line.port)  # With none, it may be a proxy. The request will tell.
    fault = connect(run.job_at_work(), backend, line.host) if backend else None
    if fault == "connection_refused":
        line.close()
        raise ConnectionRefusedError(111, "Connection refused")
    return None if fault else Connection(run, route, line)


@lru_cache
def _host_and_port(text: str) -> tuple[str | None, int | None]:
    address = urlsplit(f"//{text}")
    return address.hostname, address.port


class Connection:
    def __init__(self, run: Run, route: Route, line: Line) -> None:
        self._run, self._route, self._line = run, route, line
        self._buffer = bytearray()
        self._request: HttpRequest | None = None  # While its body comes in.
        self._port = line.port
        self._attempt: Attempt | None = None
        self._is_new = self.awaits_a_request = True
        self._has_no_body = self._closes = False

    def received(self, data: bytes) -> None:
        self._buffer += data
        if self._request is None:
            self._request = self._take_a_head()
        if self._request and self._take_a_body(self._request):
            request, self._request = self._request, None
            self._serve(self._run.job_at_work(), request)

    def client_left(self) -> None:
        if self._attempt:
            self._attempt.end(given_up_by(self._line.timed_out_after_s))

    @property
    def is_waiting(self) -> bool:
        return self._line.is_awaited

    def begin(self, answer: Answer) -> None:
        lines = [f"HTTP/1.1 {answer.status} {responses.get(answer.status, 'Unknown')}"]
        lines += [f"{name}: {value}" for name, value in answer.headers.items() if name not in _SET_HERE]
        lines.append("transfer-encoding: chunked" if answer.body is None else f"content-length: {len(answer.body)}")
        if self._closes:
            lines.append("connection: close")
        body = b"" if self._has_no_body or answer.body is None else answer.body
        self._line.write("\r\n".join([*lines, "", ""]).encode() + body)
        if answer.body is not None:
            self._end_the_answer()

    def send(self, chunk: bytes) -> None:
        if chunk:
            self._line.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))

    def finish(self) -> None:
        self._line.write(b"0\r\n\r\n")
        self._end_the_answer()

    def reset(self) -> None:
        self._line.close(reset=True)

    def _end_the_answer(self) -> None:
        self._attempt = None
        if self._closes:
            self._line.close()

    def _take_a_head(self) -> HttpRequest | None:
        first = _FIRST_LINE.match(self._buffer)
        if not first and not _PART_OF_A_FIRST_LINE.fullmatch(self._buffer):
            where = f"{self._line.host}:{self._line.port}" if self._line.port else self._line.host
            escape(f"sends {where} something that is not HTTP/1.1; replace that service with a fake")
        if not first or (end := self._buffer.find(b"\r\n\r\n")) < 0:
            return None
        method, target = first[1].decode(), first[2].decode("latin-1")
        headers = Headers(self._buffer[first.end() - 2 : end + 2].decode("latin-1"))
        del self._buffer[: end + 4]
        self.awaits_a_request = False
        if method == "CONNECT":  # The client takes us for its proxy.
            self._line.write(b"HTTP/1.1 200 OK\r\n\r\n")
            self._port = _host_and_port(target)[1] or self._port
            return None
        if headers.get("upgrade", "").lower() == "websocket":
            escape(f"opens a WebSocket to {self._line.host}, and only HTTP is simulated; replace that part with a fake")
        if headers.get("expect") == "100-continue":
            self._line.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        address, (host, port) = urlsplit(target), _host_and_port(headers.get("host", ""))
        self._port = port or self._port
        return HttpRequest(method, host or self._line.host, address.path, address.query, headers, b"")

    def _take_a_body(self, request: HttpRequest) -> bool:
        """Whether it is whole."""
        buffer = self._buffer
        if "chunked" not in request.headers.get("transfer-encoding", ""):
            size = int(request.headers.get("content-length", 0))
            if len(buffer) < size:
                return False
            request.content = bytes(buffer[:size])
            del buffer[:size]
            return True
        while (start := buffer.find(b"\r\n") + 2) > 1:
            size = int(buffer[:start].partition(b";")[0], 16)
            if len(buffer) < start + size + 2:
                break
            request.content += buffer[start : start + size]
            del buffer[: start + size + 2]
            if size == 0:
                return True
        return False

    def _serve(self, job: Job, request: HttpRequest) -> None:
        if (backend := self._route(request.host, self._port)) is None:
            escape(f"asks {request.host} for {request.path}, and no backend answers that host; call fleet_backend()")
        is_kept = request.headers.get("connection") != "close" and backend.service_in(self._run).keeps_connections
        self._has_no_body, self._closes = request.method == "HEAD", not is_kept
        is_new, self._is_new = self._is_new and backend is self._route(self._line.host, self._line.port), False
        self._attempt = admit(job, backend, request, self, has_just_connected=is_new)
