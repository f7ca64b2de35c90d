"""The trials of one check. Containers and remedies ask for many equal ones, and each is run once."""

from collections.abc import Sequence
from dataclasses import replace

from calibrate.model.settings import Settings
from calibrate.sim.parts.catalog import parts_of, what_is_read
from calibrate.sim.schema import Scenario
from calibrate.sim.sweep import Sweep
from calibrate.sim.trial import Trial


class Trials:
    def __init__(self, sweep: Sweep) -> None:
        self._sweep = sweep
        # By the scenario's id, which stays its own since the trial keeps it alive, and all that its parts read.
        self._done: dict[tuple[int, Settings], Trial] = {}

    @property
    def first_seed(self) -> int:
        return self._sweep.first_seed or 0

    def of(self, cases: Sequence[tuple[Scenario, Settings]]) -> list[Trial]:
        keys = [(id(scenario), what_is_read(parts_of(scenario.world), settings)) for scenario, settings in cases]
        missing = {key: case for key, case in zip(keys, cases, strict=True) if key not in self._done}
        self._done.update(zip(missing, self._sweep.trials(list(missing.values())), strict=True))
        # The objectives change no metric, only what is expected of it.
        return [replace(self._done[key], settings=settings) for key, (_, settings) in zip(keys, cases, strict=True)]
