"""The verdict on one container's tree of timers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from math import inf
from typing import TYPE_CHECKING

from calibrate.advice.timers.nesting import Flaw, Nesting
from calibrate.check.baseline import Change
from calibrate.check.failures import WORSE
from calibrate.check.findings import ALSO_IN_BASELINE, Basis, Finding, Severity
from calibrate.check.timers.blocked import when_blocked
from calibrate.check.timers.harm import Harms
from calibrate.check.timers.problem import Problem
from calibrate.check.timers.regressions import Comparer, changed_values, sums_have_grown
from calibrate.check.timers.summary import TimerSummary, summaries, unjudged_in
from calibrate.check.timers.units import wrong_units
from calibrate.check.trials import Trials
from calibrate.check.unjudged import NotJudged
from calibrate.evidence.timers.replay import Replays, Values, with_timer_values
from calibrate.evidence.timers.workload import TimerWorkload, timer_workload
from calibrate.model.deployment import Deployment
from calibrate.model.keys import value_of
from calibrate.model.settings import Settings
from calibrate.model.timers.names import Names
from calibrate.model.timers.tree import Tree, timeout_key
from calibrate.sim.trial import Trial
from calibrate.sources.origin import BASELINE
from calibrate.supervision.worst_case import WorstCase

if TYPE_CHECKING:
    from calibrate.logs.tables import Logs

NOT_IN_BASELINE = "The baseline does not have this."
THE_PRICE = "That is the price of values that suit your workload."


@dataclass(frozen=True)
class TreeJudgement:
    findings: Sequence[Finding] = ()
    summaries: Sequence[TimerSummary] = ()
    trials: Sequence[Trial] = ()
    changes: Sequence[Change] = ()
    unjudged: Sequence[NotJudged] = ()
    bases: dict[str, Basis] = field(default_factory=dict)


class TreeJudge:
    def __init__(self, deployment: Deployment, logs: "Logs | None", trials: Trials, new_only: bool) -> None:
        self._deployment, self._config, self._logs = deployment, deployment.config, logs
        self._trials, self._new_only = trials, new_only
        self._names = Names(self._config)
        self._workload: TimerWorkload = timer_workload(self._config, logs)
        self._replays = Replays(self._workload, trials.first_seed)
        self._tree = self._workload.put_on(self._workload.tree)
        self._old: Tree | None = None

    def judgement(self, baseline: Deployment | None) -> TreeJudgement:
        tree, workload = self._tree, self._workload
        old = self._old = workload.put_on(Tree(baseline.config.settings.timers)) if baseline else None
        comparer = Comparer(workload, self._trials, self._names)
        scenarios = comparer.scenarios(old)
        problems = self._problems(tree, self._deployment)
        changes: list[Change] = []
        if baseline and old:
            findings = list(self._against(problems, old, baseline, partial(comparer.regressions, scenarios, tree)))
            changes = comparer.changes(scenarios, tree, old)
        else:
            findings = [self._finding(each, "error" if each.is_error else "warning") for each in problems]
        findings += self._notes(has_baseline_timers=baseline is None or bool(old))
        known = [name for name in tree if tree.knows_work_of(name)]
        return TreeJudgement(
            findings,
            summaries(tree, self._replays, self._names),
            self._trials.of([(scenario, Settings(timers=dict(tree))) for scenario in scenarios]) if old else [],
            changes,
            list(unjudged_in(self._config, workload, baseline.config if baseline else None)),
            {timeout_key(name): "observed" if workload.is_observed(name) else "declared" for name in known},
        )

    def _problems(self, tree: Tree, deployment: Deployment) -> list[Problem]:
        harms = [each for root in tree.roots for each in Harms(tree, root, self._replays, self._names).problems()]
        nesting = Nesting(tree, self._names)
        flaws = [
            Problem(
                rule=flaw.rule,
                timer=flaw.timer,
                key=flaw.key,
                text=flaw.text,
                is_error=flaw.is_error,
                find_remedy=partial(self._remedy, nesting, flaw),
            )
            for flaw in nesting.flaws()
        ]
        return [
            *harms,
            *wrong_units(deployment, tree, self._replays),
            *flaws,
            *when_blocked(tree, self._replays, self._names),
        ]

    def _remedy(self, nesting: Nesting, flaw: Flaw) -> Values:
        """The baseline's value comes first. None may harm the workload more, or be a regression."""
        tree, root = self._tree, self._tree.root_of(flaw.timer)
        undone = changed_values(tree, self._old) if self._old else {}
        before = self._replays.harm(tree, root) if tree.knows_work_of(root) else None
        for change in nesting.remedies(flaw, first=[{key: value} for key, value in undone.items()]):
            mended = with_timer_values(tree, change)
            after = before and self._replays.harm(mended, root)
            if before and after and after.is_too_much and after.share > before.share:
                continue
            if not (
                self._old and sums_have_grown(self._old, mended, root) and not sums_have_grown(self._old, tree, root)
            ):
                return change
        return {}

    def _against(
        self,
        problems: Sequence[Problem],
        old: Tree,
        baseline: Deployment,
        regressions_from: Callable[[Tree], Iterable[Problem]],
    ) -> Iterator[Finding]:
        before = {each.identity: each for each in self._problems(old, baseline)}
        regressions = list(regressions_from(old))
        added = [each for each in problems if not each.is_error and each.identity not in before]
        # What the baseline's own workload called for is no fault of the change.
        justified = with_timer_values(old, self._called_for(old)) if regressions or added else old
        unavoidable = {each.identity for each in self._problems(justified, baseline)} if justified != old else set()
        for problem in problems:
            was = before.get(problem.identity)
            if problem.is_error:
                is_old = was is not None and was.is_error and problem.size <= WORSE * was.size
                yield self._finding(
                    problem, *(("warning", ALSO_IN_BASELINE) if is_old and self._new_only else ("error",))
                )
            elif was or problem.rule == "in_doubt" or self._had_no_bound(problem, old):
                yield self._finding(problem, "warning")
            elif problem.identity in unavoidable:
                yield self._finding(problem, "warning", THE_PRICE)
            else:
                yield self._finding(problem, "error", NOT_IN_BASELINE)
        needless = {each.timer: each for each in (regressions_from(justified) if justified != old else regressions)}
        for problem in regressions:
            if problem.timer in needless:
                yield self._finding(needless[problem.timer], "error")
            else:
                yield self._finding(replace(problem, find_remedy=None), "warning", THE_PRICE)

    def _had_no_bound(self, problem: Problem, old: Tree) -> bool:
        """A lease is compared only with a finite sum, so to give its work a bound at last is no new fault."""
        name = problem.timer
        if (
            problem.rule != "too_short"
            or name not in old
            or (old[name].timeout or inf) > (self._tree[name].timeout or 0)
        ):
            return False
        return WorstCase(old, one_delivery=True).work_s(name) == inf

    def _called_for(self, old: Tree) -> Values:
        """The new values that go the way of the advice on the baseline, and at most twice as far."""
        if not any(map(old.knows_work_of, old)):
            return {}
        from calibrate.advice.timers.advise import advise_tree  # NumPy is slow to import.

        advised = {each.key: each for each in advise_tree(old, self._replays, self._names) if each.to_write}
        new, called_for = Settings(timers=dict(self._tree)), {}
        for key, was in changed_values(self._tree, old).items():
            value = value_of(new, key)
            if key in advised and isinstance(value, int | float):
                goal = advised[key].value
                start = was if isinstance(was, int | float) else inf
                if (start < value <= 2 * goal and start < goal) or goal <= value < start:
                    called_for[key] = value
        return called_for

    def _finding(self, problem: Problem, severity: Severity, remark: str = "") -> Finding:
        waivers = self._config.plan.waive
        waiver = waivers.get(problem.rule) or waivers.get(problem.key) or waivers.get(self._names.of(problem.key))
        sentences = [problem.text, f"Waived: {waiver.value}" if waiver else remark]
        if problem.find_remedy and not waiver:
            change = problem.find_remedy()
            if change or problem.is_error:
                sentences.append(
                    f"It passes with {self._names.settings(change)}." if change else "No value that was tried passes."
                )
        source, message = self._config.place_of(problem.key), " ".join(filter(None, sentences))
        return Finding("note" if waiver else severity, source, problem.key, message, problem.rule, problem.workload)

    def _notes(self, has_baseline_timers: bool) -> Iterator[Finding]:
        tree, workload, config = self._tree, self._workload, self._config
        has_calls = self._logs is not None and (bool(workload.calls) or config.has_only_timers)
        for name in tree.innermost() if has_calls else ():
            if name not in workload.logged and not (tree[name].preset == "approval" and tree[name].takes):
                count, key = workload.thin.get(name), f"timers.{name}.match"
                lack = f"only {count} healthy calls of {name}" if count else f"no call that matches {name}"
                instead = "its declared work stands in" if tree[name].takes else "its work is unknown"
                yield Finding("warning", config.place_of(key), key, f"The logs have {lack}, so {instead}.", "unmatched")
        for name, timer in tree.items():
            is_guessed = name in workload.logged and timer.inside and not timer.calls and not workload.recorded
            if is_guessed and not tree[timer.inside or name].quirks.is_client:
                key = f"timers.{name}.calls"
                message = f"The logs do not show how many calls of {name} a job makes, so 1 is assumed; set {key}."
                yield Finding("note", config.place_of(key), key, message)
        if not has_baseline_timers:
            yield Finding("note", BASELINE, "timers", "The baseline has no timers for this container to compare.")
