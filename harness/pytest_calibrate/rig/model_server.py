"""A scripted model service over HTTP, for real agent programs."""

import itertools
import json
import socket
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import urlsplit

from pytest_calibrate.model import wire_for
from pytest_calibrate.model.exchange import Json, Reply, Request, Wire


@dataclass(frozen=True)
class Refusal:
    """`body` replaces the protocol's usual one for this status."""

    status: int
    headers: Mapping[str, str] = field(default_factory=dict)
    body: Json | None = None


@dataclass(frozen=True)
class Stall:
    """The stream stands still after this many events of the reply, until `ends` is set."""

    reply: Reply
    after_events: int = 0
    ends: threading.Event = field(default_factory=threading.Event)


Answer = Reply | Refusal | Stall


@dataclass(frozen=True)
class Exchange:
    at: float
    request: Request
    answer: Answer


class ModelServer:
    """`script` answers each request that offers tools, and `log` keeps those. Others, as for a title, get a word."""

    def __init__(self, listener: socket.socket) -> None:
        self.script: Callable[[Request], Answer] = lambda request: Reply("Done.")
        self.log: list[Exchange] = []
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self._ids = itertools.count(1)
        model = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                with suppress(OSError):  # The agent has hung up.
                    model._serve(self)

            def log_message(self, *_: Any) -> None:
                pass

        self._server = ThreadingHTTPServer(listener.getsockname(), Handler, bind_and_activate=False)
        self._server.socket.close()
        self._server.socket = listener
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def answered(self) -> list[str]:
        """Each prompt to which the model began to reply."""
        firsts = [each for each in self.log if each.request.step == 0]
        return [each.request.prompt for each in firsts if not isinstance(each.answer, Refusal)]

    def close(self) -> None:
        for exchange in self.log:
            if isinstance(exchange.answer, Stall):
                exchange.answer.ends.set()
        self._server.shutdown()
        self._server.server_close()

    def _serve(self, http: BaseHTTPRequestHandler) -> None:
        body = http.rfile.read(int(http.headers.get("Content-Length", 0)))
        path = urlsplit(http.path).path
        if (wire := wire_for(path)) is None:
            _send_json(http, 200 if path.endswith("/count_tokens") else 404, {"input_tokens": 10})
            return
        request = wire.read(json.loads(body), path)
        answer: Answer = Reply("Title")
        if request.tools:
            answer = self.script(request)
            self.log.append(Exchange(time.time(), request, answer))
        if isinstance(answer, Refusal):
            _send_json(http, answer.status, answer.body or wire.error(answer.status, "scripted"), answer.headers)
        else:
            _send_reply(http, wire, request, answer, str(next(self._ids)))


def _send_reply(http: BaseHTTPRequestHandler, wire: Wire, request: Request, answer: Reply | Stall, id: str) -> None:
    reply = answer.reply if isinstance(answer, Stall) else answer
    if not request.streamed:
        _send_json(http, 200, wire.whole(request, reply, id))
        return
    _send_head(http, 200, {"Content-Type": wire.stream_type})
    http.wfile.write(wire.opening(request, id))
    for number, event in enumerate(wire.events(request, reply, id)):
        if isinstance(answer, Stall) and number == answer.after_events:
            answer.ends.wait()
        http.wfile.write(event)


def _send_json(http: BaseHTTPRequestHandler, status: int, body: Json, headers: Mapping[str, str] | None = None) -> None:
    data = json.dumps(body).encode()
    _send_head(http, status, {"Content-Type": "application/json", "Content-Length": str(len(data)), **(headers or {})})
    http.wfile.write(data)


def _send_head(http: BaseHTTPRequestHandler, status: int, headers: Mapping[str, str]) -> None:
    http.send_response(status)
    for name, value in headers.items():
        http.send_header(name, value)
    http.end_headers()
