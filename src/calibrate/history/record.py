"""The history of one simulation, or of a live supervisor, and its form as JSON."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from calibrate.model.settings import Settings
from calibrate.supervision.events import Record

R = TypeVar("R", bound=Record)
Entry = tuple[float, str, Record]
"""The time, the actor, and an event, a decision or a fact."""


@dataclass(frozen=True)
class History:
    entries: Sequence[Entry]
    settings: Settings
    duration: float

    def of(self, kind: type[R]) -> Iterator[tuple[float, str, R]]:
        return ((at, actor, record) for at, actor, record in self.entries if type(record) is kind)

    def count(self, kind: type[Record]) -> int:
        return sum(1 for _ in self.of(kind))


def encode(value: Any) -> Any:
    """A record as plain JSON data, with its class under `type`."""
    if isinstance(value, Record):
        return {"type": type(value).__name__, **{name: encode(field) for name, field in vars(value).items()}}
    return [encode(item) for item in value] if isinstance(value, tuple | list) else value


def decode(data: dict[str, Any]) -> Record:
    """The reverse of `encode`, for records whose modules are imported. A record inside another is always in a list."""
    kind = next(kind for kind in Record.__subclasses__() if kind.__name__ == data["type"])
    fields = {name: value for name, value in data.items() if name != "type"}
    for name, value in fields.items():
        if isinstance(value, list):
            fields[name] = tuple(decode(item) if isinstance(item, dict) else item for item in value)
    return kind(**fields)


def digest(entries: Iterable[Entry]) -> str:
    """A fingerprint of everything that happened, with times to the microsecond."""
    fingerprint = hashlib.sha256()
    for at, actor, record in entries:
        fingerprint.update(json.dumps([round(at, 6), actor, encode(record)]).encode())
    return fingerprint.hexdigest()[:16]
