"""Each way in which a config falls short on its workload, with a test of whether other settings would mend it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from calibrate.advice.result import Advice
from calibrate.check.baseline import Change, compare
from calibrate.check.findings import ALSO_IN_BASELINE, Basis, Severity
from calibrate.check.remedy import Values, remedy
from calibrate.check.suite import Suite
from calibrate.check.workload import Rule
from calibrate.model.keys import DEFAULTS, value_of, with_values
from calibrate.model.settings import Settings
from calibrate.sim.scenario.schema import Scenario
from calibrate.sim.trial import Trial

WORSE = 1.2  # An objection has grown if its size has by this factor.


@dataclass(frozen=True, kw_only=True)
class Failure:
    """`text` follows the settings that are to blame. `excuse` says why it is less than an error."""

    rule: str
    text: str
    workload: Basis
    is_mended_by: Callable[[Settings], bool]
    find_remedy: Callable[[], Values]
    setting: str  # To blame, if no remedy shows another.
    scenario: Scenario | None = None
    is_regression: bool = False
    severity: Severity = "error"
    excuse: str = ""

    def excused(self, severity: Severity, excuse: str) -> "Failure":
        return replace(self, severity=severity, excuse=excuse)


class Failures:
    """`old` are the baseline's settings. `dropped` scenarios applied to those, and no longer apply to the new ones."""

    def __init__(
        self, suite: Suite, new: Settings, old: Settings | None, dropped: Sequence[Scenario], new_only: bool
    ) -> None:
        self._suite, self._new, self._rules = suite, new, suite.workload.rules
        self._old = old and replace(old, objectives=new.objectives)
        self._compared = [*suite.scenarios, *dropped]
        self._new_only = new_only
        self.trials = suite.trials(suite.scenarios, new)
        pairs = suite.pairs(self._compared, self._old, new) if self._old else []
        self.changes = [change for pair in pairs for change in compare(*pair)]

    def all(self) -> list[Failure]:
        objections = filter(None, map(self._objection, self._rules.values()))
        misses = [self._miss(trial) for trial in self.trials if trial.misses]
        return [*objections, *misses, *self._regressions()]

    def _objection(self, rule: Rule) -> Failure | None:
        if (objection := rule.objection(self._new)) is None:
            return None
        key, value = rule.advice.key, rule.advice.value
        passes = value is not None and rule.objection(with_values(self._new, {key: value})) is None
        failure = Failure(
            rule=key,
            text=objection.text,
            workload=rule.basis,
            is_mended_by=lambda settings: rule.objection(settings) is None,
            find_remedy=lambda: {key: value} if passes else {},
            setting=key,
        )
        before = rule.objection(self._old) if self._old and self._new_only else None
        if before and before.side == objection.side and objection.size <= before.size + (WORSE - 1) * abs(before.size):
            return failure.excused("warning", ALSO_IN_BASELINE)
        return failure

    def _miss(self, trial: Trial) -> Failure:
        scenario, miss = trial.scenario, trial.misses[0]
        passes = partial(self._suite.passes, scenario)
        failure = Failure(
            rule=scenario.name,
            text=f'fails "{scenario.title or scenario.name}" ({scenario.name}): {miss}',
            workload=self._suite.workload.basis_of(scenario),
            is_mended_by=passes,
            find_remedy=partial(remedy, scenario, self._new, passes),
            setting=scenario.expect[miss.metric].objective or "supervisor",
            scenario=scenario,
            severity="warning" if scenario.advisory else "error",
        )
        if failure.severity != "error":
            return failure
        if self._old and self._new_only:
            missed_before = {each.metric for each in self._suite.trials([scenario], self._old)[0].misses}
            if missed_before >= {each.metric for each in trial.misses}:
                return failure.excused("warning", ALSO_IN_BASELINE)
        if self._rules and self._suite.is_built_in(scenario) and (key := self._only_way_to_suit(failure)):
            return failure.excused("warning", f"That is the price of a {key} that suits your workload.")
        return failure

    def _only_way_to_suit(self, failure: Failure) -> str | None:
        """The key, if the remedy is one that the team's workload forbids, and the value is within what it advises."""
        change = failure.find_remedy()
        key = self._newly_objected(with_values(self._new, change))
        if key is None or list(change) != [key]:
            return None
        advice = self._rules[key].advice
        return key if value_of(self._new, key) is not None and advice.action == "keep" and _is_fitted(advice) else None

    def _regressions(self) -> Iterator[Failure]:
        if self._old is None:
            return
        for scenario in self._compared:
            if worse := self._worse(scenario, self._old, self._new):
                yield self._regression(scenario, self._old, worse[0])

    def _regression(self, scenario: Scenario, old: Settings, worse: Change) -> Failure:
        is_no_worse = partial(self._is_no_worse, scenario, old)
        undone = remedy(scenario, self._new, is_no_worse, reference=old)
        failure = Failure(
            rule=scenario.name,
            text=f"is a regression in {scenario.name}: {worse}",
            workload=self._suite.workload.basis_of(scenario),
            is_mended_by=is_no_worse,
            find_remedy=lambda: undone,
            setting="supervisor",
            scenario=scenario,
            is_regression=True,
            severity="warning" if scenario.advisory else "error",
        )
        bought = self._newly_failed(with_values(self._new, undone))
        if bought is None:
            return failure
        # Something had to give. It is still an error to give up far more than our default does.
        defaults = {key: value_of(DEFAULTS, key) for key in undone}
        enough = with_values(self._new, defaults)
        is_theirs = failure.workload != "built-in" or any(key in self._rules for key in undone)
        if not is_theirs and self._worse(scenario, enough, self._new) and self._newly_failed(enough) is None:
            is_near_enough = partial(self._is_no_worse, scenario, enough)
            return replace(failure, is_mended_by=is_near_enough, find_remedy=lambda: defaults)
        return failure.excused("warning", f"That is the price of passing {bought}.")

    def _worse(self, scenario: Scenario, old: Settings, new: Settings) -> list[Change]:
        (pair,) = self._suite.pairs([scenario], old, new)
        return [change for change in compare(*pair) if change.verdict == "worse"]

    def _is_no_worse(self, scenario: Scenario, old: Settings, new: Settings) -> bool:
        return not self._worse(scenario, old, new)

    def _newly_objected(self, other: Settings) -> str | None:
        objected = (key for key, rule in self._rules.items() if rule.objection(other) and not rule.objection(self._new))
        return next(objected, None)

    def _newly_failed(self, other: Settings) -> str | None:
        """A rule or a scenario that the new settings pass, and these others do not."""
        if key := self._newly_objected(other):
            return f"your workload on {key}"
        for now, then in zip(self.trials, self._suite.trials(self._suite.scenarios, other), strict=True):
            if then.misses and not now.misses:
                return now.scenario.name
        return None

    def breaks_nothing(self, other: Settings) -> bool:
        return self._newly_failed(other) is None


def _is_fitted(advice: Advice) -> bool:
    return bool(advice.value <= 1.5 * advice.best and advice.best <= 1.5 * advice.value)
