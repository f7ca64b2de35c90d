"""What a metric is, and how its value is spoken."""

from dataclasses import dataclass

from calibrate.model.durations import spoken
from calibrate.text import percent

Metrics = dict[str, float | None]


@dataclass(frozen=True)
class Metric:
    """A change counts as a regression when it is worse by over `noticeable` and by over `relative` of the old value."""

    meaning: str
    noticeable: float | None = None
    relative: float = 0.2
    higher_is_better: bool = False
    by_name: bool = False  # Each `metric:NAME` is compared too.


def spoken_metric(name: str, value: float | None) -> str:
    kind = name.partition(":")[0]
    if value is None:
        return "not measured"
    if kind.endswith(("_share", "_rate")):
        return percent(value)
    return spoken(value) if kind.endswith("_s") else f"{round(value, 2):,g}"


def share(part: float, whole: float) -> float | None:
    """None when there was nothing to measure, which is never the same as a good result."""
    return part / whole if whole else None
