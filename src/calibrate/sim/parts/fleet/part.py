"""The agents of a world, each with its human, on one bus."""

from functools import partial
from math import ceil

from calibrate.history.facts import StillQueued
from calibrate.history.invariants.fleet import (
    confirmed_tasks_lost,
    repeated_wakeups,
    stalls_after_healing,
    tasks_lost_to_an_outage,
    unsafe_keys,
)
from calibrate.history.metrics.fleet import METRICS, FleetMeter
from calibrate.history.metrics.metric import Metrics
from calibrate.history.record import History
from calibrate.sim.kernel.context import Context
from calibrate.sim.kernel.part import FaultKind, Part
from calibrate.sim.parts.fleet.agent import Agent
from calibrate.sim.parts.fleet.bus import Bus
from calibrate.sim.parts.fleet.delivery import PASSWORD, Delivery
from calibrate.sim.parts.fleet.human import Human
from calibrate.sim.parts.fleet.screen_watcher import ScreenWatcher
from calibrate.sim.parts.fleet.watcher import DirectWatcher, Watcher
from calibrate.sim.schema import Fault, Scenario

# A large fleet runs as cells of this many agents, one after another, each with a supervisor and a bus of its own.
# Interleaving a thousand agents would double the cost of each, in cache misses.
CELL = 32
# These strike the typing of a nudge, so a scenario that has one simulates the screens.
SCREEN_FAULTS = ("keys_refused", "paste_lost", "enter_lost", "dialog_mid_nudge", "typing_mid_nudge")
# And one of these simulates the transcripts too.
TRANSCRIPT_FAULTS = ("model_outage", "transcript_late", "transcript_missing")


class _Fleet:
    def __init__(self, scenario: Scenario) -> None:
        self._world = scenario.world
        self._meter = FleetMeter(self._world.agents * scenario.duration)
        kinds = {fault.kind for fault in scenario.faults}
        self._transcripts = self._world.transcripts or not kinds.isdisjoint(TRANSCRIPT_FAULTS)
        self._screens = self._transcripts or self._world.screens or not kinds.isdisjoint(SCREEN_FAULTS)
        self.cells = ceil(self._world.agents / CELL)

    def start(self, context: Context) -> None:
        first = context.engine.cell * CELL
        names = self._world.agent_names[first : first + CELL]
        self._engine, self._faults = context.engine, context.faults
        self._bus = Bus(context.engine, PASSWORD)
        self._members = [self._member(context, name) for name in names]
        for agent, watcher, _ in self._members:
            Human(context, self._world, self._meter, agent, watcher)
        context.faults.watch(["nats_down"], self._outage)

    def finish(self) -> None:
        for agent, watcher, delivery in self._members:
            queued = dict.fromkeys([*watcher.stored, *self._bus.unacked(agent.name), *delivery.in_transit])
            for task in queued:
                self._engine.trace(agent.name, StillQueued(task))
            watcher.close()
            agent.close(queued)

    def metrics(self, history: History) -> Metrics:
        return self._meter.metrics()

    def _member(self, context: Context, name: str) -> tuple[Agent, Watcher, Delivery]:
        agent = Agent(context, self._world, self._meter, name)
        watcher: Watcher
        if self._screens and not context.substitutes.watchdog:  # Somebody else's watchdog types for itself.
            watcher = ScreenWatcher(context, agent, self._meter, self._transcripts)
        else:
            watcher = DirectWatcher(context, agent, self._meter)
        delivery = Delivery(context, self._world, self._bus, self._meter, agent, watcher.keep)
        agent.send, agent.changed = delivery.send, watcher.pane_changed
        agent.begin()
        return agent, watcher, delivery

    def _outage(self, fault: Fault, began: bool) -> None:
        if began:
            self._faults.fired(fault.kind)
            self._bus.crash()
        elif not self._faults.find("nats_down"):
            self._bus.up = True
            for _, _, delivery in self._members:
                delivery.pull()


def _events_per_second(scenario: Scenario) -> float:
    world, reminders = scenario.world, 1 / 300
    hovering = sum(1 / fault.every for fault in scenario.faults if fault.kind == "human_hovering")
    return world.agents * (1 / world.checkins.mean + 1 / world.tasks.mean + reminders + hovering)


_at_an_agent = partial(FaultKind, targets=lambda world: world.agent_names)
_SOME_OF_THE_TIME = {"rate": (0.5, 0.1)}

FLEET = Part(
    title="gate and watchdog",
    world_key="agents",
    model=_Fleet,
    sections=("gate", "watchdog", "nats"),
    also_reads=("supervisor",),
    faults=(
        _at_an_agent("env_var", variations={"sets": (["NATS_SECRET"],)}),
        _at_an_agent("sender_ignores_errors", shows_with=("credentials_rotated",)),
        _at_an_agent("credentials_rotated"),
        FaultKind("nats_down"),
        _at_an_agent("nats_loss", variations=_SOME_OF_THE_TIME),
        _at_an_agent("nats_delay", variations={"delay": ("3m", "1s")}),
        _at_an_agent("nats_duplicates", variations=_SOME_OF_THE_TIME),
        _at_an_agent("lost_acks", variations=_SOME_OF_THE_TIME),
        _at_an_agent("task_system_down"),
        _at_an_agent("human_hovering", variations={"every": ("100s",)}),
        _at_an_agent("human_absent"),
        _at_an_agent("draft"),
        _at_an_agent("dialog"),
        _at_an_agent("copy_mode"),
        _at_an_agent("agent_exit"),
        _at_an_agent("agent_deaf", variations=_SOME_OF_THE_TIME),
        *(_at_an_agent(kind, variations=_SOME_OF_THE_TIME) for kind in SCREEN_FAULTS),
        _at_an_agent("model_outage", variations=_SOME_OF_THE_TIME),
        _at_an_agent("transcript_late", variations={"delay": ("3m", "2s")}),
        _at_an_agent("transcript_missing"),
    ),
    metrics=METRICS,
    invariants=(confirmed_tasks_lost, tasks_lost_to_an_outage, repeated_wakeups, unsafe_keys, stalls_after_healing),
    events_per_second=_events_per_second,
    repeating_timers=lambda world: {"watchdog.reminder_interval": world.agents},
)
