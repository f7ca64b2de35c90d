"""A job against a real server on loopback, on the real clock. Of the simulation it shares only the wire formats."""

import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import urlsplit

from pytest_calibrate.model import wire_for
from pytest_calibrate.model.exchange import Reply

SLOW_S = 90


@dataclass
class Observed:
    """`ending` is "returns", the name of an error, or "waits"."""

    ending: str = "waits"
    seconds: float = 0.0
    arrivals: list[float] = field(default_factory=list)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Any

    def do_POST(self) -> None:
        self.server.observed.arrivals.append(time.monotonic())
        path = urlsplit(self.path).path
        self.wire = wire_for(path)
        self.asked = self.wire.read(json.loads(self.rfile.read(int(self.headers["content-length"]))), path)
        with suppress(OSError):
            getattr(self, self.server.fault)()

    def log_message(self, *_: object) -> None:
        pass

    def hang(self) -> None:
        self.server.is_done.wait()
        self.close_connection = True

    def keep_alives(self) -> None:
        self._begin(200, "application/json", {"transfer-encoding": "chunked"})
        while not self.server.is_done.wait(1):
            self._chunk(b" ")
        self.close_connection = True

    def slow(self) -> None:
        self.server.is_done.wait(SLOW_S)
        self._answer(200, self.wire.whole(self.asked, Reply("ok"), "1"))

    def outage(self) -> None:
        self._answer(503, self.wire.error(503, "down"))

    def rate_limit(self) -> None:
        self._answer(429, self.wire.error(429, "too many"), {"retry-after": "45"})

    def stream_stalls(self) -> None:
        self._half_a_stream()
        self.hang()

    def stream_cut(self) -> None:
        self._half_a_stream()
        self._chunk(b"")

    def _half_a_stream(self) -> None:
        self._begin(200, self.wire.stream_type, {"transfer-encoding": "chunked"})
        events = self.wire.events(self.asked, Reply("a long answer in eight pieces"), "1", 8)
        self._chunk(self.wire.opening(self.asked, "1") + b"".join(events[:4]))

    def _answer(self, status: int, value: object, headers: dict[str, str] | None = None) -> None:
        body = json.dumps(value).encode()
        self._begin(status, "application/json", {"content-length": str(len(body)), **(headers or {})})
        self.wfile.write(body)

    def _begin(self, status: int, kind: str, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in {"content-type": kind, **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def _chunk(self, data: bytes) -> None:
        self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))


def observe(make: Any, fault: str, for_s: float) -> Observed:
    """`make` takes the server's URL and gives the job. `fault` is the name of a row of an audit."""
    server: Any = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    server.fault, server.observed, server.is_done = fault, Observed(seconds=for_s), threading.Event()
    threading.Thread(target=server.serve_forever, daemon=True).start()
    job, endings = make(f"http://127.0.0.1:{server.server_port}"), []

    def work() -> None:
        began, ending = time.monotonic(), "returns"
        try:
            job()
        except Exception as error:
            ending = type(error).__name__
        endings.append((ending, time.monotonic() - began))

    (thread := threading.Thread(target=work, daemon=True)).start()
    thread.join(for_s)
    ending, seconds = endings[0] if endings else ("waits", for_s)
    observed = Observed(ending, seconds, list(server.observed.arrivals))
    server.fault = "outage"
    server.is_done.set()
    thread.join(30)
    server.shutdown()
    return observed
