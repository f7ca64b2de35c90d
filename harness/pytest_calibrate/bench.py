"""What one test puts on trial: a config, and perhaps its author's own components."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pytest

from calibrate.errors import InputError
from calibrate.evidence.scenarios import load_scenario
from calibrate.evidence.timers.named_logs import with_named_logs
from calibrate.history.metrics.metric import Metrics
from calibrate.model.loader import Config
from calibrate.model.settings import Settings
from calibrate.report.replay import failure_message, replay_command
from calibrate.sim.scenario.file import scenario_from
from calibrate.sim.schema import Scenario
from calibrate.sim.simulate import simulate
from calibrate.sim.trial import run_trial
from pytest_calibrate.components import Components, substituted
from pytest_calibrate.project import Deployed, config_path, short, under_test


@dataclass(frozen=True)
class Replay:
    """`metrics` are means over the seeds. `explanation` is empty when the scenario `passed`."""

    passed: bool
    metrics: Metrics
    explanation: str = field(repr=False)

    def require(self) -> None:
        """Fail the test, with the explanation, unless every expectation was met."""
        if not self.passed:
            pytest.fail(self.explanation, pytrace=False)


class Bench:
    def __init__(self, request: pytest.FixtureRequest, components: Components, only: Deployed | None = None) -> None:
        self.request, self.components = request, components
        self.config_path = config_path(request.config, request.path)
        self._deployed = [only] if only else under_test(request.config, self.config_path)

    def per_container(self) -> list["Bench"]:
        return [Bench(self.request, self.components, each) for each in self._deployed]

    @property
    def deployed(self) -> Deployed:
        if len(self._deployed) > 1:
            names = ", ".join(each.container for each in self._deployed)
            pytest.fail(f"the containers differ in their settings; choose one with --fleet-container: {names}", False)
        return self._deployed[0]

    @property
    def config(self) -> Config:
        return self.deployed.config

    @property
    def config_name(self) -> str:
        if self.config_path is None:
            return "the defaults, as no fleet.toml was found"
        return " in ".join(filter(None, (self.deployed.container, short(self.config_path))))

    @property
    def config_options(self) -> list[str]:
        options = ["--config", short(self.config_path)] if self.config_path else []
        return [*options, "--container", self.deployed.container] if self.deployed.container else options

    def replay(
        self,
        scenario: str | Path | Mapping[str, Any] | Scenario,
        *,
        settings: Settings | None = None,
        incident: bool = False,
        **components: Any,
    ) -> Replay:
        """`components` are the fields of `Components`."""
        if not isinstance(scenario, Scenario):
            scenario = scenario_from(scenario) if isinstance(scenario, Mapping) else load_scenario(scenario)
        if not scenario.expect:
            raise InputError(f"{scenario.name} has no expectations, so it could never fail")
        if incident and scenario.incident_settings is None:
            raise InputError(f"{scenario.name} has no [incident]")
        chosen = scenario.incident_settings if incident else settings
        if chosen is None:
            scenario, chosen = self.deployed.workload.applied(scenario, self.config.credited)
        chosen = with_named_logs(chosen if chosen.timers else scenario.on_its_timers(chosen))
        theirs = replace(self.components, **components)
        with substituted(theirs) as substitutes:
            trial = run_trial(scenario, chosen, substitutes=substitutes)
            if not trial.misses:
                return Replay(True, trial.metrics, "")
            history = simulate(scenario, chosen, trial.telling_seed, timeline=True, substitutes=substitutes).history
        options = ["--incident"] if incident else self.config_options
        # The command line cannot be given Python objects.
        repeatable = scenario.source and not theirs and settings is None
        command = replay_command(scenario.source, trial.telling_seed, options) if repeatable else None
        return Replay(False, trial.metrics, failure_message(trial, history, command))
