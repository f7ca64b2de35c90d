"""What one test puts on trial: a config, and perhaps its author's own components."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pytest

from calibrate.config import Settings
from calibrate.config.loader import Config
from calibrate.config.sources.deployment import load_deployments
from calibrate.errors import InputError
from calibrate.history.metrics.metric import Metrics
from calibrate.report.replay import failure_message, replay_command
from calibrate.sim.scenario.file import load_scenario, scenario_from
from calibrate.sim.scenario.schema import Scenario
from calibrate.sim.simulate import simulate
from calibrate.sim.trial import run_trial
from pytest_calibrate.components import Components, substituted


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


def config_in(path: Path | None) -> Config:
    """Read as `calibrate check` reads it, so that an env file alone gets no credit for our safeguards."""
    if path is None:
        return Config()
    deployments, _ = load_deployments([path])
    if len(deployments) > 1:
        raise InputError(f"{path}: holds {len(deployments)} containers; use `calibrate check`, which judges each")
    return deployments[0].config


class Bench:
    def __init__(self, request: pytest.FixtureRequest, components: Components) -> None:
        self.request, self.components = request, components
        self.config_path = _config_path(request)
        try:
            self.config = config_in(self.config_path)
        except InputError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None

    @property
    def config_name(self) -> str:
        return short(self.config_path) if self.config_path else "the defaults, as no fleet.toml was found"

    @property
    def config_options(self) -> list[str]:
        return ["--config", short(self.config_path)] if self.config_path else []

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
        chosen = (scenario.incident_settings if incident else settings) or self.config.credited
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


def short(path: Path) -> str:
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)


def _config_path(request: pytest.FixtureRequest) -> Path | None:
    if given := request.config.getoption("--fleet-config"):
        return request.config.invocation_params.dir / str(given[0])
    # pytest may take the scenarios folder itself as its root, with the config beside that folder.
    tops = (request.config.rootpath.parent, request.config.invocation_params.dir)
    folders = (folder for folder in request.path.parents if any(map(folder.is_relative_to, tops)))
    return next((path for folder in folders if (path := folder / "fleet.toml").exists()), None)
