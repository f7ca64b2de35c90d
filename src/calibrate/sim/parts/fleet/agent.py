"""An agent that does one task for each nudge and then idles, with the watchdog that sits beside it."""

from dataclasses import dataclass

from calibrate.history.facts import Interrupted, KeysSent, StillQueued, TaskCreated, TaskFinished, TaskStarted
from calibrate.history.metrics.fleet import FleetMeter, ShutTime
from calibrate.sim.kernel.context import Context
from calibrate.sim.kernel.driver import Host
from calibrate.sim.parts.fleet.bus import Bus
from calibrate.sim.parts.fleet.delivery import Delivery
from calibrate.sim.scenario.schema import Fault, World
from calibrate.supervision.events import Alert, Paused, Record, Root
from calibrate.supervision.gate import GateLike
from calibrate.supervision.nudges import Answered, Delivered, Handled, HumanActive, Nudge, PaneSeen, PaneState, Wakeup
from calibrate.supervision.watchdog import Watchdog

_FAULT_STATES: dict[str, PaneState] = {
    "agent_exit": "gone",
    "dialog": "dialog",
    "copy_mode": "scrolling",
    "draft": "draft",
}
_DELIVERED, _ANSWERED, _IDLE, _WORKING = Delivered(), Answered(), PaneSeen("idle"), PaneSeen("working")


@dataclass(slots=True)
class _Task:
    work_s: float
    created_at: float
    free_s: float  # The agent's free time so far, when the task came.
    taken_for_sent: bool = False


class Agent:
    def __init__(self, context: Context, world: World, bus: Bus, meter: FleetMeter, name: str) -> None:
        self.name = name
        self.waiting: dict[str, _Task] = {}
        self.working = self.typing = self.in_conversation = self.interrupted = False
        self._context, self._engine, self._faults = context, context.engine, context.faults
        self._bus, self._meter, self._listed = bus, meter, world.task_system
        self._next_task = world.tasks.sampler(context.engine.stream(f"{name}/tasks"))
        self._work = world.work.sampler(context.engine.stream(f"{name}/work"))
        latency = world.latency.sampler(context.engine.stream(f"{name}/latency"))
        self.delivery = Delivery(context, bus, meter, name, latency, self._woken)
        self.delivery.taken_for_sent = self._taken_for_sent
        self._stored: dict[str, None] = {}  # The supervisor's store of wakeups that are not handled yet.
        self._tasks = 0
        self._task = ""
        self._free_s = self._free_since = 0.0
        self._unseen_human: HumanActive | None = None
        self._shut = ShutTime(context.duration)
        self._start_watchdog()
        context.daemon.add(self)
        context.faults.watch(_FAULT_STATES, self._pane_fault)
        self._engine.later(self._next_task(), self._task_arrives)

    def human_acts(self, event: HumanActive) -> None:
        if self._host.frozen:
            self._unseen_human = event
            return
        self._host.tell(event)
        if self._gate is not None:
            self._follow_gate()

    def human_submits(self, replies: bool) -> None:
        """A reply takes no time, but the watchdog sees it as work."""
        self.typing = False
        if replies and self._pane() is _IDLE and not self._host.frozen:
            self._host.tell(_WORKING)
        self.show_pane()

    def show_pane(self) -> None:
        if not self._host.frozen:
            self._host.tell(self._pane())

    def boot(self) -> None:
        self._start_watchdog()
        self._look_again()
        for task in list(self._stored):
            self._host.tell(Wakeup(task))
        self.delivery.pull()

    def freeze(self) -> None:
        self._host.frozen = True

    def thaw(self, paused: Paused | None) -> None:
        pane = self._pane()
        human = [self._unseen_human] if self._unseen_human else []
        self._host.backlog, self._unseen_human = [*human, pane] if pane is _IDLE else [pane, *human], None
        self._host.thaw(paused)
        self.delivery.pull()

    def close(self) -> None:
        """Account for the end of the run: a task that never started has waited until now."""
        if self._gate is not None:
            self._shut.close()
            self._meter.gates.append(self._shut)
        queued = dict.fromkeys([*self._stored, *self._bus.unacked(self.name), *sorted(self.delivery.in_transit)])
        for name in queued:
            self._engine.trace(self.name, StillQueued(name))
        for name, task in self.waiting.items():
            self._meter.waits.add(self._free_time() - task.free_s)
            listed = self._listed and not self._faults.find("task_system_down", self.name)
            self._meter.tasks_lost += task.taken_for_sent and not listed and name not in queued

    def _start_watchdog(self) -> None:
        context, substitutes = self._context, self._context.substitutes
        self._gate: GateLike | None = None
        root: Root
        if substitutes.watchdog:
            root = substitutes.watchdog(context.daemon.now)
        else:
            root = watchdog = Watchdog(context.settings.gate, context.settings.watchdog, context.daemon.now)
            if substitutes.gate:
                watchdog.gate = substitutes.gate(lambda: context.daemon.now)
            self._gate = watchdog.gate
        self._host = Host(self._engine, self.name, root, self._act, context.daemon.offset)
        self._asking_gate = False

    def _follow_gate(self) -> None:
        assert self._gate is not None
        now, until = self._engine.now, self._gate.opens_at - self._host.offset
        self._shut.shut(now, until)
        # Somebody else's gate tells only whether it is open now, so ask until it is.
        if self._context.substitutes.gate and until > now and not self._asking_gate:
            self._asking_gate = True
            self._engine.later(until - now, self._ask_gate_again)

    def _ask_gate_again(self, _: object) -> None:
        self._asking_gate = False
        self._follow_gate()

    def _look_again(self) -> None:
        self.show_pane()
        if human := self._unseen_human:
            self._unseen_human = None
            self.human_acts(human)

    def _pane(self) -> PaneSeen:
        for kind, state in _FAULT_STATES.items() if self._faults.active else ():
            if self._faults.find(kind, self.name) and not (self.working and state == "draft"):
                return PaneSeen(state)
        return _WORKING if self.working else PaneSeen("draft") if self.typing else _IDLE

    def _pane_fault(self, fault: Fault, began: bool) -> None:
        if fault.target in ("", self.name):
            self._faults.fired(fault.kind)
            self.show_pane()

    def _free_time(self) -> float:
        return self._free_s if self.working else self._free_s + self._engine.now - self._free_since

    def _task_arrives(self, _: object) -> None:
        self._tasks += 1
        name = f"{self.name}-task-{self._tasks}"
        self.waiting[name] = _Task(self._work(), self._engine.now, self._free_time())
        if self._engine.tracing:
            self._engine.note(self.name, TaskCreated(name, self._listed))
        self.delivery.send(name)
        self._engine.later(self._next_task(), self._task_arrives)

    def _taken_for_sent(self, task: str) -> None:
        if task in self.waiting:
            self.waiting[task].taken_for_sent = True

    def _woken(self, task: str) -> None:
        self._stored[task] = None
        self._host.tell(Wakeup(task))

    def _act(self, decision: Record) -> None:
        if type(decision) is Nudge:
            self._nudged(decision)
        elif type(decision) is Handled:
            self._stored.pop(decision.task, None)
        elif type(decision) is Alert:
            self._context.alerts.send(self.name, decision, recorded=self._host.recording)

    def _nudged(self, nudge: Nudge) -> None:
        self._meter.nudges += 1
        self._host.tell(_DELIVERED)
        if self.in_conversation and nudge.task is None:
            self._engine.trace(self.name, Interrupted())
            self._meter.interruptions += 1
            self._meter.conversations_interrupted += not self.interrupted
            self.interrupted = True
        listed = self._listed
        if self._faults.active or self.typing or self.working:
            if (pane := self._pane()) is not _IDLE:
                if pane is not _WORKING:
                    self._engine.trace(self.name, KeysSent(pane.state))
                return
            if self._faults.hit("agent_deaf", self.name):
                return
            listed = listed and not self._faults.hit("task_system_down", self.name)
        if nudge.task in self.waiting:
            self._start(nudge.task)
        elif self.waiting and listed:
            self._start(next(iter(self.waiting)))
        else:
            self._host.tell(_ANSWERED)

    def _start(self, name: str) -> None:
        task = self.waiting.pop(name)
        self._free_s = self._free_time()
        self.working, self._task = True, name
        self._meter.tasks_started += 1
        self._meter.waits.add(waited := max(self._free_s - task.free_s, 0.0))
        if self._engine.tracing:
            self._engine.note(self.name, TaskStarted(name, round(waited, 6)))
        self._host.tell(_WORKING)
        self._engine.later(task.work_s, self._finish)

    def _finish(self, _: object) -> None:
        self.working, self._free_since = False, self._engine.now
        if self._engine.tracing:
            self._engine.note(self.name, TaskFinished(self._task))
        self.show_pane()
