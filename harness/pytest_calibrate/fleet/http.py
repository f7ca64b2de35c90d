"""A request and its answer, however they travel."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol
from urllib.parse import parse_qsl

from calibrate.errors import InputError
from calibrate.text import quoted

JSON = {"content-type": "application/json"}


class Headers(Mapping[str, str]):
    """Those of a request, by names in any case. A client sends many and few are wanted, so they are read on demand."""

    def __init__(self, lines: str) -> None:
        """Each line has a line break before it and after it."""
        self._lines, self._lowered = lines, lines.lower()

    def get(self, name: str, default: Any = None) -> Any:
        start = self._lowered.find(f"\n{name.lower()}:")
        if start < 0:
            return default
        return self._lines[start + len(name) + 2 : self._lines.index("\r", start)].strip()

    def __getitem__(self, name: str) -> str:
        value: str | None = self.get(name)
        if value is None:
            raise KeyError(name)
        return value

    def __iter__(self) -> Iterator[str]:
        return (line.partition(":")[0] for line in self._lowered.split("\r\n") if line)

    def __len__(self) -> int:
        return self._lines.count("\n") - 1


@dataclass
class HttpRequest:
    method: str
    host: str
    path: str
    query_string: str
    headers: Mapping[str, str]
    content: bytes

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(self.query_string))

    def json(self) -> Any:
        return json.loads(self.content)


class Answer(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes | None  # None for a stream.


Other = Callable[[HttpRequest], object]


class Client(Protocol):
    """Where an answer goes. A stream is a `begin` with no body, any number of `send`, and a `finish`."""

    @property
    def is_waiting(self) -> bool:
        """Some code is waiting for the next bytes of the stream."""

    def begin(self, answer: Answer) -> None: ...

    def send(self, chunk: bytes) -> None: ...

    def finish(self) -> None: ...

    def reset(self) -> None: ...


def json_answer(status: int, value: object, headers: Mapping[str, str] = JSON) -> Answer:
    return Answer(status, headers, json.dumps(value).encode())


def answer_of(given: Any, status: int = 200) -> Answer:
    """From what the function `other` returns."""
    match given:
        case tuple((int(status), body)):
            return answer_of(body, status)
        case tuple((int(status), body, Mapping() as headers)):
            plain = answer_of(body, status)
            return plain._replace(headers={**plain.headers, **{name.lower(): headers[name] for name in headers}})
        case dict() | list():
            return json_answer(status, given)
        case str():
            return Answer(status, {"content-type": "text/plain; charset=utf-8"}, given.encode())
        case bytes():
            return Answer(status, {"content-type": "application/octet-stream"}, given)
    raise InputError(f"other: {quoted(given)} is not a dict, a list, a text, bytes, or a status with one of those")
