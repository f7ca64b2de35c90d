"""An invariant is a function from a history to the violations in it. Its docstring says what holds."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import inf

from calibrate.history import facts
from calibrate.history.record import History


@dataclass(frozen=True)
class Violation:
    at: float
    actor: str
    what: str


Violations = Iterator[Violation]
Invariant = Callable[[History], Violations]


def healed_at(history: History) -> float:
    """When the last fault ended, or infinity if one never did."""
    ends = [at for at, _, _ in history.of(facts.FaultEnded)]
    return max(ends, default=0.0) if len(ends) == history.count(facts.FaultBegan) else inf
