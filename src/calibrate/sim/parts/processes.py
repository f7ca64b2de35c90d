"""Agent processes, each perhaps a workflow of many sub-agents, under a `SessionGuard`."""

from calibrate.history.facts import RanAway, RunFinished, TroubleBegan
from calibrate.history.invariants.processes import stops_ignored, unsafe_kills
from calibrate.history.metrics.metric import Metrics
from calibrate.history.metrics.processes import METRICS, process_metrics
from calibrate.history.record import History
from calibrate.sim.kernel.context import Context
from calibrate.sim.kernel.driver import SimDriver
from calibrate.sim.kernel.engine import Steps
from calibrate.sim.kernel.part import FaultKind, Part
from calibrate.sim.parts.tool_calls import make_round
from calibrate.sim.schema import Fault, RunSpec, Scenario
from calibrate.supervision.clock import pause
from calibrate.supervision.events import Alert, Record
from calibrate.supervision.session import (
    Dump,
    Dumped,
    DumpFailed,
    Exited,
    Kill,
    SessionGuard,
    StopWanted,
    Terminated,
    ToolEnded,
    ToolStarted,
)

REACTION_S = 60.0
TOOL_S = 0.5
SHORTEST_GAP_S = 1e-6


class _Processes:
    cells = 1

    def __init__(self, scenario: Scenario) -> None:
        self._specs = scenario.world.runs

    def start(self, context: Context) -> None:
        self._runs = []
        for number, spec in enumerate(self._specs, 1):
            self._runs.append(_Run(context, f"run-{number}", spec))
            backends = context.settings.session.backend_deadlines if spec.every_backend else ()
            self._runs += [_Run(context, f"run-{number} on {backend}", spec, backend) for backend in backends]

    def finish(self) -> None:
        for run in self._runs:
            run.finish("unfinished")

    def metrics(self, history: History) -> Metrics:
        return process_metrics(history)


class _Run:
    """Its guard is a process of its own: a pause of the machine reaches it, and a restart of the daemon does not."""

    def __init__(self, context: Context, name: str, spec: RunSpec, backend: str = "") -> None:
        self._context, self._engine, self._name, self._spec = context, context.engine, name, spec
        self._backend = backend
        self._random = context.engine.stream(name)
        self._gap = spec.tool_gap.sampler(self._random)
        self._undone = len(spec.work) + (1 if spec.merge else 0)  # The merge is one more piece of work.
        self._calls = 0
        self._over = self._troubled = False
        self._engine.later(spec.at, lambda _: self._start())

    def finish(self, outcome: str) -> None:
        if not self._over:
            self._over = True
            healthy = self._spec.behaviour in ("productive", "long_tool")
            work_lost = self._undone if outcome == "killed" else 0
            self._engine.note(self._name, RunFinished(healthy, outcome, work_lost))

    def _start(self) -> None:
        context, self._started = self._context, self._engine.now
        guard = SessionGuard(context.settings.session, context.settings.progress, self._started, self._backend)
        if context.substitutes.monitor:
            guard.new_monitor = context.substitutes.monitor
        self._driver = SimDriver(self._engine, guard, self._act, self._engine.if_tracing(self._name))
        self._driver.arm()
        if self._spec.behaviour == "runaway":
            self._engine.note(self._name, RanAway(self._backend))
        context.faults.watch(["terminated"], self._terminated)
        context.faults.watch(["supervisor_pause"], self._paused)
        if self._spec.operator != "waits":
            context.alerts.readers |= {f"{self._name}: {key}": self._operator_stops for key in ("idle", "loop")}
        self._engine.process(self._workflow())

    def _workflow(self) -> Steps:
        lengths = [work.sampler(self._random)() for work in self._spec.work]
        yield self._engine.all_of([self._engine.process(self._sub_agent(length)) for length in lengths])
        if self._spec.merge:
            yield from self._sub_agent(self._spec.merge)
        if not self._over:
            self.finish("completed")
            self._driver.send(Exited(0))

    def _sub_agent(self, seconds: float) -> Steps:
        ends_at = self._engine.now + seconds
        while self._engine.now < ends_at and not self._over:
            behaviour = self._behaviour_now()
            if behaviour in ("quiet", "loop") and not self._troubled:
                self._troubled = True
                self._engine.note(self._name, TroubleBegan())
            if behaviour == "quiet":
                yield self._engine.later(self._spec.trouble_lasts)
            else:
                yield from self._call_tool(behaviour, ends_at)
        if not self._over:
            self._undone -= 1

    def _behaviour_now(self) -> str:
        trouble_at = self._started + self._spec.trouble_at
        in_trouble = trouble_at <= self._engine.now < trouble_at + self._spec.trouble_lasts
        return self._spec.behaviour if in_trouble else "productive"

    def _call_tool(self, behaviour: str, ends_at: float) -> Steps:
        """One call, and the gap before the next."""
        self._calls += 1
        number = self._calls
        self._driver.send(ToolStarted(f"call-{number}", "bash"))
        yield self._engine.later(self._spec.trouble_lasts if behaviour == "long_tool" else TOOL_S)
        if self._over:
            return
        self._driver.send(ToolEnded(f"call-{number}"))
        self._driver.send(make_round("repeat" if behaviour == "loop" else "productive", number, self._random))
        gap = min(self._gap(), ends_at - self._engine.now)
        yield self._engine.later(max(gap, SHORTEST_GAP_S))

    def _paused(self, fault: Fault, began: bool) -> None:
        if began and not self._driver.frozen:
            self._driver.frozen, self._frozen_at = True, self._engine.now
        elif self._driver.frozen and not self._context.faults.find("supervisor_pause"):
            self._driver.thaw(pause(self._engine.now, self._frozen_at))

    def _operator_stops(self) -> None:
        self._engine.later(REACTION_S, lambda _: self._ask(StopWanted(force=self._spec.operator == "forces")))

    def _terminated(self, fault: Fault, began: bool) -> None:
        if began and not self._over:
            self._context.faults.fired(fault.kind)
            self._ask(Terminated())

    def _ask(self, to_end: Record) -> None:
        if not self._over:
            self._driver.send(to_end)

    def _act(self, decision: Record) -> None:
        match decision:
            case Alert():
                self._context.alerts.send(self._name, decision)
            case Dump():
                failed = self._context.faults.hit("dump_fails")
                self._driver.send(DumpFailed("the disk is full") if failed else Dumped(f"dumps/{self._name}"))
            case Kill():
                self.finish("killed")
                self._driver.send(Exited(-15))


def _events_per_second(scenario: Scenario) -> float:
    return sum(len(run.work) / (run.tool_gap.mean + TOOL_S) for run in scenario.world.runs)


PROCESSES = Part(
    title="session limits",
    world_key="runs",
    model=_Processes,
    sections=("session",),
    also_reads=("progress",),
    faults=(FaultKind("dump_fails"), FaultKind("terminated", lasts=0)),
    metrics=METRICS,
    invariants=(unsafe_kills, stops_ignored),
    events_per_second=_events_per_second,
)
