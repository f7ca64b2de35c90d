"""A part of a simulated world is one record: the settings that it reads, and its faults, metrics and invariants."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from math import inf
from typing import Protocol

from calibrate.history.invariants.violation import Invariant
from calibrate.history.metrics.metric import Metric, Metrics
from calibrate.history.record import History
from calibrate.sim.kernel.context import Context
from calibrate.sim.schema import Fault, Scenario, World


class Model(Protocol):
    """A part in one simulation. It is started and finished once in each of its `cells`."""

    cells: int

    def start(self, context: Context) -> None: ...

    def finish(self) -> None: ...

    def metrics(self, history: History) -> Metrics: ...


@dataclass(frozen=True)
class FaultKind:
    name: str
    targets: Callable[[World], list[str]] | None = None  # What it can be aimed at, if it takes a target.
    lasts: float = inf  # Unless the scenario says. A fault of 0 is over at once, whatever the scenario says.
    variations: Mapping[str, tuple[object, ...]] = field(default_factory=dict)  # For the chaos search to try.
    shows_with: tuple[str, ...] = ()  # It has an effect only while something else, such as these, goes wrong.

    def timed(self, fault: Fault) -> Fault:
        """The fault, with how long it lasts."""
        if fault.lasts is None or self.lasts == 0:
            return fault.model_copy(update={"lasts": self.lasts})
        return fault


@dataclass(frozen=True, kw_only=True, eq=False)
class Part:
    title: str
    world_key: str | None  # The key of `[world]` that brings it in, or None if every world has it.
    model: Callable[[Scenario], Model]
    sections: tuple[str, ...] = ()  # Of the settings. A team that declares a setting in one has this mechanism.
    also_reads: tuple[str, ...] = ()
    faults: tuple[FaultKind, ...]
    metrics: Mapping[str, Metric]
    invariants: tuple[Invariant, ...]
    events_per_second: Callable[[Scenario], float] = lambda scenario: 0.0  # Roughly, to refuse what would never end.
    repeating_timers: Callable[[World], Mapping[str, int]] = lambda world: {}  # How many run, by their setting.
