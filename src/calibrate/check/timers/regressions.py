"""What is worse than in the baseline: the sums of a job, and the metrics of replays on the same seeds."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import inf

from calibrate.check.baseline import Change, compare
from calibrate.check.timers.problem import Problem
from calibrate.check.trials import Trials
from calibrate.evidence.timers.replay import Values, jobs_scenario, with_timer_values
from calibrate.evidence.timers.workload import TimerWorkload
from calibrate.model.description import Judge
from calibrate.model.durations import spoken
from calibrate.model.keys import differences, key_named
from calibrate.model.settings import Settings
from calibrate.model.timers.names import Names
from calibrate.model.timers.tree import Tree, timeout_key
from calibrate.sim.scenario.schema import Fault, Scenario
from calibrate.supervision.worst_case import WorstCase
from calibrate.text import listed

SEEDS, EFFORT = 8, 0.04
MOST_GROWTH = 2
_BAD_DAY = (Fault(kind="call_hung", rate=0.02), Fault(kind="call_fails", rate=0.05))
_OUTAGE_JOBS = (0.2, 0.1)  # It begins after this share of the jobs, and lasts for that.


def changed_values(new: Tree, old: Tree) -> dict[str, object]:
    """The old values of the limits and counts that differ, in the timers that both have."""
    changed = differences(Settings(timers=dict(old)), Settings(timers=dict(new)))
    keys = [key for key in map(key_named, changed) if key.about.judge is Judge.TIMERS]
    return {key.name: changed[key.name] for key in keys if key.path[1] in new and key.path[1] in old}


class Comparer:
    def __init__(self, workload: TimerWorkload, trials: Trials, names: Names) -> None:
        self._workload, self._trials, self._names = workload, trials, names
        self._tree = workload.put_on(workload.tree)

    def scenarios(self, other: Tree | None) -> list[Scenario]:
        """Logged jobs are replayed whole only if the other tree has the same shape."""
        recorded = self._workload.recorded_for(other or self._tree)
        made = partial(
            jobs_scenario, tree=self._tree, workload=replace(self._workload, recorded=recorded), effort=EFFORT
        )
        scenarios = [made("your_jobs"), made("your_jobs_on_a_bad_day", faults=_BAD_DAY)]
        if self._workload.gap and any(timer.workers for timer in self._tree.values()):
            span_s = (scenarios[0].most_jobs or 0) * self._workload.gap.mean
            outage = Fault(kind="call_slow", factor=10, at=_OUTAGE_JOBS[0] * span_s, lasts=_OUTAGE_JOBS[1] * span_s)
            scenarios.append(made("your_jobs_after_an_overload", faults=[outage]))
        return [scenario.model_copy(update={"seeds": SEEDS}) for scenario in scenarios]

    def changes(self, scenarios: Sequence[Scenario], new: Tree, old: Tree) -> list[Change]:
        cases = [(scenario, Settings(timers=dict(tree))) for scenario in scenarios for tree in (old, new)]
        trials = self._trials.of(cases)
        changes = [change for pair in zip(trials[::2], trials[1::2], strict=True) for change in compare(*pair)]
        return [change for change in changes if self._counts(change, new)]

    def _counts(self, change: Change, tree: Tree) -> bool:
        """A job's metrics, and the hangs and duplicates of each timer. An overload is only about how long it lasts."""
        metric, _, name = change.metric.partition(":")
        if (change.scenario == "your_jobs_after_an_overload") != (metric == "overload_s"):
            return False
        if metric.endswith("_share") and 0 < change.candidate - change.baseline <= self._workload.allowed:
            return False
        return name in tree.roots or metric in ("hang_cost_s", "duplicated_share")

    def regressions(self, scenarios: Sequence[Scenario], new: Tree, old: Tree) -> Iterator[Problem]:
        """One for each job whose sums have grown, or else whose replays are worse."""
        for root in new.roots:
            worse = partial(self._worse, scenarios, root, old)
            if found := worse(new):
                undone = {
                    key: value
                    for key, value in changed_values(new, old).items()
                    if key.split(".")[1] in new.within(root)
                }
                back = _fewest(undone, new, worse)
                blamed = listed([self._names.current(key) for key in back or undone]) or "The new tree of timers"
                text = f"{blamed} is a regression: {found}."
                key = next(iter(back or undone), timeout_key(root))
                yield Problem(
                    rule="regression", timer=root, key=key, text=text, is_error=True, find_remedy=partial(dict, back)
                )

    def _worse(self, scenarios: Sequence[Scenario], root: str, old: Tree, new: Tree) -> str:
        if grown := sums_have_grown(old, new, root):
            return grown
        for change in self.changes(scenarios, new, old):
            if change.verdict == "worse" and change.metric.partition(":")[2] in new.within(root):
                return f"in {change.scenario}, {change}"
        return ""


def sums_have_grown(old: Tree, new: Tree, root: str) -> str:
    """Where a queue hands a job out without end, both sums are endless, so those of one delivery are compared too."""
    old_root = next((old.root_of(name) for name in new.within(root) if name in old), None)
    if old_root is None:
        return ""
    for what, one_delivery in (("a job", False), ("one delivery of a job", True)):
        before, after = WorstCase(old, one_delivery), WorstCase(new, one_delivery)
        was, now = before.most_attempts(old_root), after.most_attempts(root)
        if now > MOST_GROWTH * was:
            return f"the most attempts of {what} go from {was:,.0f} to {'no limit' if now == inf else f'{now:,.0f}'}"
        was, now = before.call_s(old_root), after.call_s(root)
        if now > MOST_GROWTH * was:
            return f"the worst case of {what} goes from {spoken(was)} to {'no bound' if now == inf else spoken(now)}"
    return ""


def _fewest(values: Values, tree: Tree, worse: Callable[[Tree], str]) -> Values:
    """As few of the values as still mend it, or none if all of them do not."""

    def mends(change: Values) -> bool:
        return not worse(with_timer_values(tree, change))

    if not values or not mends(values):
        return {}
    for key in list(values):
        rest = {other: value for other, value in values.items() if other != key}
        if rest and mends(rest):
            values = rest
    return values
