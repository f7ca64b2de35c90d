"""The verdict on our own settings: against the baseline, and with one finding for each change that mends them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from calibrate.advice.result import Advice
from calibrate.advice.workload import looseness
from calibrate.model.keys import DEFAULTS, key_named, value_of, with_values
from calibrate.model.loader import Config
from calibrate.model.settings import Settings
from calibrate.rules.finding import Finding, Values
from calibrate.rules.own_settings import miss, objection
from calibrate.rules.suite import Suite
from calibrate.search.settings import remedy
from calibrate.sim.schema import Scenario
from calibrate.sim.trial import Trial
from calibrate.verdict.comparison import Change, compare
from calibrate.verdict.scales import Scales

_BY_CHANCE = 0.02  # The share by which an objection may grow, and still be the same.


class OwnJudge:
    def __init__(self, suite: Suite, config: Config, old_config: Config | None, scales: Scales) -> None:
        self._suite, self._config, self._scales = suite, config, scales
        self._demands, self._new = suite.workload.demands, config.credited
        self._old = replace(old_config.credited, objectives=self._new.objectives) if old_config else None
        # Dropping a safeguard drops its scenario, and is still a regression.
        applied_before = suite.applying_to(old_config) if old_config else []
        dropped = [each for each in applied_before if not any(each is other for other in suite.scenarios)]
        self._compared = [*suite.scenarios, *dropped]
        self._changes_found: list[Values] = []
        self.trials = suite.trials(suite.scenarios, self._new)

    @property
    def changes(self) -> list[Change]:
        pairs = self._suite.pairs(self._compared, self._old, self._new) if self._old else []
        return [change for pair in pairs for change in compare(*pair)]

    def findings(self) -> list[Finding]:
        objections = filter(None, (objection(demand, self._config) for demand in self._demands.values()))
        found = [*map(self._objection_compared, objections), *(self._miss(each) for each in self.trials if each.misses)]
        weighed = [self._scales.weighed(each, self._config) for each in (*found, *self._regressions())]
        return list(map(self._if_it_is_a_price, weighed))

    def change_for(self, finding: Finding) -> Values:
        if finding.mends or not (finding.scenario and finding.is_mended_by):
            return finding.mends[0] if finding.mends else {}
        return remedy(finding.scenario, self._new, finding.is_mended_by)

    def breaks_nothing(self, other: Settings) -> bool:
        return self._newly_failed(other) is None

    def _objection_compared(self, finding: Finding) -> Finding:
        demand = self._demands[finding.rule]
        before, now = demand.objection(self._old) if self._old else None, demand.objection(self._new)
        if not (before and now and before.side == now.side):
            return finding
        has_grown = now.size > before.size + _BY_CHANCE * abs(before.size)
        return replace(finding, is_old=not has_grown and not self._has_moved_away_from(self.change_for(finding)))

    def _miss(self, trial: Trial) -> Finding:
        finding = miss(trial, self._suite)
        if not (self._old and self._scales.new_only and finding.severity == "error"):
            return finding
        missed_before = {each.metric for each in self._suite.trials([trial.scenario], self._old)[0].misses}
        if not missed_before >= {each.metric for each in trial.misses}:
            return finding
        mends = partial(self._suite.passes, trial.scenario)
        known = (each for each in self._changes_found if mends(with_values(self._new, each)))
        change = next(known, None) or self.change_for(finding)
        self._changes_found.append(change)
        return replace(finding, is_old=not self._has_moved_away_from(change), involves=tuple(change))

    def _has_moved_away_from(self, passing: Values) -> bool:
        """A metric can be as bad as it gets, while the setting gets worse still."""
        assert self._old
        for key in (key for key in passing if key_named(key).about.is_number):
            old, new, good = (
                looseness(each) for each in (value_of(self._old, key), value_of(self._new, key), passing[key])
            )
            if good <= old < new or new < old <= good:
                return True
        return False

    def _if_it_is_a_price(self, finding: Finding) -> Finding:
        """Where the remedy for a built-in scenario is one that the team's workload forbids, the workload wins."""
        is_a_miss = finding.scenario and not finding.mends and self._suite.is_built_in(finding.scenario)
        if not (is_a_miss and finding.severity == "error" and self._demands):
            return finding
        change = self.change_for(finding)
        key = self._newly_objected(with_values(self._new, change))
        if key is None or list(change) != [key] or value_of(self._new, key) is None:
            return finding
        if not _is_as_advised(self._demands[key].advice):
            return finding
        return replace(finding, severity="warning", remark=f"That is the price of a {key} that suits your workload.")

    def _regressions(self) -> Iterator[Finding]:
        for scenario in self._compared:
            if self._old and (worse := self._worse(scenario, self._old, self._new)):
                yield self._regression(scenario, self._old, worse[0])

    def _regression(self, scenario: Scenario, old: Settings, worse: Change) -> Finding:
        is_no_worse = partial(self._is_no_worse, scenario, old)
        undone = remedy(scenario, self._new, is_no_worse, reference=old)
        finding = Finding(
            rule=scenario.name,
            setting="supervisor",
            text=f"It is a regression in {scenario.name}",
            detail=f"{worse}.",
            severity="warning" if scenario.advisory else "error",
            workload=self._suite.workload.basis_of(scenario),
            mends=(undone,),
            scenario=scenario,
            is_mended_by=is_no_worse,
        )
        bought = self._newly_failed(with_values(self._new, undone))
        if bought is None:
            return finding
        # Something had to give. It is still an error to give up far more than our default does.
        defaults = {key: value_of(DEFAULTS, key) for key in undone}
        enough = with_values(self._new, defaults)
        is_theirs = finding.workload != "built-in" or any(key in self._demands for key in undone)
        overshoots = not all(_is_between(key, old, self._new) for key in undone)
        if overshoots and not is_theirs and self._worse(scenario, enough, self._new) and self.breaks_nothing(enough):
            return replace(finding, is_mended_by=partial(self._is_no_worse, scenario, enough), mends=(defaults,))
        return replace(finding, severity="note", remark=f"That is the price of passing {bought}.")

    def _worse(self, scenario: Scenario, old: Settings, new: Settings) -> Sequence[Change]:
        (pair,) = self._suite.pairs([scenario], old, new)
        return [change for change in compare(*pair) if change.verdict == "worse"]

    def _is_no_worse(self, scenario: Scenario, old: Settings, new: Settings) -> bool:
        return not self._worse(scenario, old, new)

    def _newly_objected(self, other: Settings) -> str | None:
        objected = (
            key for key, each in self._demands.items() if each.objection(other) and not each.objection(self._new)
        )
        return next(objected, None)

    def _newly_failed(self, other: Settings) -> str | None:
        """A demand or a scenario that the new settings pass, and these others do not."""
        if key := self._newly_objected(other):
            return f"your workload on {key}"
        for now, then in zip(self.trials, self._suite.trials(self._suite.scenarios, other), strict=True):
            if then.misses and not now.misses:
                return now.scenario.name
        return None


def _is_between(key: str, old: Settings, new: Settings) -> bool:
    """Whether the new value lies on the way from the old one to our default."""
    if not key_named(key).about.is_number:
        return bool(value_of(new, key) == value_of(DEFAULTS, key))
    was, now, default = (looseness(value_of(each, key)) for each in (old, new, DEFAULTS))
    return min(was, default) <= now <= max(was, default)


def _is_as_advised(advice: Advice) -> bool:
    return advice.action == "keep" and bool(advice.value <= 1.5 * advice.best and advice.best <= 1.5 * advice.value)
