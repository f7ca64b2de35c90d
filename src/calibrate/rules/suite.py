"""The scenarios that one config must pass, on its workload."""

from collections.abc import Sequence
from dataclasses import replace

from calibrate.advice.workload import Workload, looseness
from calibrate.evidence.coverage import applies
from calibrate.evidence.timers.named_logs import with_named_logs
from calibrate.model.keys import value_of, with_values
from calibrate.model.loader import Config
from calibrate.model.settings import Settings
from calibrate.rules.trials import Trials
from calibrate.sim.schema import Scenario
from calibrate.sim.trial import Trial


class Suite:
    """`built_in` scenarios run where they apply, and `extra` ones always and as they are written."""

    def __init__(
        self,
        trials: Trials,
        workload: Workload,
        config: Config,
        built_in: Sequence[Scenario],
        extra: Sequence[Scenario],
    ) -> None:
        self.workload, self._trials = workload, trials
        self._built_in = [workload.adapted(each) for each in built_in if not workload.replaces(each)]
        self.scenarios = [*workload.scenarios, *self.applying_to(config), *extra]

    def applying_to(self, config: Config) -> list[Scenario]:
        return [scenario for scenario in self._built_in if applies(scenario, config)]

    def is_built_in(self, scenario: Scenario) -> bool:
        return any(scenario is each for each in self._built_in)

    def trials(self, scenarios: Sequence[Scenario], settings: Settings) -> list[Trial]:
        return self._run(scenarios, self.workload.for_built_in(settings), settings)

    def passes(self, scenario: Scenario, settings: Settings) -> bool:
        return not self.trials([scenario], settings)[0].misses

    def pairs(self, scenarios: Sequence[Scenario], old: Settings, new: Settings) -> list[tuple[Trial, Trial]]:
        """A limit that the workload judges differs between the two only where it was loosened without a reason."""
        limits = self.workload.limits
        loosened = [
            key
            for key, demand in limits.items()
            if looseness(value_of(new, key)) > looseness(value_of(old, key))
            and not demand.gives_reason_for(value_of(new, key))
        ]
        seen_now = self.workload.for_built_in(new, as_they_are=loosened)
        seen_before = with_values(old, {key: value_of(seen_now, key) for key in limits if key not in loosened})
        return list(zip(self._run(scenarios, seen_before, old), self._run(scenarios, seen_now, new), strict=True))

    def _run(self, scenarios: Sequence[Scenario], for_built_in: Settings, settings: Settings) -> list[Trial]:
        cases = [
            (
                scenario,
                for_built_in if self.is_built_in(scenario) else with_named_logs(scenario.on_its_timers(settings)),
            )
            for scenario in scenarios
        ]
        return [replace(trial, settings=settings) for trial in self._trials.of(cases)]
