"""Comparing two configs on the same seeds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import sqrt
from statistics import fmean, stdev

from calibrate.history.metrics.metric import spoken_metric
from calibrate.sim.parts.catalog import METRICS
from calibrate.sim.trial import Trial

CONFIDENCE = 0.99


@dataclass(frozen=True)
class Change:
    """`low` and `high` bound the mean of the differences, seed by seed, from the baseline."""

    scenario: str
    metric: str
    baseline: float
    candidate: float
    low: float
    high: float

    @property
    def verdict(self) -> str:
        """`worse` or `better` only when the change is beyond chance, and also large enough to matter."""
        metric = METRICS[self.metric.partition(":")[0]]
        difference = self.candidate - self.baseline
        by_chance = self.low <= 0 <= self.high
        too_small = abs(difference) <= max(metric.noticeable or 0, metric.relative * self.baseline)
        if by_chance or too_small:
            return "same"
        return "better" if (difference > 0) == metric.higher_is_better else "worse"

    @property
    def interval(self) -> str:
        return " to ".join(
            ("-" if end < 0 else "+") + spoken_metric(self.metric, abs(end)) for end in (self.low, self.high)
        )

    def __str__(self) -> str:
        before, after = (spoken_metric(self.metric, value) for value in (self.baseline, self.candidate))
        return f"{self.metric} goes from {before} to {after} ({CONFIDENCE:.0%} interval of the change: {self.interval})"


def compare(baseline: Trial, candidate: Trial) -> Iterator[Change]:
    for name in candidate.metrics:
        kind, _, of = name.partition(":")
        if kind not in METRICS or METRICS[kind].noticeable is None or (of and not METRICS[kind].by_name):
            continue
        old, new = baseline.values(name), candidate.values(name)
        if seeds := [seed for seed in old if seed in new]:
            differences = [new[seed] - old[seed] for seed in seeds]
            before = fmean(old[seed] for seed in seeds)
            mean, margin = fmean(differences), _margin(differences)
            yield Change(candidate.scenario.name, name, before, before + mean, mean - margin, mean + margin)


def _margin(differences: Sequence[float]) -> float:
    """Half the confidence interval of their mean. One difference alone could be all chance."""
    from scipy.special import stdtrit

    count = len(differences)
    if count == 1:
        return abs(differences[0])
    return float(stdtrit(count - 1, (1 + CONFIDENCE) / 2)) * stdev(differences) / sqrt(count)
