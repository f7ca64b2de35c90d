"""Host names, with no lookup. Each gets an address in 198.18.0.0/15, which is set aside for tests and is not routed."""

import _socket
import socket
from collections.abc import Callable
from contextlib import suppress
from ipaddress import ip_address
from typing import Any

from pytest_calibrate.simulated.refusals import is_simulated
from pytest_calibrate.simulated.stand_ins import stands_in_for

_FIRST = ip_address("198.18.0.1")
_ADDRESSES: dict[str, str] = {}  # They stay, since a client may remember one from run to run.
_NAMES: dict[str, str] = {}


def address_of(host: str | bytes | None) -> str:
    name = (host.decode() if isinstance(host, bytes) else host or "localhost").lower().rstrip(".")
    if name not in _ADDRESSES:
        address = str(_FIRST + len(_ADDRESSES))
        with suppress(ValueError):
            address = str(ip_address(name))
        _ADDRESSES[name] = address
        _NAMES.setdefault(address, name)
    return _ADDRESSES[name]


def name_of(address: str) -> str:
    return _NAMES.get(address, address.lower())


def addresses_of(host: Any, port: Any, family: int = 0, type: int = 0, proto: int = 0, flags: int = 0) -> list[Any]:
    """As `socket.getaddrinfo` gives them."""
    address, service = address_of(host), port.decode() if isinstance(port, bytes) else str(port or 0)
    number = int(service) if service.isdigit() else socket.getservbyname(service)
    if ":" in address:
        return [(socket.AF_INET6, type or socket.SOCK_STREAM, proto, "", (address, number, 0, 0))]
    return [(socket.AF_INET, type or socket.SOCK_STREAM, proto, "", (address, number))]


def _answer(name: str, simulated: Callable[..., object]) -> None:
    @stands_in_for(_socket, name)
    def look_up(real: Callable[..., object], *arguments: Any, **options: Any) -> object:
        return (simulated if is_simulated() else real)(*arguments, **options)


_answer("getaddrinfo", addresses_of)
_answer("gethostbyname", address_of)
_answer("gethostbyname_ex", lambda host: (host, [], [address_of(host)]))
_answer("gethostbyaddr", lambda address: (name_of(address), [], [address_of(address)]))
_answer("getnameinfo", lambda address, flags: (address[0], str(address[1])))
