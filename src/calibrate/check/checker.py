"""The deploy gate: does this config meet its objectives in every scenario, and is it no worse than its baseline?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from calibrate.check import coverage
from calibrate.check import variables as inspection
from calibrate.check.baseline import Change, compare
from calibrate.check.findings import Finding, Severity
from calibrate.check.remedy import remedy, spelled
from calibrate.config import Settings
from calibrate.config.keys import DEFAULTS, value_of, with_values
from calibrate.config.loader import Config
from calibrate.config.sources.deployment import Deployment
from calibrate.sim.scenario.file import Scenario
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


@dataclass
class Checker:
    """`built_in` scenarios run where they apply, and `extra` ones always. Equal trials are run once."""

    sweep: Sweep
    built_in: Sequence[Scenario]
    extra: Sequence[Scenario] = ()
    logs: "Logs | None" = None
    required: Sequence[str] = ()
    _done: dict[tuple[int, Settings], Trial] = field(default_factory=dict)

    def judge(self, deployment: Deployment, baseline: Deployment | None = None) -> Judgement:
        config = deployment.config
        findings = [*inspection.misspelled_variables(deployment), *inspection.unseen_values(deployment)]
        for finding, meant in inspection.wrong_units(deployment):
            findings.append(finding)
            config = config.with_value(finding.setting, meant, config.sources[finding.setting])
        for key in (key for key in self.required if key not in config.sources):
            findings.append(Finding("error", "default", key, f"{key} is required, and none of the files sets it."))
        if "fleet" in coverage.parts_in_use(config):
            findings += inspection.password(deployment)
        extra, judged = list(self.extra), []
        if self.logs is not None:
            from calibrate.check.user_logs import Observed  # NumPy is slow to import.

            observed = Observed(self.logs, config)
            findings += observed.findings()
            judged = observed.judged
            extra += observed.scenarios() if "fleet" in coverage.parts_in_use(config) else ()
        if config.settings.session.backend_deadlines and "deadlines" not in judged:
            key, message = "session.backend_deadlines", "Not checked: only --logs with your runs can judge these."
            findings.append(Finding("warning", config.sources[key], key, message))
        scenarios = [scenario for scenario in self.built_in if coverage.applies(scenario, config)] + extra
        trials = self._trials(scenarios, config.credited)
        blamed = {finding.setting for finding in findings if finding.severity == "error"}
        findings += [finding for finding in self._misses(trials, config) if finding.setting not in blamed]
        findings += coverage.gaps_in_cover(self.built_in, config)
        changes: list[Change] = []
        if baseline:
            # Dropping a safeguard drops its scenario, and is still a regression.
            lost = [s for s in self.built_in if s not in scenarios and coverage.applies(s, baseline.config)]
            changes, regressions = self._compare(scenarios, lost, config, baseline.config.credited)
            findings += regressions
        findings.sort(key=lambda finding: ("error", "warning", "note").index(finding.severity))
        return Judgement(deployment, findings, coverage.assumed(config), trials, changes, bool(judged))

    def _trials(self, scenarios: Sequence[Scenario], settings: Settings) -> list[Trial]:
        def key(scenario: Scenario) -> tuple[int, Settings]:
            relevant = {name: value_of(settings, name) for name in coverage.keys_of(scenario.world.parts)}
            return id(scenario), with_values(DEFAULTS, relevant)

        keys = [key(scenario) for scenario in scenarios]
        missing = {k: (scenario, settings) for k, scenario in zip(keys, scenarios, strict=True) if k not in self._done}
        self._done.update(zip(missing, self.sweep.trials(list(missing.values())), strict=True))
        return [replace(self._done[k], settings=settings) for k in keys]

    def _misses(self, trials: Sequence[Trial], config: Config) -> Iterator[Finding]:
        settings = config.credited
        failed = sorted((trial for trial in trials if trial.misses), key=lambda trial: trial.scenario.advisory)
        while failed:
            scenario, miss = failed[0].scenario, failed[0].misses[0]
            change = remedy(scenario, settings, lambda other: not self._trials([scenario], other)[0].misses)  # noqa: B023
            after = self._trials([trial.scenario for trial in failed[1:]], with_values(settings, change))
            also = [trial.scenario.name for trial in after if not trial.misses]
            failed = [trial for trial, again in zip(failed[1:], after, strict=True) if again.misses]
            limit = scenario.expect[miss.metric].max
            key = next(
                iter(change), limit if isinstance(limit, str) and limit.startswith("objectives.") else "supervisor"
            )
            culprits = spelled({name: value_of(settings, name) for name in change}) or "This config"
            message = f'{culprits} fails "{scenario.title or scenario.name}" ({scenario.name}): {miss}.'
            message += f" It also fails {', '.join(also)}." if also else ""
            message += f" It passes with {spelled(change)}." if change else " No value that was tried passes."
            severity: Severity = "warning" if scenario.advisory else "error"
            yield Finding(severity, config.source_of(key), key, message)

    def _compare(
        self, scenarios: Sequence[Scenario], lost: Sequence[Scenario], config: Config, old: Settings
    ) -> tuple[list[Change], list[Finding]]:
        new = config.credited

        def changes(scenario: Scenario, settings: Settings) -> list[Change]:
            return compare(*(self._trials([scenario], each)[0] for each in (old, settings)))

        def worse(scenario: Scenario, settings: Settings) -> list[Change]:
            return [change for change in changes(scenario, settings) if change.verdict == "worse"]

        everything = [*scenarios, *lost]
        self._trials(everything, old), self._trials(everything, new)
        findings, mended = [], new
        for scenario in everything:
            if not (regressions := worse(scenario, new)) or not worse(scenario, mended):
                continue
            change = remedy(scenario, new, lambda other: not worse(scenario, other), reference=old)  # noqa: B023
            mended, key = with_values(mended, change), next(iter(change), "supervisor")
            culprits = spelled({name: value_of(new, name) for name in change}) or "This config"
            message = f"{culprits} is a regression in {scenario.name}: {regressions[0]}."
            pairs = zip(self._trials(scenarios, new), self._trials(scenarios, with_values(new, change)), strict=True)
            bought = [now.scenario.name for now, undone in pairs if undone.misses and not now.misses]
            message += (
                f" That is the price of passing {bought[0]}." if bought else f" It passes with {spelled(change)}."
            )
            findings.append(Finding("warning" if bought else "error", config.source_of(key), key, message))
        return [change for scenario in everything for change in changes(scenario, new)], findings
