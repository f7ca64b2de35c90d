"""What every component speaks.

A component is a state machine: `handle(event, now)` returns decisions, and `wake_at` is when it next needs a `Tick`.
`now` is seconds on a clock that never runs backwards. The events and decisions of one component alone stand beside it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf
from typing import Any, Protocol, dataclass_transform

from calibrate.text import printable

NEVER, LONG_AGO = inf, -inf


@dataclass_transform(frozen_default=True)
class Record:
    """A frozen event or decision. Subclasses are dataclasses, and a history knows them by their name."""

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True)(cls)


class Component(Protocol):
    @property
    def wake_at(self) -> float: ...

    def handle(self, event: Record, now: float) -> Sequence[Record]: ...


class Durable(Component, Protocol):
    """A component that outlives its process. A driver stores what is `saved`, and hands it back in `Restored`."""

    def saved(self) -> Mapping[str, Any]:
        """Plain JSON values, by key. None is the same as no value."""


class Restored(Record):
    saved: Mapping[str, Any]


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

    def about(self, subject: str) -> "Alert":
        """As it goes to the human, who hears of many agents and processes."""
        return Alert(f"{subject}: {self.key}", printable(f"{subject}: {self.reason}"), self.level)


class Ignored(Record):
    """The event changes nothing, on purpose."""

    reason: str


TICK = Tick()


def after(start: float | None, limit: float | None) -> float:
    """When a limit runs out, if it is on and has started to run."""
    return NEVER if start is None or limit is None else start + limit


def unexpected(component: object, event: Record) -> TypeError:
    return TypeError(f"{type(component).__name__} does not take {type(event).__name__}")
