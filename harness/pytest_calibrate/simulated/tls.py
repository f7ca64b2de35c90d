"""TLS in a run passes the bytes through, and takes every server for the one that was asked for."""

import os
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

from pytest_calibrate.simulated import sockets
from pytest_calibrate.simulated.scheduler import running
from pytest_calibrate.simulated.stand_ins import stands_in_for

_PUT_OFF: WeakKeyDictionary[ssl.SSLContext, dict[str, Callable[[ssl.SSLContext], object]]] = WeakKeyDictionary()


class _Session:
    """What clients ask of an `SSLSocket` or an `SSLObject`."""

    context: ssl.SSLContext
    server_hostname: str | None
    server_side = session_reused = False
    session = None

    def do_handshake(self, block: bool = False) -> None:
        pass

    def getpeercert(self, binary_form: bool = False) -> object:
        if binary_form:
            return b""
        return {"subjectAltName": (("DNS", self.server_hostname), ("IP Address", self.server_hostname))}

    def get_unverified_chain(self) -> list[bytes]:
        return []

    def cipher(self) -> tuple[str, str, int]:
        return "TLS_AES_256_GCM_SHA384", self.version(), 256

    def version(self) -> str:
        return "TLSv1.3"

    def selected_alpn_protocol(self) -> str:
        return "http/1.1"

    def pending(self) -> int:
        return 0

    def compression(self) -> None:
        return None

    def get_channel_binding(self, cb_type: str = "") -> None:
        return None

    def unwrap(self) -> Any:
        return self


class _PlainSocket(_Session, socket.socket):
    pass


class _PlainObject(_Session):
    def __init__(self, incoming: ssl.MemoryBIO, outgoing: ssl.MemoryBIO) -> None:
        self._incoming, self.write = incoming, outgoing.write

    def read(self, size: int = 1024, buffer: Any = None) -> bytes | int:
        data = self._incoming.read(size)
        if not data and not self._incoming.eof:
            raise ssl.SSLWantReadError(ssl.SSL_ERROR_WANT_READ, "no data has come yet")
        if buffer is None:
            return data
        buffer[: len(data)] = data
        return len(data)


@stands_in_for(ssl.SSLContext, "wrap_socket")
def _wrap_socket(real: Callable[..., Any], context: Any, sock: socket.socket, *more: Any, **options: Any) -> Any:
    if not running():
        return real(context, sock, *more, **options)
    timeout_s, line = sock.gettimeout(), sockets.detach(id(sock))
    plain = _PlainSocket(sock.family, sock.type, sock.proto, sock.detach())
    plain.settimeout(timeout_s)
    plain.context, plain.server_hostname = context, options.get("server_hostname")
    if line:
        sockets.attach(plain, line)
    return plain


@stands_in_for(ssl.SSLContext, "wrap_bio")
def _wrap_bio(
    real: Callable[..., Any],
    context: Any,
    incoming: ssl.MemoryBIO,
    outgoing: ssl.MemoryBIO,
    server_side: bool = False,
    server_hostname: str | None = None,
    session: object = None,
) -> Any:
    if not running():
        return real(context, incoming, outgoing, server_side, server_hostname, session)
    plain = _PlainObject(incoming, outgoing)
    plain.context, plain.server_hostname = context, server_hostname
    return plain


@stands_in_for(ssl.SSLContext, "load_verify_locations set_default_verify_paths")
def _load_authorities(real: Callable[..., None], context: ssl.SSLContext, *arguments: Any, **options: Any) -> None:
    """It takes longer than many requests, and some clients do it for each connection. So it is put off."""
    file = options.get("cafile", arguments[0] if arguments else None)
    if running() and (file is None or os.path.exists(file)):
        loads = _PUT_OFF.setdefault(context, {})
        loads.setdefault(repr((real.__name__, arguments, options)), lambda it: real(it, *arguments, **options))
    else:
        real(context, *arguments, **options)


def load_what_was_put_off() -> None:
    """A client that was made in a run, and is still there, may be used for real later."""
    for context, loads in list(_PUT_OFF.items()):
        for key, load in loads.items():
            loads[key] = bool  # Once is enough.
            with suppress(OSError):
                load(context)
