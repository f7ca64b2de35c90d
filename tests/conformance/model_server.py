"""A model server on loopback that does with each request what it is told."""

import json
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass(frozen=True)
class Reply:
    """With `keep_alives`, it sends its headers and so many comments, a tenth of a second apart. Then it waits."""

    after_s: float = 0.0
    status: int = 200
    retry_after: float | None = None
    keep_alives: int | None = None


HANG = Reply(after_s=60)


class ModelServer(ThreadingHTTPServer):
    """`script` gets the text of the request's first message. `arrivals` has the time of each request."""

    request_queue_size = 512

    def __init__(self, script: Callable[[str], Reply]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.arrivals, self.closing = script, [], threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def server_close(self) -> None:
        self.closing.set()
        self.shutdown()
        super().server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.arrivals.append(time.monotonic())
        with suppress(OSError, ValueError):  # The client has given up.
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self._answer(self.server.script(request["messages"][0]["content"]))

    def _answer(self, reply):
        if reply.keep_alives is None:
            self.server.closing.wait(reply.after_s)
        self.send_response(reply.status)
        if reply.retry_after:
            self.send_header("Retry-After", str(reply.retry_after))
        self.send_header("Content-Type", "application/json" if reply.keep_alives is None else "text/event-stream")
        self.end_headers()
        if reply.keep_alives is None:
            self.wfile.write(b'{"choices": [], "content": []}')
            return
        for _ in range(reply.keep_alives):
            self.wfile.write(b": ping\n\n")
            time.sleep(0.1)
        self.server.closing.wait(reply.after_s)

    def log_message(self, *_):
        pass
