"""An agent that does one task for each nudge, and then idles."""

from collections.abc import Callable, Container
from dataclasses import dataclass
from typing import Literal

from calibrate.history.facts import Interrupted, ModelRefused, TaskCreated, TaskFinished, TaskStarted
from calibrate.history.metrics.fleet import FleetMeter
from calibrate.sim.kernel.context import Context
from calibrate.sim.schema import Fault, World
from calibrate.supervision.nudges import PaneState

Reaction = Literal["works", "answers", "ignores", "fails"]
_FAULT_STATES: dict[str, PaneState] = {
    "agent_exit": "gone",
    "dialog": "dialog",
    "copy_mode": "scrolling",
    "draft": "draft",
}


@dataclass(slots=True)
class _Task:
    work_s: float
    created_at: float
    free_s: float  # The agent's free time so far, when the task came.
    taken_for_sent: bool = False


class Agent:
    """`send` takes each new task on its way, and `changed` hears when the state of the pane may have changed."""

    send: Callable[[str], None]
    changed: Callable[[], None]

    def __init__(self, context: Context, world: World, meter: FleetMeter, name: str) -> None:
        self.name = name
        self.waiting: dict[str, _Task] = {}
        self.working = False
        self.typing = self.in_conversation = self.interrupted = False  # Of its human.
        self._engine, self._faults = context.engine, context.faults
        self._meter, self._listed = meter, world.task_system
        self._next_task = world.tasks.sampler(context.engine.stream(f"{name}/tasks"))
        self._work = world.work.sampler(context.engine.stream(f"{name}/work"))
        self._tasks = 0
        self._task = ""
        self._free_s = self._free_since = 0.0
        context.faults.watch(_FAULT_STATES, self._pane_fault)

    def begin(self) -> None:
        self._engine.later(self._next_task(), self._task_arrives)

    def pane_state(self) -> PaneState:
        if self._faults.active:
            for kind, state in _FAULT_STATES.items():
                hidden_by_work = self.working and state == "draft"
                if self._faults.find(kind, self.name) and not hidden_by_work:
                    return state
        if self.working:
            return "working"
        return "draft" if self.typing else "idle"

    def prompted(self, task: str | None) -> Reaction:
        """A nudge has reached it, which names this task or none."""
        if self.in_conversation and task is None:
            self._interrupt()
        can_list = self._listed
        if self._faults.active:
            if self._faults.hit("agent_deaf", self.name):
                return "ignores"
            if self._faults.hit("model_outage", self.name):
                if task is not None:
                    self._engine.trace(self.name, ModelRefused(task))
                return "fails"
            can_list = can_list and not self._faults.hit("task_system_down", self.name)
        if task is not None and task in self.waiting:
            self._start(task)
        elif self.waiting and can_list:
            self._start(next(iter(self.waiting)))
        else:
            return "answers"
        return "works"

    def taken_for_sent(self, task: str) -> None:
        if task in self.waiting:
            self.waiting[task].taken_for_sent = True

    def close(self, still_queued: Container[str]) -> None:
        """Account for the end of the simulation: a task that never started has waited until now."""
        can_list = self._listed and not self._faults.find("task_system_down", self.name)
        for name, task in self.waiting.items():
            self._meter.waits.add(self._free_time() - task.free_s)
            if task.taken_for_sent and not can_list and name not in still_queued:
                self._meter.tasks_lost += 1

    def _interrupt(self) -> None:
        self._engine.trace(self.name, Interrupted())
        self._meter.interruptions += 1
        if not self.interrupted:
            self.interrupted = True
            self._meter.conversations_interrupted += 1

    def _pane_fault(self, fault: Fault, began: bool) -> None:
        if fault.target in ("", self.name):
            self._faults.fired(fault.kind)
            self.changed()

    def _free_time(self) -> float:
        return self._free_s if self.working else self._free_s + self._engine.now - self._free_since

    def _task_arrives(self, _: object) -> None:
        self._tasks += 1
        name = f"{self.name}-task-{self._tasks}"
        self.waiting[name] = _Task(self._work(), self._engine.now, self._free_time())
        if self._engine.tracing:
            self._engine.note(self.name, TaskCreated(name, self._listed))
        self.send(name)
        self._engine.later(self._next_task(), self._task_arrives)

    def _start(self, name: str) -> None:
        task = self.waiting.pop(name)
        self._free_s = self._free_time()
        self.working, self._task = True, name
        self._meter.tasks_started += 1
        self._meter.waits.add(waited := max(self._free_s - task.free_s, 0.0))
        if self._engine.tracing:
            self._engine.note(self.name, TaskStarted(name, round(waited, 6)))
        self._engine.later(task.work_s, self._finish)

    def _finish(self, _: object) -> None:
        self.working, self._free_since = False, self._engine.now
        if self._engine.tracing:
            self._engine.note(self.name, TaskFinished(self._task))
        self.changed()
