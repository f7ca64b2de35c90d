"""What is worse than in the baseline: the sums of a job, and the metrics of replays on the same seeds."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from math import inf

from calibrate.evidence.timers.evidence import Evidence
from calibrate.evidence.timers.replay import jobs_scenario
from calibrate.model.description import Judge
from calibrate.model.durations import spoken
from calibrate.model.keys import keys_in, value_of
from calibrate.model.loaded_tree import LoadedTree
from calibrate.model.timers.tree import timeout_key
from calibrate.rules.case import Case
from calibrate.rules.finding import Finding, Values
from calibrate.rules.trials import Trials
from calibrate.search.settings import fewest
from calibrate.sim.schema import Fault, Scenario
from calibrate.sim.trial import Trial
from calibrate.supervision.worst_case import WorstCase
from calibrate.text import listed
from calibrate.verdict.comparison import Change, compare

SEEDS, EFFORT = 8, 0.04
MOST_GROWTH = 2
_BAD_DAY = (Fault(kind="call_hung", rate=0.02), Fault(kind="call_fails", rate=0.05))
_OUTAGE_JOBS = (0.2, 0.1)  # It begins after this share of the jobs, and lasts for that.


def values_that_differ(tree: LoadedTree, other: LoadedTree) -> dict[str, object]:
    """The limits and counts of `tree` that are not the other's, in the timers that both have."""
    changed = {name: timer for name, timer in tree.items() if name in other and timer != other[name]}
    ours, theirs = tree.as_settings(), other.as_settings()
    keys = [
        key for name in changed for key in keys_in(changed[name], ("timers", name)) if key.about.judge is Judge.TIMERS
    ]
    return {
        key.name: value_of(ours, key.name) for key in keys if value_of(ours, key.name) != value_of(theirs, key.name)
    }


def longer_limits(new: LoadedTree, old: LoadedTree) -> list[str]:
    """The names of those timers."""
    return [name for name in new if name in old and (new[name].timeout or inf) > (old[name].timeout or inf)]


class Comparer:
    """For one kind of job. Logged jobs are replayed whole only if the old tree has the same shape."""

    def __init__(self, new: LoadedTree, old: LoadedTree, evidence: Evidence, trials: Trials) -> None:
        self._trials, self._allowed = trials, evidence.allowed
        made = partial(
            jobs_scenario, tree=new, evidence=replace(evidence, recorded=evidence.recorded_for(old)), effort=EFFORT
        )
        scenarios = [made("your_jobs"), made("your_jobs_on_a_bad_day", faults=_BAD_DAY)]
        if evidence.gap and any(timer.workers for timer in new.values()):
            span_s = (scenarios[0].most_jobs or 0) * evidence.gap.mean
            outage = Fault(kind="call_slow", factor=10, at=_OUTAGE_JOBS[0] * span_s, lasts=_OUTAGE_JOBS[1] * span_s)
            scenarios.append(made("your_jobs_after_an_overload", faults=[outage]))
        self._scenarios: Sequence[Scenario] = [each.model_copy(update={"seeds": SEEDS}) for each in scenarios]

    def trials(self, tree: LoadedTree) -> list[Trial]:
        return self._trials.of([(scenario, tree.as_settings()) for scenario in self._scenarios])

    def changes(self, new: LoadedTree, old: LoadedTree) -> list[Change]:
        pairs = zip(self.trials(old), self.trials(new), strict=True)
        return [change for pair in pairs for change in compare(*pair) if self._counts(change, new)]

    def regression(self, case: Case, old: LoadedTree) -> Finding | None:
        """With unknown work, a longer limit may save healthy jobs, so that is only a warning."""
        new, worse = case.tree, partial(self._worse, old)
        if not (found := worse(new)):
            return None
        undone = values_that_differ(old, new)
        back = _fewest(undone, new, worse)
        unknown = [timeout_key(name) for name in longer_limits(new, old) if name not in case.needs]
        blamed = listed([case.names.current(key) for key in back or undone]) or "The new tree of timers"
        return Finding(
            rule="regression",
            setting=next(iter(back or undone), timeout_key(case.root)),
            subject=case.root,
            text=f"It is a regression: {found}",
            detail=f"{blamed} is to blame.",
            severity="warning" if back and back.keys() <= set(unknown) else "error",
            mends=(back,) if back else (),
        )

    def _counts(self, change: Change, tree: LoadedTree) -> bool:
        """A job's metrics, and the hangs and duplicates of each timer. An overload is only about how long it lasts."""
        metric, _, name = change.metric.partition(":")
        if (change.scenario == "your_jobs_after_an_overload") != (metric == "overload_s"):
            return False
        if metric.endswith("_share") and 0 < change.candidate - change.baseline <= self._allowed:
            return False
        return name in tree.roots or metric in ("hang_cost_s", "duplicated_share")

    def _worse(self, old: LoadedTree, new: LoadedTree) -> str:
        if old == new:
            return ""
        if grown := _sums_have_grown(old, new):
            return grown
        return next((f"in {each.scenario}, {each}" for each in self.changes(new, old) if each.verdict == "worse"), "")


def _sums_have_grown(old: LoadedTree, new: LoadedTree) -> str:
    """Where a queue hands a job out without end, both sums are endless, so those of one delivery are compared too."""
    (old_root,), (root,) = old.roots, new.roots
    for what, one_delivery in (("a job", False), ("one delivery of a job", True)):
        before, after = WorstCase(old, one_delivery), WorstCase(new, one_delivery)
        was, now = before.most_attempts(old_root), after.most_attempts(root)
        if now > MOST_GROWTH * was:
            return f"the most attempts of {what} go from {was:,.0f} to {'no limit' if now == inf else f'{now:,.0f}'}"
        was, now = before.call_s(old_root), after.call_s(root)
        if now > MOST_GROWTH * was:
            return f"the worst case of {what} goes from {spoken(was)} to {'no bound' if now == inf else spoken(now)}"
    return ""


def _fewest(values: Values, tree: LoadedTree, worse: Callable[[LoadedTree], str]) -> Values:
    """As few of the values as still mend it, or none if all of them do not."""
    if not values or worse(tree.with_values(values)):
        return {}
    return fewest(values, lambda rest: not worse(tree.with_values(rest)), list(values))
