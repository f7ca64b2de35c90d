"""The verdict on a config's timers, one kind of job at a time. `check` and `suggest` both take theirs from here."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from calibrate.evidence.timers.gathering import evidence_on
from calibrate.evidence.timers.replay import Done, Replays
from calibrate.model.loader import Config
from calibrate.model.timers.tree import timeout_key, timer_of
from calibrate.rules.case import Case
from calibrate.rules.catalog import TIMER_RULES
from calibrate.rules.finding import Finding, Values
from calibrate.rules.trials import Trials
from calibrate.search.timers import Remedies, Search
from calibrate.text import continued
from calibrate.verdict.regressions import Comparer, longer_limits
from calibrate.verdict.scales import Scales
from calibrate.verdict.timer_baseline import Baseline

if TYPE_CHECKING:
    from calibrate.logs.tables import Logs

NO_VALUE = "No value that was tried passes."


class TreeJudge:
    """`reread` gives the evidence as another config would see it, where that can differ."""

    def __init__(
        self,
        case: Case,
        scales: Scales,
        baseline: Baseline | None = None,
        reread: Callable[[Config], Replays] | None = None,
    ) -> None:
        self.case, self.baseline, self._scales, self._reread = case, baseline, scales, reread
        self.search = Search(case, self._weigh)
        self._remedies: dict[frozenset[tuple[str, object]], Remedies] = {}

    def remedies(self, start: Values | None = None) -> Remedies:
        """`start` has values that are already chosen, as for another container that shares their line."""
        own = {key: value for key, value in (start or {}).items() if timer_of(key) in self.case.tree}
        if (asked := frozenset(own.items())) not in self._remedies:
            found = self._remedies[asked] = self._on_their_own_evidence(self.search.remedies(own))
            self._remedies.setdefault(frozenset(found.values.items()), found)
        return self._remedies[asked]

    def findings(self) -> Iterator[Finding]:
        remedies = self.remedies()
        yield from map(self._with_its_remedy, self._one_for_each_cause())
        for finding in filter(self.search.is_new, remedies.left):
            text = f"With the values that pass, {continued(finding.text)}"
            yield replace(
                finding, severity="note", text=text, mends=(), way_out=remedies.redesigns.get(finding.identity, "")
            )

    def errors(self) -> list[Finding]:
        """Those of the `findings`, without the search for values that would clear the warnings too."""
        return [self._with_its_remedy(each) for each in self._one_for_each_cause() if each.severity == "error"]

    def _one_for_each_cause(self) -> Iterator[Finding]:
        """An error stands for the others on its setting, unless they would outlast the remedies."""
        remedies = self.remedies()
        left = {each.identity for each in remedies.left}
        errors: dict[str, Finding] = {}
        for each in sorted(self.search.at_first, key=lambda each: each.workload is None):
            if each.severity == "error":
                errors.setdefault(each.setting, each)
        for finding in self.search.at_first:
            first = errors.get(finding.setting, finding)
            goes_with_it = (
                finding.severity == "error" or finding.identity not in left or first.identity in remedies.redesigns
            )
            if first is finding or finding.severity == "note" or finding.is_a_cause or not goes_with_it:
                yield finding

    def _with_its_remedy(self, finding: Finding) -> Finding:
        remedies = self.remedies()
        after = {each.identity: each for each in remedies.left}.get(finding.identity)
        if finding.severity == "warning" and not finding.remark and after and (hints := self._hints_for(after)):
            return replace(finding, mends=(), way_out=f"It passes with {self.case.names.settings(hints)}.")
        if finding.severity != "error":
            return replace(finding, mends=())
        if after and after.severity == "error":
            return replace(finding, mends=(), way_out=remedies.redesigns.get(finding.identity, NO_VALUE))
        own_first = sorted(remedies.values, key=lambda key: key != finding.setting)
        return replace(finding, mends=({key: remedies.values[key] for key in own_first},), way_out="")

    def _hints_for(self, warning: Finding) -> Values:
        is_cleared = all(each.identity != warning.identity for each in self._hints.left)
        return self._hints.values if is_cleared and warning.mends else {}

    @cached_property
    def _hints(self) -> Remedies:
        return self.search.beyond(self.remedies())

    def _weigh(self, case: Case) -> Sequence[Finding]:
        found = TIMER_RULES.findings(case)
        if self.baseline is None:
            return [self._scales.weighed(each, case.config) for each in found]
        found = [self._scales.weighed(self.baseline.compared(each, case), case.config) for each in found]
        # Its replays are slow, so the search leaves them until nothing else is wrong.
        if case is self.case or all(each.severity != "error" for each in found):
            raised = {timeout_key(name): case.tree[name].timeout for name in longer_limits(case.tree, self.case.tree)}
            if regression := self.baseline.regression(case, justified=raised):
                found.append(self._scales.weighed(regression, case.config))
        return found

    def _on_their_own_evidence(self, remedies: Remedies) -> Remedies:
        """A log is read by the timeouts in force, so the next check may see other work in it."""
        tree, logged = self.case.tree, self.case.evidence.logged
        changed = [name for name in tree if tree[name].traits.cancels and timeout_key(name) in remedies.values]
        inner = [logged[each] for name in changed for each in tree.within(name) if each in logged]
        if not self._reread or not any(each.hangs or each.slow for each in inner):
            return remedies
        replays = self._reread(self.case.config.with_new_values(remedies.values))
        case = next(each for each in Case.each_of(self.case.config, replays) if each.root == self.case.root)
        return Search(case, self._weigh).remedies(remedies.values)


def tree_judges(
    config: Config,
    logs: "Logs | None",
    scales: Scales,
    trials: Trials,
    old_config: Config | None = None,
    done: Done | None = None,
) -> list[TreeJudge]:
    done = {} if done is None else done

    def replays_for(config: Config) -> Replays:
        return Replays(evidence_on(config, logs, old_config.settings if old_config else None), trials.first_seed, done)

    def unwaived(case: Case) -> list[Finding]:
        return [Scales(scales.waivers).weighed(each, case.config) for each in TIMER_RULES.findings(case)]

    replays, judges = replays_for(config), []
    old_cases = Case.each_of(old_config, replays) if old_config else []
    for case in Case.each_of(config, replays):
        old = next((each for name in case.tree for each in old_cases if name in each.tree), None)
        baseline = Baseline(old, Comparer(case.tree, old.tree, replays.evidence, trials), unwaived) if old else None
        judges.append(TreeJudge(case, scales, baseline, replays_for))
    return judges
