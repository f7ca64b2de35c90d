"""Scenario files as tests. One with an [incident] is two."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

from calibrate.errors import InputError
from calibrate.evidence import coverage
from calibrate.evidence.scenarios import load_scenario
from calibrate.history.metrics.metric import spoken_metric
from calibrate.model.deployment import Deployment
from calibrate.model.settings import Settings
from calibrate.sim.scenario.file import built_in_files, is_built_in
from calibrate.sim.schema import Bound, Scenario
from calibrate.sim.sweep import Sweep
from calibrate.sim.trial import run_trial
from calibrate.verdict.checker import Checker, Terms
from calibrate.verdict.remedies import RemedySet
from pytest_calibrate.bench import Bench
from pytest_calibrate.components import NOT_SHOWN_BY_THEIRS
from pytest_calibrate.project import deployed_in, short


@dataclass(frozen=True)
class Case:
    scenario: Scenario
    incident: bool

    @property
    def name(self) -> str:
        if self.incident:
            return "incident_breaks_it"
        return "its_own_timers_meet_it" if self.scenario.own_timers else "config_meets_it"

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
        reasons = [(each, self._why_not(each)) for each in bench.per_container()]
        if all(reason for _, reason in reasons):
            pytest.skip(f"not tested: {reasons[0][1]}")
        excuses = [self._run_on(each) for each, reason in reasons if not reason]
        if excuse := next(filter(None, excuses), None):
            pytest.xfail(excuse)

    def _run_on(self, bench: Bench) -> str | None:
        """Fails the test, unless it passes or there is an excuse, which it then returns."""
        expect = self._expectations(bench)
        replay = bench.replay(self.scenario.model_copy(update={"expect": expect}))
        properties = bench.request.node.user_properties
        properties.append(("calibrate_config", bench.config_name))
        properties += [(name, spoken_metric(name, replay.metrics.get(name))) for name in expect]
        if replay.passed:
            return None
        if waiver := bench.config.plan.waive.get(self.scenario.name):
            return f"waived: {waiver.value}"
        # A miss that the defaults share is a fault of the code, and no choice of the config.
        if self.scenario.advisory and bench.replay(self.scenario, settings=Settings()).passed:
            return f"a warning, as in `calibrate check`: {self.scenario.title}"
        pytest.fail(replay.explanation, pytrace=False)

    def _expectations(self, bench: Bench) -> dict[str, Bound]:
        if not (bench.components.watchdog and is_built_in(self.scenario)):
            return self.scenario.expect
        return {name: bound for name, bound in self.scenario.expect.items() if name not in NOT_SHOWN_BY_THEIRS}

    def _why_not(self, bench: Bench) -> str | None:
        """As in `calibrate check`: a built-in scenario does not judge a mechanism that the config lacks."""
        if self.scenario.lacks_timers_in(bench.config.settings):
            return "its jobs need timers, and the config declares none"
        if not is_built_in(self.scenario) or self.scenario.own_timers:
            return None
        if lacking := [key for key in self.scenario.safeguards if not coverage.has_safeguard(bench.config, key)]:
            return f"the config lacks the safeguard {', '.join(lacking)}"
        if not bench.components and not coverage.applies(self.scenario, bench.config):
            return "the config declares no setting of this mechanism"
        if bench.deployed.workload.replaces(self.scenario):
            return "your check-ins take the place of its own"
        if not self._expectations(bench):
            return f"a polled watchdog does not show {', '.join(self.scenario.expect)}"
        return None


class WorkloadCase:
    """What `calibrate check` finds on the team's own workload, with no built-in scenario."""

    def run(self, bench: Bench) -> None:
        errors = []
        for each in bench.per_container():
            bench.request.node.user_properties.append(("calibrate_config", each.config_name))
            checker = Checker(Sweep(), [], Terms(logs=each.deployed.logs))
            judgement = checker.judge(Deployment(each.deployed.container, each.config))
            remedies = RemedySet([judgement])
            findings = [remedies.told(found, each.config) for found in judgement.findings]
            errors += [f"{found.source}: {found.message}" for found in findings if found.severity == "error"]
        if errors:
            pytest.fail("\n".join(errors), pytrace=False)


def cases_of(scenario: Scenario) -> list[Case]:
    if scenario.incident is None:
        return [Case(scenario, False)]
    return [Case(scenario, True), Case(scenario, False)]


def built_in_cases(config: Path | None) -> dict[str, Case | WorkloadCase]:
    cases: dict[str, Case | WorkloadCase] = {
        f"{name}-{case.name}": case for name, path in built_in_files().items() for case in cases_of(load_scenario(path))
    }
    with suppress(InputError):  # The first test to run reports that.
        if deployed_in(config)[0].has_a_workload:
            cases["your_workload-config_meets_it"] = WorkloadCase()
    return cases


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
