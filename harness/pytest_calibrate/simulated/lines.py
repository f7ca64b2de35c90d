"""A simulated connection. The client's descriptor is one end of a Unix socket pair, and a `Line` has the other."""

import _socket
import os
from collections.abc import Callable
from typing import Any, Protocol

from pytest_calibrate.simulated.scheduler import Actor, Scheduler

_send, _close = _socket.socket.send, _socket.socket.close

DESCRIPTORS: set[int] = set()
"""The clients' ends of the lines that are open."""


class Server(Protocol):
    """What is at the far end of one line."""

    @property
    def awaits_a_request(self) -> bool:
        """The client has not yet sent the head of one."""

    def received(self, data: bytes) -> None: ...

    def client_left(self) -> None: ...


Accept = Callable[["Line"], Server | None]
"""It may raise `ConnectionRefusedError`. None is a connection that is never made."""


class Line:
    """`reader` is the thread that is blocked on it."""

    def __init__(self, scheduler: Scheduler, client: Any, host: str, port: int) -> None:
        self.scheduler, self.host, self.port = scheduler, host, port
        self.server: Server | None = None
        self.reader: Actor | None = None
        self.blocks = client.gettimeout() != 0
        self.unread = 0
        self.is_closed = self.was_reset = False
        self.timed_out_after_s: float | None = None
        self._backlog = bytearray()
        near, self._far = _socket.socketpair(_socket.AF_UNIX, _socket.SOCK_STREAM)
        os.dup2(near.fileno(), client.fileno(), inheritable=False)
        _close(near)
        self._descriptor = client.fileno()
        DESCRIPTORS.add(self._descriptor)
        client.settimeout(client.gettimeout())  # The mode belongs to what the descriptor stands for.
        self._far.setblocking(False)

    @property
    def is_awaited(self) -> bool:
        return self.reader is not None or not (self.blocks or self.unread)

    def write(self, data: bytes) -> None:
        if data and not self.is_closed:
            self.unread += len(data)
            self._backlog += data
            self._flush()

    def was_read(self, size: int) -> None:
        self.unread -= size
        self.timed_out_after_s = None
        if self._backlog:
            self._flush()

    def close(self, *, reset: bool = False) -> None:
        if not self.is_closed:
            self.is_closed, self.was_reset = True, reset
            DESCRIPTORS.discard(self._descriptor)
            if reset:
                self._backlog.clear()
            self._flush()

    def client_left(self) -> None:
        server, self.server = self.server, None
        self._backlog.clear()
        self.close()
        if server:
            server.client_left()

    def _flush(self) -> None:
        try:
            if self._backlog:
                del self._backlog[: _send(self._far, self._backlog)]
        except BlockingIOError:
            pass
        except OSError:  # The client's end is gone.
            self._backlog.clear()
        if self.is_closed and not self._backlog:
            _close(self._far)
        if self.reader:
            self.scheduler.wake(self.reader)
