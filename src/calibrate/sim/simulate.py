"""One simulation: a scenario, a config and a seed."""

from dataclasses import dataclass

from calibrate.errors import InputError
from calibrate.history.facts import FaultBegan, FaultEnded, SupervisorState
from calibrate.history.metrics.metric import Metrics
from calibrate.history.record import Entry, History
from calibrate.model.keys import shown, value_of
from calibrate.model.settings import Settings
from calibrate.sim.kernel.alerts import Alerts
from calibrate.sim.kernel.context import Context, Substitutes
from calibrate.sim.kernel.daemon import Daemon
from calibrate.sim.kernel.engine import Engine
from calibrate.sim.kernel.faults import Faults
from calibrate.sim.parts.catalog import FAULTS, INVARIANTS, parts_of
from calibrate.sim.schema import Scenario

SHORTEST_TIMER_S, MOST_FIRINGS = 5, 100_000
_IN_EVERY_CELL = FaultBegan | FaultEnded | SupervisorState


@dataclass(frozen=True)
class Simulation:
    """Without a timeline, `history` holds only rare things: faults, alerts, and how turns and processes ended."""

    metrics: Metrics
    history: History


def simulate(
    scenario: Scenario, settings: Settings, seed: int, *, timeline: bool = False, substitutes: Substitutes | None = None
) -> Simulation:
    _refuse_endless(scenario, settings)
    if scenario.own_timers and not settings.timers:
        settings = scenario.on_its_timers(settings)
    invariants = [name for name in scenario.expect if name in INVARIANTS]
    models = [part.model(scenario) for part in parts_of(scenario.world)]
    entries: list[Entry] = []
    for cell in range(max(model.cells for model in models)):
        engine = Engine(seed, tracing=timeline or bool(invariants), cell=cell)
        context = _context(engine, scenario, settings, substitutes or Substitutes())
        in_this_cell = [model for model in models if cell < model.cells]
        for model in in_this_cell:
            model.start(context)
        _advance_to_the_end(context)
        for model in in_this_cell:
            model.finish()
        entries += [entry for entry in engine.entries if cell == 0 or not isinstance(entry[2], _IN_EVERY_CELL)]
    entries.sort(key=lambda entry: entry[0])

    history = History(entries, settings, scenario.duration)
    metrics: Metrics = {}
    for model in models:
        metrics |= model.metrics(history)
    for name in invariants:
        metrics[name] = len(list(INVARIANTS[name](history)))
    return Simulation(metrics, history)


def _context(engine: Engine, scenario: Scenario, settings: Settings, substitutes: Substitutes) -> Context:
    faults = Faults(engine, [FAULTS[fault.kind].timed(fault) for fault in scenario.faults])
    daemon = Daemon(engine, faults)
    if substitutes.on_time:
        substitutes.on_time(0.0)
    return Context(engine, faults, daemon, Alerts(engine, faults, daemon), settings, scenario.duration, substitutes)


def _advance_to_the_end(context: Context) -> None:
    engine, on_time = context.engine, context.substitutes.on_time
    while on_time and engine.peek() < context.duration:
        on_time(engine.peek() + context.daemon.wall_offset)
        engine.step()
    engine.run(until=context.duration)


def _refuse_endless(scenario: Scenario, settings: Settings) -> None:
    for part in parts_of(scenario.world):
        for key, count in part.repeating_timers(scenario.world).items():
            interval = value_of(settings, key)
            if interval and interval < SHORTEST_TIMER_S and count * scenario.duration / interval > MOST_FIRINGS:
                least = shown(key, SHORTEST_TIMER_S)
                raise InputError(f"{key} = {shown(key, interval)} is too short to simulate; the least is {least}")
