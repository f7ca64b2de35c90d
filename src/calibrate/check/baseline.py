"""Comparing two configs on the same seeds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import sqrt
from statistics import fmean, stdev

from calibrate.check.findings import Finding
from calibrate.check.remedy import Values, culprits, remedy
from calibrate.check.trials import Trials
from calibrate.config import Settings
from calibrate.config.keys import spelled, with_values
from calibrate.config.loader import Config
from calibrate.history.metrics.metric import spoken_metric
from calibrate.sim.parts.catalog import METRICS
from calibrate.sim.scenario.schema import Scenario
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


class Baseline:
    """The `old` settings. `dropped` scenarios applied to them, and no longer apply to the new ones."""

    def __init__(
        self, trials: Trials, old: Settings, scenarios: Sequence[Scenario], dropped: Sequence[Scenario]
    ) -> None:
        self._trials = trials
        self._old = old
        self._applying = scenarios
        self._all = [*scenarios, *dropped]

    def changes(self, new: Settings) -> list[Change]:
        pairs = zip(self._trials.of(self._all, self._old), self._trials.of(self._all, new), strict=True)
        return [change for before, after in pairs for change in _compare(before, after)]

    def regressions(self, config: Config) -> Iterator[Finding]:
        """One finding for each remedy, which may mend several scenarios."""
        new = mended = config.credited
        for scenario in self._all:
            worse = self._worse(scenario, new)
            if not worse or self._is_no_worse(scenario, mended):
                continue
            change = remedy(scenario, new, partial(self._is_no_worse, scenario), reference=self._old)
            mended = with_values(mended, change)
            key = next(iter(change), "supervisor")
            message = f"{culprits(change, new)} is a regression in {scenario.name}: {worse[0]}."
            if bought := self._would_fail(new, change):
                yield Finding(
                    "warning", config.source_of(key), key, f"{message} That is the price of passing {bought}."
                )
            else:
                way_out = f"It passes with {spelled(change)}." if change else "No value that was tried passes."
                yield Finding("error", config.source_of(key), key, f"{message} {way_out}")

    def _worse(self, scenario: Scenario, settings: Settings) -> list[Change]:
        changes = _compare(self._trials.one(scenario, self._old), self._trials.one(scenario, settings))
        return [change for change in changes if change.verdict == "worse"]

    def _is_no_worse(self, scenario: Scenario, settings: Settings) -> bool:
        return not self._worse(scenario, settings)

    def _would_fail(self, new: Settings, change: Values) -> str | None:
        """A scenario that passes now, and would not after the change."""
        now = self._trials.of(self._applying, new)
        undone = self._trials.of(self._applying, with_values(new, change))
        for before, after in zip(now, undone, strict=True):
            if after.misses and not before.misses:
                return before.scenario.name
        return None


def _compare(baseline: Trial, candidate: Trial) -> Iterator[Change]:
    for name in candidate.metrics:
        if name not in METRICS or METRICS[name].noticeable is None:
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
