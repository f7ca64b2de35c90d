"""Scenario files as tests. One with an [incident] is two."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest

from calibrate.check import coverage
from calibrate.config import Settings
from calibrate.errors import InputError
from calibrate.history.metrics.metric import spoken_metric
from calibrate.sim.scenario.file import built_in_files, load_scenario
from calibrate.sim.scenario.schema import Scenario
from calibrate.sim.trial import run_trial
from pytest_calibrate.bench import Bench, short
from pytest_calibrate.components import NOT_SHOWN_BY_THEIRS


@dataclass(frozen=True)
class Case:
    scenario: Scenario
    incident: bool

    @property
    def name(self) -> str:
        return "incident_breaks_it" if self.incident else "config_meets_it"

    def run(self, bench: Bench) -> None:
        properties = bench.request.node.user_properties
        properties.append(("title", self.scenario.title))
        if self.incident:
            assert self.scenario.incident_settings
            trial = run_trial(self.scenario, self.scenario.incident_settings)
            properties += [("missed", str(miss)) for miss in trial.misses]
            if not trial.misses:
                met = "; ".join(map(str, trial.outcomes))
                pytest.fail(
                    f"The [incident] settings break no expectation, so this shows nothing: {met}", pytrace=False
                )
            return
        self._skip_unless_it_applies(bench)
        expect = self.scenario.expect
        if bench.components.watchdog and self.scenario.source in built_in_files():
            expect = {name: bound for name, bound in expect.items() if name not in NOT_SHOWN_BY_THEIRS}
            if not expect:
                pytest.skip(f"not tested: a polled watchdog does not show {', '.join(self.scenario.expect)}")
        replay = bench.replay(self.scenario.model_copy(update={"expect": expect}))
        properties.append(("fleet_config", bench.config_name))
        properties += [(name, spoken_metric(name, replay.metrics.get(name))) for name in expect]
        # A miss that the defaults share is a fault of the code, and no choice of the config.
        if self.scenario.advisory and not replay.passed and bench.replay(self.scenario, settings=Settings()).passed:
            pytest.xfail(f"a warning, as in `calibrate check`: {self.scenario.title}")
        replay.require()

    def _skip_unless_it_applies(self, bench: Bench) -> None:
        """As in `calibrate check`: a built-in scenario does not judge a mechanism that the config lacks."""
        if self.scenario.source not in built_in_files():
            return
        if lacking := [key for key in self.scenario.safeguards if not coverage.has_safeguard(bench.config, key)]:
            pytest.skip(f"not tested: the config lacks the safeguard {', '.join(lacking)}")
        if not bench.components and not coverage.applies(self.scenario, bench.config):
            pytest.skip("not tested: the config declares no setting of this mechanism")


def cases_of(scenario: Scenario) -> list[Case]:
    if scenario.incident is None:
        return [Case(scenario, False)]
    return [Case(scenario, True), Case(scenario, False)]


def built_in_cases() -> dict[str, Case]:
    return {
        f"{name}-{case.name}": case for name, path in built_in_files().items() for case in cases_of(load_scenario(path))
    }


class ScenarioFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        try:
            scenario = load_scenario(short(self.path))
        except InputError as error:
            raise self.CollectError(str(error)) from None
        if not scenario.expect:
            raise self.CollectError(f"{short(self.path)}: has no [expect], so it could never fail")
        for case in cases_of(scenario):

            def test(calibrate_bench: Bench, case: Case = case) -> None:
                case.run(calibrate_bench)

            yield ScenarioTest.from_parent(self, name=case.name, callobj=test)


class ScenarioTest(pytest.Function):
    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{self.path.stem}: {self.name}"
