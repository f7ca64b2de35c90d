"""Comparing two configs on the same seeds."""

from dataclasses import dataclass
from math import sqrt
from statistics import fmean, stdev

from calibrate.history.catalog import METRICS, spoken_metric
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
        metric = METRICS[self.metric]
        difference = self.candidate - self.baseline
        if self.low <= 0 <= self.high or abs(difference) <= max(
            metric.noticeable or 0, metric.relative * self.baseline
        ):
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


def compare(baseline: Trial, candidate: Trial) -> list[Change]:
    from scipy.special import stdtrit

    changes = []
    for name in (name for name in candidate.metrics if name in METRICS and METRICS[name].noticeable is not None):
        old, new = baseline.values(name), candidate.values(name)
        if seeds := [seed for seed in old if seed in new]:
            differences = [new[seed] - old[seed] for seed in seeds]
            mean, count = fmean(differences), len(seeds)
            margin = (
                float(stdtrit(count - 1, (1 + CONFIDENCE) / 2)) * stdev(differences) / sqrt(count)
                if count > 1
                else abs(mean)
            )
            before = fmean(old[seed] for seed in seeds)
            changes.append(Change(candidate.scenario.name, name, before, before + mean, mean - margin, mean + margin))
    return changes
