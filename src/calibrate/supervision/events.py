"""What every root speaks.

A root is a state machine: `handle(event, now)` returns decisions, and `wake_at` is when it next needs a `Tick`.
`now` is seconds on a clock that never runs backwards. Events and decisions of one root alone stand beside that root.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from typing import Protocol, dataclass_transform

NEVER = inf


@dataclass_transform(frozen_default=True)
class Record:
    """A frozen event or decision. Subclasses are dataclasses, and a history knows them by their name."""

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True)(cls)


class Root(Protocol):
    @property
    def wake_at(self) -> float: ...

    def handle(self, event: Record, now: float) -> Sequence[Record]: ...


class Tick(Record):
    """Time has passed. Harmless at any moment."""


class Paused(Record):
    """The supervisor itself did not run for this long, so silence in that time proves nothing."""

    seconds: float


class Alert(Record):
    """Something that a human must be told. `key` is the same for each alert about the same thing."""

    key: str
    reason: str
    level: str = "warning"


class Ignored(Record):
    """The event changes nothing, on purpose."""

    reason: str


TICK = Tick()


def after(start: float, limit: float | None) -> float:
    """When a limit that may be off runs out."""
    return NEVER if limit is None else start + limit


def unexpected(root: object, event: Record) -> TypeError:
    return TypeError(f"{type(root).__name__} does not take {type(event).__name__}")
