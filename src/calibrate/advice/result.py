"""What advice consists of. `suggest` and `check` both go by it, which is why they agree."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import floor
from typing import Any, Literal, TypeVar

from calibrate.evidence.samples import Status
from calibrate.model.settings import Settings

EARLIER_SHARE = 0.7

Action = Literal["change", "keep", "optional", "none"]
T = TypeVar("T")


@dataclass(frozen=True)
class Objection:
    """Why a value is unsafe. `text` follows the value in a sentence. Of two on one side, the larger `size` is worse."""

    text: str
    size: float
    side: Literal["too low", "too high"] = "too low"


@dataclass(frozen=True)
class Tradeoff:
    """What a value of the setting does on this workload, for a report to draw."""

    what: str
    metric: str  # Its ending gives the unit, as for the metrics of a scenario.
    at: Callable[[Any], float]
    allowed: float | None = None
    span: tuple[float, float] | None = None  # The values that are worth showing.


@dataclass(frozen=True, kw_only=True)
class Advice:
    """`key` names a setting. `value` is the one to use, and `best` the one that was fitted."""

    key: str
    status: Status
    samples: int
    reason: str
    action: Action = "none"
    value: Any = None
    best: Any = None
    low: float | None = None
    high: float | None = None
    gain: str = ""
    cost: str = ""
    doubt: str = ""  # Why the workload cannot show that the current value is safe.
    to_write: bool = False
    objection: Callable[[Settings], Objection | None] | None = None  # None where the workload cannot judge.
    ample: float | None = None  # Of a limit: the loosest value for which the workload gives a reason.
    tradeoff: Tradeoff | None = None

    def changed_to(self, value: Any, gain: str, cost: str) -> "Advice":
        return replace(self, action="change", value=value, gain=gain, cost=cost, to_write=True)

    def kept_at(self, value: Any) -> "Advice":
        return replace(self, action="keep", value=value, gain="", cost="", to_write=False)


@dataclass(frozen=True)
class Look:
    """Something for a human to look at, which no setting would mend."""

    kind: Literal["hangs", "loops", "drift", "mixed", "proof", "design", "thin", "coarse"]
    subject: str
    message: str
    share: float = 0.0
    minor: bool = False  # It rests on too little to be in the summary.


@dataclass(frozen=True)
class Comparison:
    """One line of the proof: something that users feel, under the current and the proposed settings."""

    what: str
    metric: str
    current: float | None
    proposed: float | None
    tolerable: float | None = None  # Above this, the proposal failed by more than chance explains.


@dataclass
class Section:
    """The advice that one kind of log gives. `evidence` is for the report to draw."""

    advice: list[Advice] = field(default_factory=list)
    looks: list[Look] = field(default_factory=list)
    evidence: Any = None

    @property
    def values(self) -> dict[str, Any]:
        return {advice.key: advice.value for advice in self.advice if advice.action in ("change", "optional")}


@dataclass(frozen=True)
class Proof:
    """`values` were fitted on the earlier part of a log alone, and `lines` replay them on the later part."""

    values: Mapping[str, Any] = field(default_factory=dict)
    lines: Sequence[Comparison] = ()


def earlier_and_later(in_order: Sequence[T]) -> tuple[Sequence[T], Sequence[T]]:
    split = round(len(in_order) * EARLIER_SHARE)
    return in_order[:split], in_order[split:]


def round_down(seconds: float) -> float:
    if seconds >= 240:
        step = 30
    elif seconds >= 20:
        step = 5
    else:
        step = 1
    return float(max(floor(seconds / step + 1e-9) * step, 1))
