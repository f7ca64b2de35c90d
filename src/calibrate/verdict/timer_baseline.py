"""The findings on one kind of job, beside those of its baseline. A change is judged by the harm that it does."""

from dataclasses import replace
from functools import cached_property
from math import inf

from calibrate.model.keys import value_of
from calibrate.model.timers.tree import timeout_key, timer_of
from calibrate.rules.case import Case
from calibrate.rules.catalog import TIMER_RULES
from calibrate.rules.finding import Finding, Values
from calibrate.search.timers import Search, Weigh
from calibrate.supervision.worst_case import WorstCase
from calibrate.verdict.regressions import Comparer, longer_limits, values_that_differ

NOT_IN_BASELINE = "The baseline does not have this."
THE_PRICE = "That is the price of values that the baseline needed."
_BY_CHANCE = 1e-4  # Of a share of jobs, as a replay is no longer than it needs to be.


class Baseline:
    """`old` is under the new config's workload. `weigh` gives the findings that nobody has waived."""

    def __init__(self, old: Case, comparer: Comparer, weigh: Weigh) -> None:
        self.old, self.comparer, self._weigh = old, comparer, weigh
        self._before = {each.identity: each for each in TIMER_RULES.findings(old)}

    def compared(self, finding: Finding, new: Case) -> Finding:
        """A warning of harm that the baseline lacks is an error."""
        was = self._before.get(finding.identity)
        if finding.severity == "error":
            is_no_worse = was is not None and was.severity == "error" and finding.size <= was.size + _BY_CHANCE
            return replace(finding, is_old=is_no_worse or self._had_no_bound(finding, new))
        if was or finding.severity == "note" or not finding.is_harm or self._had_no_bound(finding, new):
            return finding
        if finding.identity in self._unavoidable:
            return replace(finding, remark=THE_PRICE)
        undone = values_that_differ(self.old.tree, new.tree)
        own = {key: value for key, value in undone.items() if key in (finding.setting, *finding.involves)}
        saving = {timeout_key(name) for name in self._saving(new)}
        back = {key: value for key, value in (own or undone).items() if key not in saving}
        mends = (back, *finding.mends) if back else finding.mends
        return replace(finding, severity="error", remark=NOT_IN_BASELINE, mends=mends, or_fitted=None)

    def regression(self, new: Case, justified: Values) -> Finding | None:
        """What the baseline called for is no fault of the change, and nor are the `justified` values."""
        saving = {timeout_key(name): new.tree[name].timeout for name in self._saving(new)}
        shared = {key: value for key, value in justified.items() if timer_of(key) in self.old.tree}
        old = self.old.tree.with_values({**saving, **shared, **self._asked_for(new)})
        if self.comparer.regression(new, old) is None:
            return None
        return self.comparer.regression(new, old.with_values(self._advised_for(new)))

    def called_for(self, new: Case) -> Values:
        return {**self._asked_for(new), **self._advised_for(new)}

    def _saving(self, new: Case) -> list[str]:
        """The timers whose longer limits save healthy work."""
        longer = [name for name in longer_limits(new.tree, self.old.tree) if name in new.needs]
        limits = {name: (self.old.tree[name].runs_out_after, new.tree[name].runs_out_after) for name in longer}
        return [
            name
            for name, (old, now) in limits.items()
            if new.needs[name].share_over(old) > new.needs[name].share_over(now)
        ]

    def _asked_for(self, new: Case) -> Values:
        """By the baseline's own findings."""
        asked: dict[str, float] = {}
        for mend in (mend for finding in self._before.values() for mend in finding.mends):
            asked |= {key: max(value, asked.get(key, 0)) for key, value in mend.items()}
        return self._towards(asked, new)

    def _advised_for(self, new: Case) -> Values:
        return self._towards(self._advice, new) if values_that_differ(new.tree, self.old.tree) else {}

    def _towards(self, goals: Values, new: Case) -> Values:
        """The new values that go the way of these, and at most twice as far."""
        found = {}
        for key, value in values_that_differ(new.tree, self.old.tree).items():
            was = value_of(self.old.config.settings, key)
            start = was if isinstance(was, int | float) else inf
            if key in goals and isinstance(value, int | float):
                goal = goals[key]
                if (start < goal and start < value <= 2 * goal) or goal <= value < start:
                    found[key] = value
        return found

    @cached_property
    def _advice(self) -> Values:
        from calibrate.search.advise import Adviser  # NumPy is slow to import.

        search = Search(self.old, self._weigh)
        return Adviser(self.old, search, search.remedies()).values()

    @cached_property
    def _unavoidable(self) -> set[tuple[str, str]]:
        """The findings that our own advice on the baseline would bring."""
        return {each.identity for each in TIMER_RULES.findings(self.old.with_values(self._advice))}

    def _had_no_bound(self, finding: Finding, new: Case) -> bool:
        """To give the work inside a lease or a grace period a bound at last is no new fault."""
        name, old = timer_of(finding.setting) or "", self.old.tree
        if finding.rule != "too_short" or name not in old or old[name].runs_out_after > new.tree[name].runs_out_after:
            return False
        return WorstCase(old, one_delivery=True).work_s(name) == inf
