"""The check: does this config meet its objectives in every scenario, and is it no worse than its baseline?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from calibrate.check import coverage, variables
from calibrate.check.baseline import Baseline, Change
from calibrate.check.findings import SEVERITIES, Finding, Severity
from calibrate.check.remedy import Values, culprits, remedy
from calibrate.check.trials import Trials
from calibrate.config.description import Log
from calibrate.config.keys import spelled, with_values
from calibrate.config.loader import Config
from calibrate.config.sources.deployment import Deployment
from calibrate.sim.parts.fleet.part import FLEET
from calibrate.sim.scenario.schema import Scenario
from calibrate.sim.sweep import Sweep
from calibrate.sim.trial import Trial

if TYPE_CHECKING:
    from calibrate.logs.tables import Logs


@dataclass(frozen=True)
class Judgement:
    """Of one container, or of the only config."""

    deployment: Deployment
    findings: Sequence[Finding]
    assumed: Sequence[str]
    trials: Sequence[Trial]
    changes: Sequence[Change]
    observed: bool  # The team's logs had a say in it.

    @property
    def passed(self) -> bool:
        return all(finding.severity != "error" for finding in self.findings)


class Checker:
    """`built_in` scenarios run where they apply, and `extra` ones always. `required` keys must be set by a file."""

    def __init__(
        self,
        sweep: Sweep,
        built_in: Sequence[Scenario],
        extra: Sequence[Scenario] = (),
        logs: "Logs | None" = None,
        required: Sequence[str] = (),
    ) -> None:
        self._trials = Trials(sweep)
        self._built_in = built_in
        self._extra = extra
        self._logs = logs
        self._required = required

    def judge(self, deployment: Deployment, baseline: Deployment | None = None) -> Judgement:
        config, findings = self._inspect(deployment)
        scenarios = [scenario for scenario in self._built_in if coverage.applies(scenario, config)]
        scenarios += self._extra
        logs_used: list[Log] = []
        if self._logs is not None:
            from calibrate.check.user_logs import UserLogs  # NumPy is slow to import.

            user_logs = UserLogs(self._logs, config)
            findings += user_logs.findings()
            scenarios += user_logs.scenarios()
            logs_used = user_logs.used

        trials = self._trials.of(scenarios, config.credited)
        blamed = {finding.setting for finding in findings if finding.severity == "error"}
        findings += [finding for finding in self._misses(trials, config) if finding.setting not in blamed]
        findings += coverage.unused_parts(config)
        findings += coverage.unjudged_settings(config, logs_used)
        findings += coverage.missing_safeguards(self._built_in, config)

        changes: list[Change] = []
        if baseline:
            # Dropping a safeguard drops its scenario, and is still a regression.
            applied_before = [each for each in self._built_in if coverage.applies(each, baseline.config)]
            dropped = [each for each in applied_before if each not in scenarios]
            comparison = Baseline(self._trials, baseline.config.credited, scenarios, dropped)
            changes = comparison.changes(config.credited)
            findings += comparison.regressions(config)
        findings.sort(key=lambda finding: SEVERITIES.index(finding.severity))
        return Judgement(deployment, findings, coverage.assumed(config), trials, changes, bool(logs_used))

    def _inspect(self, deployment: Deployment) -> tuple[Config, list[Finding]]:
        """What needs no replay, and the config to replay: a value in the wrong unit is put right, to be blamed once."""
        config = deployment.config
        findings = [*variables.misspelled_variables(deployment), *variables.unseen_values(deployment)]
        for finding, meant in variables.wrong_units(deployment):
            findings.append(finding)
            config = config.with_value(finding.setting, meant, config.sources[finding.setting])
        for key in self._required:
            if key not in config.sources:
                findings.append(Finding("error", "default", key, f"{key} is required, and none of the files sets it."))
        if FLEET in coverage.parts_in_use(config):
            findings += variables.password(deployment)
        return config, findings

    def _misses(self, trials: Sequence[Trial], config: Config) -> Iterator[Finding]:
        """One finding for each remedy, which may mend several scenarios."""
        settings = config.credited
        failed = sorted((trial for trial in trials if trial.misses), key=lambda trial: trial.scenario.advisory)
        while failed:
            first, *others = failed
            change = remedy(first.scenario, settings, partial(self._trials.passes, first.scenario))
            retried = self._trials.of([trial.scenario for trial in others], with_values(settings, change))
            mended = [trial.scenario.name for trial in retried if not trial.misses]
            failed = [trial for trial, again in zip(others, retried, strict=True) if again.misses]
            yield _miss(first, change, mended, config)


def _miss(trial: Trial, change: Values, also_failed: Sequence[str], config: Config) -> Finding:
    scenario, miss = trial.scenario, trial.misses[0]
    title = scenario.title or scenario.name
    message = f'{culprits(change, config.credited)} fails "{title}" ({scenario.name}): {miss}.'
    if also_failed:
        message += f" It also fails {', '.join(also_failed)}."
    if change:
        key = next(iter(change))
        message += f" It passes with {spelled(change)}."
    else:
        key = scenario.expect[miss.metric].objective or "supervisor"
        message += " No value that was tried passes."
    severity: Severity = "warning" if scenario.advisory else "error"
    return Finding(severity, config.source_of(key), key, message)
