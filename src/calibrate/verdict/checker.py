"""The check of one deployment: does it meet its objectives on its workload, and is it no worse than its baseline?"""

from collections.abc import Hashable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from calibrate.advice.choice_of_workload import workload_of
from calibrate.evidence import coverage
from calibrate.evidence.samples import Basis
from calibrate.model.deployment import Deployment
from calibrate.model.keys import find_key, key_named
from calibrate.model.loader import Config
from calibrate.model.timers.tree import timeout_key, timer_of
from calibrate.rules.catalog import DEPLOYMENT_RULES
from calibrate.rules.finding import SEVERITIES, Finding, Values
from calibrate.rules.own_settings import doubts
from calibrate.rules.suite import Suite
from calibrate.rules.trials import Trials
from calibrate.sim.schema import Scenario
from calibrate.sim.sweep import Sweep
from calibrate.sim.trial import Trial
from calibrate.sources.origin import DEFAULT, Origin
from calibrate.verdict.causes import all_together, by_cause
from calibrate.verdict.comparison import Change
from calibrate.verdict.own_settings import OwnJudge
from calibrate.verdict.scales import Scales
from calibrate.verdict.summary import TimerSummary, summaries
from calibrate.verdict.timers import TreeJudge, tree_judges
from calibrate.verdict.unjudged import NotJudged, unjudged_settings, unjudged_timers

if TYPE_CHECKING:
    from calibrate.logs.tables import Logs


@dataclass(frozen=True, kw_only=True)
class Terms:
    """`extra` scenarios always run, and `required` keys must be set by a file."""

    extra: Sequence[Scenario] = ()
    logs: "Logs | None" = None
    required: Sequence[str] = ()
    new_only: bool = False
    strict: bool = False


@dataclass(frozen=True)
class Replayed:
    """All that takes a replay. It names no container, so those that are alike share it.

    `own_values` are the remedies for our own settings, and `bases` the workload of each that the team's own judged.
    """

    findings: Sequence[Finding]
    own_values: Values
    trees: Sequence[TreeJudge]
    timers: Sequence[TimerSummary]
    trials: Sequence[Trial]
    changes: Sequence[Change]
    bases: Mapping[str, Basis]


@dataclass(frozen=True)
class Judgement:
    """Each of the `findings` has its source."""

    deployment: Deployment
    findings: Sequence[Finding]
    replayed: Replayed
    assumed: Sequence[str]
    unjudged: Sequence[NotJudged]

    @property
    def passed(self) -> bool:
        return all(finding.severity != "error" for finding in self.findings)

    def values(self, start: Values) -> Values:
        """That pass, given these. For our own settings, the first container to ask for a value decides."""
        inspected = {key: value for each in self.findings for mend in each.mends for key, value in mend.items()}
        own = {**inspected, **self.replayed.own_values}
        values = {key: start.get(key, value) for key, value in own.items() if key_named(key).section != "timers"}
        for tree in self.replayed.trees:
            values |= tree.remedies(start).values
        return values


class Checker:
    def __init__(self, sweep: Sweep, built_in: Sequence[Scenario], terms: Terms | None = None) -> None:
        self.built_in, self.terms = built_in, terms or Terms()
        self._trials = Trials(sweep)
        self._replayed: dict[Hashable, Replayed] = {}

    def judge(
        self, deployment: Deployment, baseline: Deployment | None = None, borrowed: Set[Path] = frozenset()
    ) -> Judgement:
        scales = Scales(deployment.config.plan.waive, self.terms.new_only, borrowed)
        inspected, config = self._inspect(deployment)
        before, old_config = self._inspect(baseline) if baseline else ([], None)
        said_before = {each.message for each in before}
        inspected = [scales.weighed(replace(each, is_old=each.message in said_before), config) for each in inspected]
        inspected = [each if each.severity == "error" else replace(each, mends=()) for each in inspected]

        alike = (_signature(config, scales), old_config and _signature(old_config, scales))
        if alike not in self._replayed:
            self._replayed[alike] = self._replay(config, old_config, scales)
        replayed = self._replayed[alike]
        findings = [_placed(each, deployment) for each in (*inspected, *replayed.findings)]
        findings.sort(key=lambda finding: SEVERITIES.index(finding.severity))
        unjudged = [*unjudged_settings(config, replayed.bases, old_config)]
        unjudged += [each for tree in replayed.trees for each in unjudged_timers(tree, config, old_config)]
        return Judgement(deployment, findings, replayed, coverage.assumed(config), unjudged)

    def _inspect(self, deployment: Deployment) -> tuple[list[Finding], Config]:
        """What needs no replay, and the config to replay: a value in the wrong unit is put right, to be blamed once."""
        config, findings = deployment.config, DEPLOYMENT_RULES.findings(deployment)
        for key in self.terms.required:
            if key not in config.sources:
                text = f"{key} is required, and none of the files sets it"
                findings.append(Finding(rule="required", setting=key, text=text, source=DEFAULT))
        for each in self.terms.extra:
            if each.lacks_timers_in(config.settings):
                text, source = (
                    f"{each.name} was not run: its jobs need timers, and none applies here",
                    Origin(label=each.source),
                )
                findings.append(Finding(rule=each.name, setting="timers", text=text, severity="warning", source=source))
        for finding in findings:
            if finding.rule == "units":
                config = config.with_value(
                    finding.setting, finding.mends[0][finding.setting], config.sources[finding.setting]
                )
        return findings, config

    def _replay(self, config: Config, old_config: Config | None, scales: Scales) -> Replayed:
        workload = workload_of(config, self.terms.logs)
        extra = [each for each in self.terms.extra if not each.lacks_timers_in(config.settings)]
        suite = Suite(self._trials, workload, config, self.built_in, extra)
        own = OwnJudge(suite, config, old_config, scales)
        findings = list(by_cause(own, config))
        own_values = all_together(findings, config, lambda mended: OwnJudge(suite, mended, old_config, scales))
        findings += [scales.weighed(each, config) for each in doubts(workload, config)]

        trees = tree_judges(config, self.terms.logs, scales, self._trials, old_config) if config.settings.timers else []
        trials, changes = list(own.trials), own.changes
        bases: dict[str, Basis] = {key: demand.basis for key, demand in workload.demands.items()}
        for tree in trees:
            case = tree.case
            findings += tree.findings()
            bases |= {timeout_key(name): case.evidence.basis_of(name) for name in case.needs}
            if tree.baseline:
                trials += tree.baseline.comparer.trials(case.tree)
                changes += tree.baseline.comparer.changes(case.tree, tree.baseline.old.tree)
        timers = [each for tree in trees for each in summaries(tree.case)]
        return Replayed(findings, own_values, trees, timers, trials, changes, bases)


def _signature(config: Config, scales: Scales) -> Hashable:
    """All of a config that a finding can depend on, but for its places."""
    names = [(key, at.variable, at.is_a_default, scales.is_borrowed(key, config)) for key, at in config.sources.items()]
    texts = [(each.value, each.secret) for each in config.variables.values()]
    fields = [
        (timer, name, each.value) for timer in config.containers for name, each in config.fields_of(timer).items()
    ]
    plan = [(name, entry.written) for name, entry in (*config.plan.workload.items(), *config.plan.waive.items())]
    return config.settings, tuple(names), tuple(texts), tuple(fields), tuple(plan)


def _placed(finding: Finding, deployment: Deployment) -> Finding:
    config, key = deployment.config, find_key(finding.setting)
    fallback = key.about.fallback if key and finding.setting not in config.sources else None
    source = finding.source or config.place_of(fallback or finding.setting)
    reads = config.containers.get(timer_of(finding.setting) or "")
    container = source.container or (reads.name if reads else deployment.name)
    return replace(finding, source=source, containers=(container,) if container else ())
