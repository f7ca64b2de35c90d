"""Why a scenario failed: where the waiting went, and which settings and faults are enough to cause it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations

from calibrate.history import facts
from calibrate.history.record import History
from calibrate.model.keys import DEFAULTS, differences, spelled, value_of, with_values
from calibrate.model.settings import Settings
from calibrate.sim.parts.catalog import keys_read_by, parts_of
from calibrate.sim.schema import Scenario
from calibrate.sim.sweep import Sweep
from calibrate.sim.trial import Trial
from calibrate.supervision.events import Record
from calibrate.supervision.nudges import Handled, Hold, Nudge, Wakeup

MAX_EXPERIMENTS = 300
_Factor = str | int  # A setting's key, or the index of a fault.


@dataclass
class _Agent:
    since: float = 0.0
    waiting: int = 0
    wakeups: int = 0
    busy: bool = False
    hold: Hold | None = None

    def cause(self, supervisor: str) -> str:
        if supervisor != "running":
            return f"the supervisor was {supervisor}"
        if self.hold:
            held = "a wakeup was held" if self.hold.kind == "wakeup" else "no wakeup came, and a reminder was held"
            return f"{held}: {self.hold.reason}"
        if self.wakeups:
            return "the agent did not react to its wakeup"
        return "no wakeup came, and no reminder found the task yet"

    def note(self, record: Record) -> None:
        match record:
            case facts.TaskCreated():
                self.waiting += 1
            case facts.TaskStarted():
                self.waiting -= 1
                self.busy = True
            case facts.TaskFinished():
                self.busy = False
            case Wakeup():
                self.wakeups += 1
            case Handled():
                self.wakeups -= 1
            case Hold():
                self.hold = record
            case Nudge():
                self.hold = None


def waiting_by_cause(history: History) -> dict[str, float]:
    """Seconds that tasks waited on a free agent, longest first. They add up to the waits of all tasks."""
    agents: dict[str, _Agent] = {}
    causes: Counter[str] = Counter()
    supervisor = "running"
    for at, actor, record in [*history.entries, (history.duration, "", facts.SupervisorState("down"))]:
        agent = agents.setdefault(actor, _Agent())
        affected = agents.values() if isinstance(record, facts.SupervisorState) else [agent]
        for each in affected:
            if each.waiting and not each.busy:
                causes[each.cause(supervisor)] += (at - each.since) * each.waiting  # type: ignore[assignment]
            each.since = at
            if record == facts.SupervisorState("down"):
                each.wakeups, each.hold = 0, None
        if isinstance(record, facts.SupervisorState):
            supervisor = record.state
        agent.note(record)
    return {cause: seconds for cause, seconds in causes.most_common() if seconds >= 1}


@dataclass(frozen=True)
class Causes:
    """For each missed expectation, every smallest set of factors that is enough. An empty set means the world alone."""

    sets: dict[str, list[list[str]]] = field(default_factory=dict)
    searched_up_to: int = 0
    factors: int = 0


class _Factors:
    """What sets a trial apart from the defaults with no faults. A timer's are its scenario's own, or else no limits."""

    def __init__(self, trial: Trial, with_timers: bool) -> None:
        self._scenario, self._settings = trial.scenario, trial.settings
        reference = trial.scenario.on_its_timers(DEFAULTS)
        changed = differences(trial.settings, reference)
        read = keys_read_by(parts_of(trial.scenario.world), trial.settings)
        keys = [key.name for key in read if key.name in changed and (with_timers or key.section != "timers")]
        self._base = with_values(trial.settings, {key: value_of(reference, key) for key in keys})
        self.all: list[_Factor] = [*keys, *range(len(trial.scenario.faults))]

    def only(self, chosen: Sequence[_Factor]) -> tuple[Scenario, Settings]:
        faults = tuple(self._scenario.faults[factor] for factor in chosen if isinstance(factor, int))
        values = {factor: value_of(self._settings, factor) for factor in chosen if isinstance(factor, str)}
        return self._scenario.model_copy(update={"faults": faults}), with_values(self._base, values)

    def names(self, chosen: Sequence[_Factor]) -> list[str]:
        return [self._name(factor) for factor in chosen]

    def _name(self, factor: _Factor) -> str:
        if isinstance(factor, str):
            return spelled({factor: value_of(self._settings, factor)})
        fault = self._scenario.faults[factor]
        return f"fault {fault.kind} {fault.target}".strip()


def sufficient_causes(trial: Trial, sweep: Sweep) -> Causes:
    """Start from the defaults with no faults, and switch on every combination of factors, smallest first."""
    causes = _search(trial, _Factors(trial, with_timers=True), sweep)
    # Work with no limits and no retries at all may fail by itself, which says nothing of why these timers did.
    if trial.scenario.world.jobs and any([] in sets for sets in causes.sets.values()):
        return _search(trial, _Factors(trial, with_timers=False), sweep)
    return causes


def _search(trial: Trial, factors: _Factors, sweep: Sweep) -> Causes:
    found: dict[str, list[Sequence[_Factor]]] = {miss.metric: [] for miss in trial.misses}
    budget = MAX_EXPERIMENTS
    searched = 0
    for size in range(len(factors.all) + 1):
        experiments = {}
        for chosen in combinations(factors.all, size):
            if unexplained := [metric for metric, causes in found.items() if not _contains_any(chosen, causes)]:
                experiments[chosen] = unexplained
        budget -= len(experiments)
        if budget < 0:
            break
        searched = size
        results = sweep.trials([factors.only(chosen) for chosen in experiments])
        for (chosen, unexplained), result in zip(experiments.items(), results, strict=True):
            for miss in result.misses:
                # With its fault gone a metric may have nothing to measure, which is not the failure that we seek.
                if miss.metric in unexplained and miss.value is not None:
                    found[miss.metric].append(chosen)
    named = {metric: [factors.names(cause) for cause in causes] for metric, causes in found.items()}
    return Causes(named, searched, len(factors.all))


def _contains_any(chosen: Sequence[_Factor], causes: Sequence[Sequence[_Factor]]) -> bool:
    return any(set(cause) <= set(chosen) for cause in causes)
