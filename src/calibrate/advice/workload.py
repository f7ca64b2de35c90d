"""The workload that a config is judged on: the team's logs, else what it declares, else the built-in one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Any

from calibrate.advice.result import Advice, Objection
from calibrate.evidence.samples import Basis
from calibrate.model.distributions import Observed
from calibrate.model.keys import DEFAULTS, value_of, with_values
from calibrate.model.settings import Settings
from calibrate.sim.scenario.file import is_built_in
from calibrate.sim.schema import Scenario


@dataclass(frozen=True)
class Demand:
    """What the team's workload asks of one setting. It is the advice that `suggest` gives."""

    advice: Advice
    basis: Basis

    def objection(self, settings: Settings) -> Objection | None:
        return self.advice.objection(settings) if self.advice.objection else None

    def gives_reason_for(self, value: float | None) -> bool:
        """Whether a limit is no looser than the workload, or our default, calls for."""
        return looseness(value) <= max(self.advice.ample or 0, value_of(DEFAULTS, self.advice.key) or 0)


def looseness(limit: float | None) -> float:
    return inf if limit is None else limit


@dataclass(frozen=True)
class Workload:
    """With no demands, it is the built-in one. `scenarios` are made from the team's check-ins, and `gaps` are those."""

    demands: dict[str, Demand] = field(default_factory=dict)
    scenarios: Sequence[Scenario] = ()
    gaps: Observed | None = None
    lacks: str = ""  # What the logs were too thin to judge.

    def replaces(self, scenario: Scenario) -> bool:
        return self.gaps is not None and scenario.assumes_checkins

    def adapted(self, scenario: Scenario) -> Scenario:
        """A built-in scenario meets its faults under the team's check-ins, unless it sets its own."""
        world = scenario.world
        is_the_usual = world.checkins == type(world).model_fields["checkins"].default
        if self.gaps is None or not world.agents or not is_the_usual:
            return scenario
        theirs = world.model_copy(update={"checkins": self.gaps})
        return scenario.model_copy(update={"world": theirs})

    def applied(self, scenario: Scenario, settings: Settings) -> tuple[Scenario, Settings]:
        """One scenario and its settings, for a replay outside `check`. A value that is objected to stays in view."""
        settings = scenario.on_its_timers(settings)
        if not is_built_in(scenario) or self.replaces(scenario):
            return scenario, settings
        objected = [key for key, demand in self.limits.items() if demand.objection(settings)]
        return self.adapted(scenario), self.for_built_in(settings, as_they_are=objected)

    def basis_of(self, scenario: Scenario) -> Basis:
        is_theirs = any(scenario is each for each in self.scenarios) or scenario.world.checkins is self.gaps
        return self.demands["gate.timeout"].basis if is_theirs else "built-in"

    @property
    def limits(self) -> dict[str, Demand]:
        return {key: demand for key, demand in self.demands.items() if demand.advice.ample is not None}

    def for_built_in(self, settings: Settings, as_they_are: Sequence[str] = ()) -> Settings:
        """The settings for a built-in scenario, whose own turns and runs must not overrule the team's.

        So a limit that their workload judges is at its default there, unless it is looser than they have reason for.
        """
        neutral: dict[str, Any] = {}
        for key, demand in self.limits.items():
            default = value_of(DEFAULTS, key)
            if key not in as_they_are and (default is None or demand.gives_reason_for(value_of(settings, key))):
                neutral[key] = default
        return with_values(settings, neutral)
