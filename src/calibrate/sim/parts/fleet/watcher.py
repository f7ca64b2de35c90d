"""The supervisor's side of one agent: its watchdog, the wakeups in its store, and its life through restarts."""

from abc import ABC, abstractmethod

from calibrate.history.facts import KeysSent
from calibrate.history.metrics.fleet import FleetMeter, ShutTime
from calibrate.sim.kernel.context import Context
from calibrate.sim.kernel.driver import SimDriver
from calibrate.sim.parts.fleet.agent import Agent, Reaction
from calibrate.supervision.events import Alert, Component, Paused, Record, Restored
from calibrate.supervision.gate import GateLike
from calibrate.supervision.nudges import (
    Answered,
    Delivered,
    Handled,
    HumanActive,
    HumanWasActive,
    Nudge,
    PaneSeen,
    SetAside,
    Wakeup,
)
from calibrate.supervision.watchdog import Watchdog

_DELIVERED, _IDLE, _WORKING = Delivered(), PaneSeen("idle"), PaneSeen("working")
# A reaction that comes at once shows that the nudge was delivered.
_REACTIONS: dict[Reaction, Record] = {
    "works": _WORKING,
    "answers": Answered(),
    "ignores": _DELIVERED,
    "fails": _DELIVERED,
}


class Watcher(ABC):
    _driver: SimDriver

    def __init__(self, context: Context, agent: Agent, meter: FleetMeter) -> None:
        self.stored: dict[str, None] = {}  # The wakeups that are not handled yet.
        self._context, self._engine, self._agent, self._meter = context, context.engine, agent, meter
        self._gate: GateLike | None = None  # Somebody else's watchdog does not show its gate.
        self._shut = ShutTime(context.duration)
        self._their_gate, self._asking_gate = context.substitutes.gate, False
        self._human_at: float | None = None
        self._start()
        self._driver.arm()
        context.daemon.add(self)

    @abstractmethod
    def human_acts(self, event: HumanActive) -> None: ...

    @abstractmethod
    def human_submits(self, replies: bool) -> None: ...

    @abstractmethod
    def pane_changed(self) -> None: ...

    @abstractmethod
    def boot(self) -> None: ...

    @abstractmethod
    def thaw(self, paused: Paused | None) -> None: ...

    @abstractmethod
    def _start(self) -> None:
        """Make a new `_driver`."""

    @abstractmethod
    def _announce(self, task: str) -> None: ...

    def keep(self, task: str) -> None:
        self.stored[task] = None
        self._announce(task)

    def freeze(self) -> None:
        self._driver.frozen = True

    def close(self) -> None:
        if self._gate is not None:
            self._shut.close()
            self._meter.gates.append(self._shut)

    def _restart(self) -> None:
        stored = self._driver.stored()
        self._start()
        self._driver.send(Restored(stored))

    def _fit_gate(self, watchdog: Watchdog) -> None:
        if self._their_gate:
            watchdog.gate = self._their_gate(lambda: self._context.daemon.now)
        self._gate = watchdog.gate

    def _measure_gate(self) -> None:
        if self._gate is None:
            return
        now, until = self._engine.now, self._gate.opens_at - self._driver.offset
        self._shut.shut(now, until)
        # Somebody else's gate tells only whether it is open now, so ask until it is.
        if self._their_gate and until > now and not self._asking_gate:
            self._asking_gate = True
            self._engine.later(until - now, self._ask_gate_again)

    def _ask_gate_again(self, _: object) -> None:
        self._asking_gate = False
        self._measure_gate()

    def _act_on_any(self, decision: Record) -> None:
        if type(decision) is Handled or type(decision) is SetAside:
            self.stored.pop(decision.task, None)
        elif type(decision) is Alert:
            self._context.alerts.send(self._agent.name, decision)


class DirectWatcher(Watcher):
    """The quick way: the watchdog is told the state of the pane, and each nudge goes in at once."""

    _missed_human: HumanActive | None = None

    def human_acts(self, event: HumanActive) -> None:
        self._human_at = self._engine.now
        if self._driver.frozen:
            self._missed_human = event
            return
        self._driver.send(event)
        self._measure_gate()

    def human_submits(self, replies: bool) -> None:
        """A reply takes no time, but the watchdog sees it as work."""
        if replies and self._seen() is _IDLE and not self._driver.frozen:
            self._driver.send(_WORKING)
        self.pane_changed()

    def pane_changed(self) -> None:
        if not self._driver.frozen:
            self._driver.send(self._seen())

    def boot(self) -> None:
        self._restart()
        self._missed_human = None
        if self._human_at is not None:  # As tmux does, the terminal remembers it.
            self._driver.send(HumanWasActive(self._human_at + self._driver.offset))
        self._measure_gate()
        self.pane_changed()
        for task in list(self.stored):
            self._announce(task)

    def thaw(self, paused: Paused | None) -> None:
        missed: list[Record] = [self._seen()]
        if self._missed_human:  # Before a safe pane and after any other, as `Terminal` has it.
            missed.insert(0 if self._seen() is _IDLE else 1, self._missed_human)
        self._driver.backlog, self._missed_human = missed, None
        self._driver.thaw(paused)
        self._measure_gate()

    def _start(self) -> None:
        context = self._context
        component: Component
        if context.substitutes.watchdog:
            component = context.substitutes.watchdog(context.daemon.now)
        else:
            component = watchdog = Watchdog(context.settings.gate, context.settings.watchdog, context.daemon.now)
            self._fit_gate(watchdog)
        actor = self._engine.if_tracing(self._agent.name)
        self._driver = SimDriver(self._engine, component, self._act, actor, context.daemon.offset)

    def _announce(self, task: str) -> None:
        self._driver.send(Wakeup(task))

    def _seen(self) -> PaneSeen:
        state = self._agent.pane_state()
        if state == "idle":
            return _IDLE
        return _WORKING if state == "working" else PaneSeen(state)

    def _act(self, decision: Record) -> None:
        if type(decision) is not Nudge:
            self._act_on_any(decision)
            return
        self._meter.nudges += 1
        state = self._agent.pane_state()
        if state == "idle":
            self._driver.send(_REACTIONS[self._agent.prompted(decision.task)])
            return
        self._driver.send(_DELIVERED)
        if state != "working":
            self._engine.trace(self._agent.name, KeysSent(state))
