"""The chaos search: generate worlds until an invariant breaks, then shrink the world."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from random import Random

import hypothesis
from hypothesis.errors import NoSuchExample

from calibrate.errors import InputError
from calibrate.history.facts import FaultFired
from calibrate.history.record import History
from calibrate.model.settings import Settings
from calibrate.sim.kernel.context import Substitutes
from calibrate.sim.parts.catalog import FAULTS, INVARIANTS
from calibrate.sim.parts.fleet.part import SCREEN_FAULTS
from calibrate.sim.scenario.file import scenario_from
from calibrate.sim.simulate import simulate
from pytest_calibrate.states import STATES
from pytest_calibrate.strategies import Tables, scenarios

FOCUSED_EXAMPLES = 300
CRASH = "crash"


@dataclass
class Search:
    """`reached` counts the examples in which each kind of fault fired, and each state came about."""

    settings: Settings
    invariants: Sequence[str]
    substitutes: Substitutes | None = None
    examples: int = 0
    reached: Counter[str] = field(default_factory=Counter)

    @property
    def unreached(self) -> dict[str, tuple[str, ...]]:
        """Each fault that has not fired and state that has not come about, with what would make it likely."""
        theirs = bool(self.substitutes and self.substitutes.watchdog)
        goals = {name: (name, *kind.shows_with) for name, kind in FAULTS.items()}
        if theirs:  # It types for itself.
            goals = {name: focus for name, focus in goals.items() if name not in SCREEN_FAULTS}
        for name, state in STATES.items():
            if state.possible(self.settings) and not (theirs and state.in_watchdog):
                goals[name] = state.focus
        return {goal: focus for goal, focus in goals.items() if not self.reached[goal]}

    def run(self, examples: int, seed: int) -> Tables | None:
        """The smallest failing scenario, if any. What the random part missed is then searched for on purpose."""
        found = self._find((), examples, seed)
        for goal, focus in self.unreached.items():
            if found is None and not self.reached[goal]:
                found = self._find(focus, FOCUSED_EXAMPLES, seed, until=goal)
        return found and self._trimmed(found)

    def broken(self, tables: Tables) -> list[str]:
        """The invariants that this scenario breaks."""
        scenario = scenario_from(tables)
        self.examples += 1
        try:
            simulation = simulate(
                scenario,
                scenario.on_its_timers(self.settings),
                scenario.first_seed,
                timeline=True,
                substitutes=self.substitutes,
            )
        except InputError:
            raise
        except Exception:  # A component that raises has failed too, and its world is worth shrinking.
            return [CRASH]
        self._count(simulation.history)
        return [name for name in self.invariants if next(INVARIANTS[name](simulation.history), None)]

    def _count(self, history: History) -> None:
        kinds = {state.kind for state in STATES.values()}
        seen = {(type(record), repr(record)) for _, _, record in history.entries if type(record) in kinds}
        self.reached.update(fired.kind for _, _, fired in history.of(FaultFired))
        for name, state in STATES.items():
            self.reached[name] += any(kind is state.kind and state.mark in text for kind, text in seen)

    def _find(self, focus: Collection[str], examples: int, seed: int, until: str | None = None) -> Tables | None:
        failing = False

        def fails(tables: Tables) -> bool:
            nonlocal failing
            if until and self.reached[until] and not failing:
                raise _Reached
            broken = bool(self.broken(tables))
            failing |= broken
            return broken

        options = hypothesis.settings(
            hypothesis.settings.get_profile("default"),
            max_examples=examples,
            database=None,
            deadline=None,
            phases=(hypothesis.Phase.generate, hypothesis.Phase.shrink),
            verbosity=hypothesis.Verbosity.quiet,
        )
        try:
            return hypothesis.find(scenarios(focus), fails, settings=options, random=Random(seed))
        except (NoSuchExample, _Reached):
            return None

    def _trimmed(self, tables: Tables) -> Tables:
        """Hypothesis cannot drop what a focused search forced in, so each piece is tried for need once more."""
        wanted = self.broken(tables)[0]
        for smaller in _smaller(tables):
            try:
                if wanted in self.broken(smaller):
                    return self._trimmed(smaller)
            except InputError:  # A fault was left with nothing to strike.
                continue
        return tables


class _Reached(BaseException):
    """Ends a focused search. Hypothesis would take an `Exception` for a failure, and shrink it."""


def _without(table: Tables, key: str) -> Tables:
    return {name: value for name, value in table.items() if name != key}


def _smaller(tables: Tables) -> Iterator[Tables]:
    faults, world = tables["faults"], tables["world"]
    for index in range(len(faults)):
        yield {**tables, "faults": faults[:index] + faults[index + 1 :]}
    if "timers" in tables:
        yield _without(tables, "timers") | {"world": _without(world, "jobs")}
        for name, timer in tables["timers"].items():
            yield {**tables, "timers": _without(tables["timers"], name)}
            yield from ({**tables, "timers": {**tables["timers"], name: _without(timer, key)}} for key in timer)
    for key in sorted(world.keys() - {"agents", "checkins", "jobs"}):
        yield {**tables, "world": _without(world, key)}
    for agents in range(world["agents"]):
        yield {**tables, "world": {**world, "agents": agents}}
