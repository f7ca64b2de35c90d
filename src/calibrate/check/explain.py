"""Why a scenario failed: where the waiting went, and which settings and faults are enough to cause it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations

from calibrate.config import Settings
from calibrate.config.keys import DEFAULTS, differences, spelled, value_of, with_values
from calibrate.history import facts
from calibrate.history.record import History
from calibrate.sim.parts.catalog import keys_read_by, parts_of
from calibrate.sim.scenario.schema import Scenario
from calibrate.sim.sweep import Sweep
from calibrate.sim.trial import Trial
from calibrate.supervision.nudges import Handled, Hold, Nudge, Wakeup

MAX_EXPERIMENTS = 300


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
        return (
            "the agent did not react to its wakeup"
            if self.wakeups
            else "no wakeup came, and no reminder found the task yet"
        )


def waiting_by_cause(history: History) -> dict[str, float]:
    """Seconds that tasks waited on a free agent, longest first. They add up to the waits of all tasks."""
    agents: dict[str, _Agent] = {}
    causes: Counter[str] = Counter()
    supervisor = "running"
    for at, actor, record in [*history.entries, (history.duration, "", facts.SupervisorState("down"))]:
        agent = agents.setdefault(actor, _Agent())
        for each in agents.values() if isinstance(record, facts.SupervisorState) else [agent]:
            if each.waiting and not each.busy:
                causes[each.cause(supervisor)] += (at - each.since) * each.waiting  # type: ignore[assignment]
            each.since = at
            if record == facts.SupervisorState("down"):
                each.wakeups, each.hold = 0, None
        match record:
            case facts.SupervisorState():
                supervisor = record.state
            case facts.TaskCreated():
                agent.waiting += 1
            case facts.TaskStarted():
                agent.waiting, agent.busy = agent.waiting - 1, True
            case facts.TaskFinished():
                agent.busy = False
            case Wakeup() | Handled():
                agent.wakeups += 1 if isinstance(record, Wakeup) else -1
            case Hold() | Nudge():
                agent.hold = record if isinstance(record, Hold) else None
    return {cause: seconds for cause, seconds in causes.most_common() if seconds >= 1}


@dataclass(frozen=True)
class Causes:
    """For each missed expectation, every smallest set of factors that is enough. An empty set means the world alone."""

    sets: dict[str, list[list[str]]] = field(default_factory=dict)
    searched_up_to: int = 0
    factors: int = 0


def sufficient_causes(trial: Trial, sweep: Sweep) -> Causes:
    """Start from the defaults with no faults, and switch on every combination of factors, smallest first."""
    scenario, settings = trial.scenario, trial.settings
    changed = differences(settings)
    keys = [key.name for key in keys_read_by(parts_of(scenario.world), settings) if key.name in changed]
    factors: list[str | int] = [*keys, *range(len(scenario.faults))]
    base = with_values(settings, {key: value_of(DEFAULTS, key) for key in keys})

    def case(chosen: Sequence[str | int]) -> tuple[Scenario, Settings]:
        faults = tuple(scenario.faults[factor] for factor in chosen if isinstance(factor, int))
        values = {factor: value_of(settings, factor) for factor in chosen if isinstance(factor, str)}
        return scenario.model_copy(update={"faults": faults}), with_values(base, values)

    def name(factor: str | int) -> str:
        if isinstance(factor, str):
            return spelled({factor: value_of(settings, factor)})
        return f"fault {scenario.faults[factor].kind} {scenario.faults[factor].target}".strip()

    found: dict[str, list[Sequence[str | int]]] = {miss.metric: [] for miss in trial.misses}
    budget, searched = MAX_EXPERIMENTS, 0
    for size in range(len(factors) + 1):
        open_for = {
            chosen: metrics
            for chosen in combinations(factors, size)
            if (metrics := [m for m, sets in found.items() if not any(set(s) <= set(chosen) for s in sets)])
        }
        if (budget := budget - len(open_for)) < 0:
            break
        searched = size
        for chosen, result in zip(open_for, sweep.trials([case(chosen) for chosen in open_for]), strict=True):
            # With its fault gone a metric may have nothing to measure, which is not the failure that we seek.
            for miss in (m for m in result.misses if m.metric in open_for[chosen] and m.value is not None):
                found[miss.metric].append(chosen)
    return Causes(
        {m: [[name(f) for f in chosen] for chosen in sets] for m, sets in found.items()}, searched, len(factors)
    )
