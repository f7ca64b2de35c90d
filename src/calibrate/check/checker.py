"""The check: does this config meet its objectives on its workload, and is it no worse than its baseline?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from calibrate.check import coverage, variables
from calibrate.check.baseline import Change
from calibrate.check.failures import Failures
from calibrate.check.findings import ALSO_IN_BASELINE, SEVERITIES, Basis, Finding, Severity
from calibrate.check.grouping import findings_of
from calibrate.check.suite import Suite
from calibrate.check.timers.judge import TreeJudge, TreeJudgement
from calibrate.check.timers.summary import TimerSummary
from calibrate.check.trials import Trials
from calibrate.check.unjudged import NotJudged, unjudged_settings
from calibrate.check.workload import Workload, workload_of
from calibrate.model.deployment import Deployment
from calibrate.model.keys import spelled, value_of
from calibrate.model.loader import Config
from calibrate.sim.parts.fleet.part import FLEET
from calibrate.sim.scenario.schema import Scenario
from calibrate.sim.sweep import Sweep
from calibrate.sim.trial import Trial
from calibrate.sources.origin import BASELINE, DEFAULT, Origin
from calibrate.text import listed

if TYPE_CHECKING:
    from calibrate.logs.tables import Logs


@dataclass(frozen=True)
class Judgement:
    """Of one container, or of the only config. `bases` has the workload of each setting that the team's own judged."""

    deployment: Deployment
    findings: Sequence[Finding]
    assumed: Sequence[str]
    trials: Sequence[Trial]
    changes: Sequence[Change]
    unjudged: Sequence[NotJudged]
    bases: dict[str, Basis]
    timers: Sequence[TimerSummary] = ()

    @property
    def passed(self) -> bool:
        return all(finding.severity != "error" for finding in self.findings)


@dataclass(frozen=True, kw_only=True)
class Terms:
    """`extra` scenarios always run, and `required` keys must be set by a file."""

    extra: Sequence[Scenario] = ()
    logs: "Logs | None" = None
    required: Sequence[str] = ()
    new_only: bool = False
    strict: bool = False


class Checker:
    def __init__(self, sweep: Sweep, built_in: Sequence[Scenario], terms: Terms | None = None) -> None:
        self.built_in, self.terms = built_in, terms or Terms()
        self._trials = Trials(sweep)

    def judge(self, deployment: Deployment, baseline: Deployment | None = None) -> Judgement:
        config, inspected = self._inspect(deployment)
        old_config, inspected_before = self._inspect(baseline) if baseline else (None, [])
        workload = workload_of(config, self.terms.logs)
        extra = [each for each in self.terms.extra if not each.lacks_timers_in(config.settings)]
        for each in self.terms.extra:
            if each.lacks_timers_in(config.settings):
                message = f"{each.name} was not run: its jobs need timers, and none applies here."
                inspected.append(Finding("warning", Origin(label=each.source), "timers", message, each.name))
        suite = Suite(self._trials, workload, config, self.built_in, extra)
        # Dropping a safeguard drops its scenario, and is still a regression.
        applied_before = suite.applying_to(old_config) if old_config else []
        dropped = [each for each in applied_before if not any(each is other for other in suite.scenarios)]
        old = old_config.credited if old_config else None
        failures = Failures(suite, config.credited, old, dropped, self.terms.new_only)

        inspected += [*coverage.unused_parts(config), *coverage.missing_safeguards(self.built_in, config)]
        findings = [self._excused(finding, config, inspected_before) for finding in inspected]
        findings += findings_of(failures, config)
        findings += _doubts(workload, config, {finding.setting for finding in findings if finding.workload})
        tree = self._judge_timers(deployment, baseline)
        findings += tree.findings
        findings.sort(key=lambda finding: SEVERITIES.index(finding.severity))
        unjudged = list(unjudged_settings(config, workload.rules, old_config))
        bases = {key: rule.basis for key, rule in workload.rules.items()}
        assumed = coverage.assumed(config)
        trials, changes = [*failures.trials, *tree.trials], [*failures.changes, *tree.changes]
        unjudged += tree.unjudged
        return Judgement(deployment, findings, assumed, trials, changes, unjudged, bases | tree.bases, tree.summaries)

    def _judge_timers(self, deployment: Deployment, baseline: Deployment | None) -> TreeJudgement:
        if deployment.config.settings.timers:
            return TreeJudge(deployment, self.terms.logs, self._trials, self.terms.new_only).judgement(baseline)
        lost = list(baseline.config.settings.timers) if baseline else []
        message = f"The baseline's timers ({listed(lost)}) are gone, or no longer apply here, so nothing judges them."
        severity: Severity = "error" if self.terms.strict else "warning"
        return TreeJudgement([Finding(severity, BASELINE, "timers", message)] if lost else [])

    def _inspect(self, deployment: Deployment) -> tuple[Config, list[Finding]]:
        """What needs no replay, and the config to replay: a value in the wrong unit is put right, to be blamed once."""
        config = deployment.config
        findings = [replace(each, rule="misspelled") for each in variables.misspelled_variables(deployment)]
        findings += [replace(each, rule="unseen") for each in variables.unseen_values(deployment)]
        for finding, meant in variables.wrong_units(deployment):
            findings.append(replace(finding, rule="units"))
            config = config.with_value(finding.setting, meant, config.sources[finding.setting])
        findings += variables.short_retention(config)
        for key in self.terms.required:
            if key not in config.sources:
                message = f"{key} is required, and none of the files sets it."
                findings.append(Finding("error", DEFAULT, key, message, "required"))
        if FLEET in coverage.parts_in_use(config):
            findings += [replace(each, rule="password") for each in variables.password(deployment)]
        return config, findings

    def _excused(self, finding: Finding, config: Config, before: Sequence[Finding]) -> Finding:
        if finding.severity != "note" and (waiver := config.plan.waive.get(finding.rule)):
            return replace(finding, severity="note", message=f"{finding.message} Waived: {waiver.value}")
        is_old = any(replace(each, source=finding.source) == finding for each in before)
        if finding.severity == "error" and self.terms.new_only and is_old:
            return replace(finding, severity="warning", message=f"{finding.message} {ALSO_IN_BASELINE}")
        return finding


def _doubts(workload: Workload, config: Config, already_blamed: set[str]) -> Iterator[Finding]:
    """What the team's workload could not show. A default that it does not object to is left in peace."""
    for key, rule in workload.rules.items():
        if rule.advice.doubt and key in config.sources and key not in {*already_blamed, *config.plan.waive}:
            message = f"{spelled({key: value_of(config.settings, key)})} may be too low: {rule.advice.doubt}."
            yield Finding("warning", config.sources[key], key, message, key, rule.basis)
    if workload.lacks:
        message = f"The logs hold too little to judge {workload.lacks}, so the built-in workload stands in."
        yield Finding("note" if workload.rules else "warning", Origin(label="logs"), "supervisor", message)
    if (entry := config.plan.workload.get("jobs")) and not any(t.workers for t in config.settings.timers.values()):
        yield Finding(
            "note", entry.source, "workload.jobs", "No setting in this config depends on the gap between jobs."
        )
