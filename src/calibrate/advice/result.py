"""What advice consists of."""

from dataclasses import dataclass, field
from math import ceil, floor, log10
from typing import Any, Literal

MIN_SAMPLES = 30
EARLIER_SHARE = 0.7


@dataclass(frozen=True)
class Advice:
    """`key` names a setting. Advice that is not `to_write` only informs."""

    key: str
    status: Literal["measured", "lower_bound", "insufficient"]
    samples: int
    reason: str
    value: Any = None
    low: float | None = None
    high: float | None = None
    to_write: bool = True


@dataclass(frozen=True)
class Comparison:
    """One line of the proof: something that users feel, under the current and the proposed settings."""

    what: str
    metric: str  # Its ending gives the unit, as for the metrics of a scenario.
    current: float | None
    proposed: float | None


@dataclass
class Section:
    """The advice that one kind of log gives. `evidence` is for the report to draw."""

    advice: list[Advice] = field(default_factory=list)
    proof: list[Comparison] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    evidence: Any = None


def round_up(value: float) -> float:
    """To two significant digits, and whole."""
    step = 10.0 ** max(floor(log10(max(value, 1))) - 1, 0)
    return ceil(value / step - 1e-9) * step


def round_down(seconds: float) -> float:
    if seconds >= 240:
        step = 30
    elif seconds >= 20:
        step = 5
    else:
        step = 1
    return float(max(floor(seconds / step + 1e-9) * step, 1))
