"""Sockets. A connection of a run becomes a `Line`, so each client's own timeouts and pools work as they really do."""

import _socket
import errno
import os
import re
import select
import socket
import ssl
import sys
import weakref
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from pytest_calibrate.simulated.escapes import Stack, stack_of
from pytest_calibrate.simulated.lines import Accept, Line
from pytest_calibrate.simulated.names import address_of, name_of
from pytest_calibrate.simulated.refusals import is_simulated
from pytest_calibrate.simulated.scheduler import Actor, Scheduler, current, escape, running
from pytest_calibrate.simulated.stand_ins import stands_in_for

GRACE_S = 1.0
_HTTP_REQUEST = re.compile(rb"[A-Z]{3,7} \S+ HTTP/")
_FROM_BEFORE = "uses a real connection that was opened before the run; close the client first, or make a new one"
_NOT_HTTP = "waits for {}:{} to speak first, which HTTP never does; replace that service with a fake"
_CLOSED_UNDER_A_READER = (
    "closes a connection on which another thread waits. On Linux that does not end the wait; "
    "shut the socket down first, or give the call a timeout"
)
_Socket = _socket.socket
_real_send = _Socket.send


@dataclass
class _Network:
    """`lines` are by the id of the client's socket. A pool may keep one of an earlier run, which is then closed."""

    accept: Accept = lambda line: None
    lines: dict[int, Line] = field(default_factory=dict)
    watchers: dict[int, "weakref.ref[Any]"] = field(default_factory=dict)


NETWORK = _Network()


def attach(client: Any, line: Line) -> None:
    key = id(client)
    NETWORK.lines[key] = line
    NETWORK.watchers[key] = weakref.ref(client, lambda _: _freed(key))


def detach(key: int) -> Line | None:
    NETWORK.watchers.pop(key, None)
    return NETWORK.lines.pop(key, None)


def close_all_lines() -> None:
    for line in list(NETWORK.lines.values()):
        line.client_left()


def _freed(key: int) -> None:
    if line := detach(key):
        _leave(line)


def _leave(line: Line) -> None:
    if running() is line.scheduler:
        line.client_left()
    elif line.scheduler is Scheduler.active:
        line.scheduler.mail.append(line.client_left)


@stands_in_for(_Socket, "connect")
def _connect(real: Callable[..., None], client: Any, address: Any) -> None:
    if not is_simulated():
        real(client, address)
    elif isinstance(address, tuple):
        _open(client, name_of(address[0]), address[1])
    else:
        _open(client, os.fsdecode(address), 0)


@stands_in_for(_Socket, "connect_ex")
def _connect_or_tell_why(real: Callable[..., int], client: Any, address: Any) -> int:
    if not is_simulated():
        return real(client, address)
    try:
        client.connect(address)
    except OSError as error:
        return error.errno or errno.EAGAIN
    return 0


def _open(client: Any, host: str, port: int) -> Line:
    actor = current()
    if not (actor and actor.scheduler and isinstance(client, socket.socket)):
        escape("connects through `_socket`, and only `socket` is simulated")
    try:
        line = Line(actor.scheduler, client, host, port)
    except OSError as error:
        escape(f"needs more connections at once than this system gives: {error}")
    attach(client, line)
    line.server = NETWORK.accept(line)
    if line.server is None:
        _never_connect(actor, client, line)
    elif not line.blocks:
        line.scheduler.call_later(GRACE_S, partial(_expect_a_request, line, actor))
    return line


def _never_connect(actor: Actor, client: Any, line: Line) -> None:
    if line.blocks:
        actor.wait_for(lambda: line.is_closed, client.gettimeout())
        raise TimeoutError("timed out")
    client.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1)
    with suppress(BlockingIOError):
        while True:  # A socket is connected once it can be written to, and a full one never can.
            _real_send(client, bytes(4096))
    raise BlockingIOError(errno.EINPROGRESS, os.strerror(errno.EINPROGRESS))


def _expect_a_request(line: Line, actor: Actor) -> None:
    if line.server and line.server.awaits_a_request and actor.is_polling:
        escape(_NOT_HTTP.format(line.host, line.port))


def _line_to_send_on(client: Any, data: Any) -> Line | None:
    """None if the real function may send."""
    line = NETWORK.lines.get(id(client))
    if line is None:
        if (running() or _HTTP_REQUEST.match(data)) and _leads_outside(client) and is_simulated():
            escape(_FROM_BEFORE)
        return None
    if not is_simulated():
        return None
    if line.scheduler is not running() and line.blocks:
        return _open(client, line.host, line.port)  # The client never saw that the last run closed it.
    return line


def _leads_outside(client: Any) -> bool:
    with suppress(OSError):
        return client.family != socket.AF_UNIX or bool(client.getpeername())
    return False


def _deliver(line: Line, data: bytes) -> int:
    if line.server and not line.is_closed:
        line.server.received(data)
    return len(data)


@stands_in_for(_Socket, "send")
@stands_in_for(ssl.SSLSocket, "send write")
def _send(real: Callable[..., int], client: Any, data: Any, *flags: int) -> int:
    line = _line_to_send_on(client, data)
    return _deliver(line, bytes(data)) if line else real(client, data, *flags)


@stands_in_for(_Socket, "sendall")
def _send_all(real: Callable[..., None], client: Any, data: Any, *flags: int) -> None:
    if line := _line_to_send_on(client, data):
        _deliver(line, bytes(data))
    else:
        real(client, data, *flags)


@stands_in_for(_Socket, "sendmsg")
def _send_parts(real: Callable[..., int], client: Any, parts: Any, *more: Any) -> int:
    data = b"".join(parts)
    line = _line_to_send_on(client, data)
    return _deliver(line, data) if line else real(client, [data], *more)


@stands_in_for(_Socket, "sendto")
@stands_in_for(socket.socket, "sendfile")
def _send_otherwise(real: Callable[..., int], client: Any, *arguments: Any, **options: Any) -> int:
    if is_simulated():
        escape("sends a datagram or a file through a socket, and only HTTP is simulated")
    return real(client, *arguments, **options)


@stands_in_for(_Socket, "recv recv_into")
def _receive(real: Callable[..., Any], client: Any, *arguments: Any, **options: Any) -> Any:
    actor, line = current(), NETWORK.lines.get(id(client))
    if actor is None or actor.scheduler is None:
        return real(client, *arguments, **options)
    flags = int(arguments[-1]) if len(arguments) > (1 if real.__name__ == "recv" else 2) else 0
    if client.gettimeout() != 0 and not flags & _socket.MSG_DONTWAIT:
        if line:
            _wait_for_the_server(actor, client, line)
        else:
            _wait_for_the_other_of_a_pair(client)
    got = real(client, *arguments, **options)
    if line:
        size = got if isinstance(got, int) else len(got)
        if not size and line.was_reset:
            raise ConnectionResetError(errno.ECONNRESET, os.strerror(errno.ECONNRESET))
        if not flags & _socket.MSG_PEEK:
            line.was_read(size)
    return got


def _wait_for_the_server(actor: Actor, client: Any, line: Line) -> None:
    if line.unread or line.is_closed:
        return
    if line.server and line.server.awaits_a_request:
        escape(_NOT_HTTP.format(line.host, line.port))
    line.reader = actor
    try:
        has_news = actor.wait_for(lambda: line.unread or line.is_closed, client.gettimeout())
    finally:
        line.reader = None
    if client.fileno() < 0:
        line.client_left()
    if not has_news:
        line.timed_out_after_s = client.gettimeout()
        raise TimeoutError("timed out")


def _wait_for_the_other_of_a_pair(client: Any) -> None:
    if _leads_outside(client):
        escape(_FROM_BEFORE)
    if client.fileno() >= 0 and not select.select([client], [], [], client.gettimeout())[0]:
        raise TimeoutError("timed out")


@stands_in_for(_Socket, "shutdown")
def _shut_down(real: Callable[..., None], client: Any, how: int) -> None:
    if (line := NETWORK.lines.get(id(client))) is None:
        real(client, how)
    elif how != socket.SHUT_WR:
        _leave(line)


@stands_in_for(_Socket, "close")
def _close(real: Callable[..., None], client: Any) -> None:
    if line := detach(id(client)):
        if line.reader and not line.is_closed and running():
            stack = stack_of(sys._getframe())
            line.scheduler.call_later(GRACE_S, partial(_expect_no_reader, line, stack))
        else:
            _leave(line)
    real(client)


def _expect_no_reader(line: Line, stack: Stack) -> None:
    """Systems differ here, so a job that still waits has no result that holds for all of them."""
    if line.reader and line.reader.owner and line.reader.owner.ended is None:
        line.scheduler.escaped(_CLOSED_UNDER_A_READER, stack)


@stands_in_for(_Socket, "setsockopt")
def _set_an_option(real: Callable[..., None], client: Any, level: int, *rest: Any) -> None:
    if level == socket.SOL_SOCKET or id(client) not in NETWORK.lines:
        real(client, level, *rest)


@stands_in_for(_Socket, "getpeername")
def _far_address(real: Callable[..., Any], client: Any) -> Any:
    line = NETWORK.lines.get(id(client))
    return (address_of(line.host), line.port) if line and line.port else real(client)


@stands_in_for(_Socket, "getsockname")
def _near_address(real: Callable[..., Any], client: Any) -> Any:
    line = NETWORK.lines.get(id(client))
    return ("127.0.0.1", 49152) if line and line.port else real(client)
