"""One run of one scenario."""

from dataclasses import dataclass
from typing import Protocol

from calibrate.config import Settings
from calibrate.config.keys import shown, value_of
from calibrate.errors import InputError
from calibrate.history import metrics as derived
from calibrate.history.facts import FaultBegan, FaultEnded, SupervisorState
from calibrate.history.invariants import INVARIANTS
from calibrate.history.meters import FleetMeter
from calibrate.history.metrics import Metrics
from calibrate.history.record import Entry, History
from calibrate.sim.kernel.alerts import Notifier
from calibrate.sim.kernel.context import Stage, Substitutes
from calibrate.sim.kernel.daemon import Daemon
from calibrate.sim.kernel.engine import Engine
from calibrate.sim.kernel.faults import Faults
from calibrate.sim.parts.backends import Sessions
from calibrate.sim.parts.fleet.part import Fleet
from calibrate.sim.parts.processes import Runs
from calibrate.sim.parts.turns import Turns
from calibrate.sim.scenario.file import Scenario

# A large fleet runs as cells of this many agents, one after another, each with a supervisor and a bus of its own.
# Interleaving a thousand agents would double the cost of each, in cache misses.
CELL = 32
_COMMON = FaultBegan | FaultEnded | SupervisorState
_DERIVED = {"traffic": derived.health_metrics, "turns": derived.turn_metrics, "runs": derived.run_metrics}


class _Part(Protocol):
    def close(self) -> Metrics: ...


@dataclass(frozen=True)
class Run:
    """Without a timeline, `history` holds only rare things: faults, alerts, and how turns and processes ended."""

    metrics: Metrics
    history: History


def simulate(
    scenario: Scenario, settings: Settings, seed: int, *, timeline: bool = False, substitutes: Substitutes | None = None
) -> Run:
    _refuse_endless(scenario, settings)
    invariants = [name for name in scenario.expect if name in INVARIANTS]
    world, names = scenario.world, scenario.world.agent_names
    meter = FleetMeter(world.agents * scenario.duration)
    entries: list[Entry] = []
    metrics: Metrics = {}
    for first in range(0, max(world.agents, 1), CELL):
        engine = Engine(seed, tracing=timeline or bool(invariants), cell=first // CELL)
        stage = _stage(engine, scenario, settings, substitutes or Substitutes())
        parts: list[_Part] = [] if first else [Turns(stage, world.turns), Runs(stage, world.runs)]
        if world.agents:
            parts.append(Fleet(stage, world, names[first : first + CELL], meter))
        if world.traffic and not first:
            parts.append(Sessions(stage, world.traffic))
        _run(stage)
        metrics |= {name: value for part in parts for name, value in part.close().items()}
        # Every cell meets the same faults, and the first tells of them.
        entries += [entry for entry in engine.entries if not (first and isinstance(entry[2], _COMMON))]
    entries.sort(key=lambda entry: entry[0])
    metrics = (meter.metrics() if world.agents else {}) | metrics
    history = History(entries, settings, scenario.duration)
    for part in world.parts:
        metrics |= _DERIVED[part](history) if part in _DERIVED else {}
    metrics |= derived.alert_metrics(history)
    metrics |= {name: sum(1 for _ in INVARIANTS[name](history)) for name in invariants}
    return Run(metrics, history)


def _stage(engine: Engine, scenario: Scenario, settings: Settings, substitutes: Substitutes) -> Stage:
    faults = Faults(engine, scenario.faults)
    daemon = Daemon(engine, faults)
    if substitutes.on_time:
        substitutes.on_time(0.0)
    return Stage(engine, faults, daemon, Notifier(engine, faults, daemon), settings, scenario.duration, substitutes)


def _run(stage: Stage) -> None:
    engine, on_time = stage.engine, stage.substitutes.on_time
    while on_time and engine.peek() < stage.duration:
        on_time(engine.peek() + stage.daemon.wall_offset)
        engine.step()
    engine.run(until=stage.duration)


def _refuse_endless(scenario: Scenario, settings: Settings) -> None:
    timers = {
        "watchdog.reminder_interval": scenario.world.agents,
        "health.check_interval": bool(scenario.world.traffic),
    }
    for key, count in timers.items():
        if (interval := value_of(settings, key)) and interval < 5 and count * scenario.duration / interval > 100_000:
            raise InputError(f"{key} = {shown(key, interval)} is too short to simulate; the least is 5s")
