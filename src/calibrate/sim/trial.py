"""A scenario over all its seeds, judged against its expectations."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from calibrate.history.metrics.metric import Metrics, spoken_metric
from calibrate.model.settings import Settings
from calibrate.sim.kernel.context import Substitutes
from calibrate.sim.schema import Scenario
from calibrate.sim.simulate import simulate


@dataclass(frozen=True)
class Outcome:
    """One expectation: the mean over the seeds, and the seed that was furthest on the wrong side."""

    metric: str
    low: float | None
    high: float | None
    value: float | None
    worst_seed: int
    worst_value: float | None

    @property
    def met(self) -> bool:
        if self.low is None and self.high is None:  # Its objective is off.
            return True
        if self.value is None:
            return False
        high_enough = self.low is None or self.value >= self.low
        low_enough = self.high is None or self.value <= self.high
        return high_enough and low_enough

    @property
    def wanted(self) -> str:
        limits = (("at least", self.low), ("at most", self.high))
        words = [f"{word} {spoken_metric(self.metric, limit)}" for word, limit in limits if limit is not None]
        return " and ".join(words) or "anything"

    def __str__(self) -> str:
        return f"{self.metric} is {spoken_metric(self.metric, self.value)}, and should be {self.wanted}"


@dataclass(frozen=True)
class Trial:
    scenario: Scenario
    settings: Settings
    by_seed: dict[int, Metrics]

    @cached_property
    def metrics(self) -> Metrics:
        """The mean of each metric over the seeds in which it could be measured."""
        names = dict.fromkeys(name for metrics in self.by_seed.values() for name in metrics)
        return {name: self._mean(name) for name in names}

    def _mean(self, metric: str) -> float | None:
        values = self.values(metric)
        return fmean(values.values()) if values else None

    def values(self, metric: str) -> dict[int, float]:
        return {seed: value for seed, metrics in self.by_seed.items() if (value := metrics.get(metric)) is not None}

    @cached_property
    def outcomes(self) -> list[Outcome]:
        return [self._outcome(name, *bound.limits(self.settings)) for name, bound in self.scenario.expect.items()]

    def _outcome(self, metric: str, low: float | None, high: float | None) -> Outcome:
        values, mean = self.values(metric), self.metrics.get(metric)
        if mean is None:
            return Outcome(metric, low, high, None, min(self.by_seed), None)
        lower_is_worse = low is not None and (high is None or mean < low)
        worst = min if lower_is_worse else max
        seed = worst(values, key=values.__getitem__)
        return Outcome(metric, low, high, mean, seed, values[seed])

    @property
    def misses(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if not outcome.met]

    @property
    def telling_seed(self) -> int:
        """The seed to look at: the worst for the first miss, or else the first."""
        return self.misses[0].worst_seed if self.misses else min(self.by_seed)


def seeds_of(scenario: Scenario, first: int | None = None) -> range:
    first = scenario.first_seed if first is None else first
    return range(first, first + scenario.seeds)


def measure(
    scenario: Scenario, settings: Settings, seeds: Sequence[int], substitutes: Substitutes | None = None
) -> dict[int, Metrics]:
    return {seed: simulate(scenario, settings, seed, substitutes=substitutes).metrics for seed in seeds}


def run_trial(
    scenario: Scenario, settings: Settings, seeds: Sequence[int] | None = None, substitutes: Substitutes | None = None
) -> Trial:
    return Trial(scenario, settings, measure(scenario, settings, seeds or seeds_of(scenario), substitutes))
