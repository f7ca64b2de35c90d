"""Chat turns and background repairs that share agents, under `Conversations` and a `TurnGuard` each."""

from calibrate.history.facts import Spent, TurnFinished
from calibrate.history.invariants.turns import lease_breaches, stop_breaches
from calibrate.history.metrics.metric import Metrics
from calibrate.history.metrics.turns import METRICS, turn_metrics
from calibrate.history.record import History
from calibrate.sim.kernel.context import Context
from calibrate.sim.kernel.driver import SimDriver
from calibrate.sim.kernel.engine import Steps
from calibrate.sim.kernel.part import FaultKind, Part
from calibrate.sim.parts.tool_calls import LOOPS, make_round
from calibrate.sim.schema import Fault, Scenario, TurnSpec, World
from calibrate.supervision.cancel import Cancelled, CancelScope
from calibrate.supervision.conversations import (
    AbortTurn,
    ClientLeft,
    Conversations,
    Discard,
    RunChanged,
    Stop,
    TurnOver,
    TurnWanted,
)
from calibrate.supervision.events import NEVER, Record
from calibrate.supervision.lease import BACKGROUND, OPERATOR, Granted, Preempted
from calibrate.supervision.progress import EndTurn, Warn
from calibrate.supervision.turn import Streamed, StreamEnded, TurnGuard

PROVIDERS = 3
UNWIND_S = 5.0  # Cancelled work takes a while to notice, so its release of the lease comes late.
_NATURES = {"stalled_stream": "stalled", "runaway": "runaway"}


class _Turns:
    cells = 1

    def __init__(self, scenario: Scenario) -> None:
        self._specs = scenario.world.turns

    def start(self, context: Context) -> None:
        self._context = context
        self._driver = SimDriver(context.engine, Conversations(), self._act, "conversations")
        specs = {f"turn-{number}": spec for number, spec in enumerate(self._specs, 1)}
        self._turns = {name: _Turn(context, self._driver, name, spec) for name, spec in specs.items()}
        context.faults.watch(["stop", "stream_closed"], self._button)

    def finish(self) -> None:
        for turn in self._turns.values():
            turn.finish("unfinished")

    def metrics(self, history: History) -> Metrics:
        return turn_metrics(history)

    def _button(self, fault: Fault, began: bool) -> None:
        if not began:
            return
        everything = [turn.conversation for turn in self._turns.values() if turn.conversation]
        for conversation in dict.fromkeys([fault.target] if fault.target else everything):
            self._context.faults.fired(fault.kind)
            self._driver.send(Stop(conversation) if fault.kind == "stop" else ClientLeft(conversation))

    def _act(self, decision: Record) -> None:
        match decision:
            case Granted():
                self._context.engine.process(self._turns[decision.holder].work())
            case Preempted(holder=name) | AbortTurn(turn=name):
                self._turns[name].scope.cancel(decision.reason)
            case Discard():
                self._turns[decision.turn].finish("cancelled")


class _Turn:
    def __init__(self, context: Context, conversations: SimDriver, name: str, spec: TurnSpec) -> None:
        self.scope = CancelScope()
        self.conversation = None if spec.background else spec.conversation
        self._context, self._engine, self._conversations = context, context.engine, conversations
        self._name, self._spec = name, spec
        self._random = context.engine.stream(name)
        self._silence, self._tool = spec.silence.sampler(self._random), spec.tool.sampler(self._random)
        self._wasted = 0
        self._warned = self._cut_off = self._finished = False
        self._stalled_at = NEVER
        priority = BACKGROUND if spec.background else OPERATOR
        wanted = TurnWanted(name, spec.agent, self.conversation, priority, spec.from_human)
        self._engine.later(spec.at, lambda _: conversations.send(wanted))

    def work(self) -> Steps:
        settings = self._context.settings
        guard = TurnGuard(settings.turn, settings.progress, self._engine.now)
        if self._context.substitutes.monitor:
            guard.monitor = self._context.substitutes.monitor()
        self._guard = SimDriver(self._engine, guard, self._act, self._engine.if_tracing(self._name))
        self._guard.arm()
        self._start_workflows()
        try:
            yield from self._tool_loop(CancelScope(self.scope))
            self.finish("completed")
        except Cancelled:
            self.finish("cut_off" if self._cut_off else "cancelled")
            self._guard.frozen = True
            yield self._engine.later(UNWIND_S)
        self._guard.frozen = True
        self._conversations.send(TurnOver(self._name))

    def finish(self, outcome: str) -> None:
        if not self._finished:
            self._finished = True
            nature = "looping" if self._wasted else _NATURES.get(self._spec.behaviour, "productive")
            stalled_s = max(self._engine.now - self._stalled_at, 0.0)
            fact = TurnFinished(self._name, nature, outcome, self._wasted, self._warned, round(stalled_s, 6))
            self._engine.note(self._name, fact)

    def _start_workflows(self) -> None:
        workflows: list[tuple[str, bool]] = [(state, False) for state in self._spec.workflows]
        workflows += [("RUNNING", True) for _ in range(self._spec.scheduled_workflows)]
        for number, (state, scheduled) in enumerate(workflows, 1):
            self._conversations.send(RunChanged(f"{self._name}-workflow-{number}", state, self.conversation, scheduled))

    def _tool_loop(self, scope: CancelScope) -> Steps:
        spec = self._spec
        for number in range(spec.rounds):
            troubled = number >= spec.trouble_after
            yield from self._ask_model(scope, stalls=troubled and spec.behaviour == "stalled_stream")
            yield from self._wait(scope, self._tool())
            scope.check()
            behaviour: str = spec.behaviour
            if behaviour in LOOPS and troubled:
                self._wasted += 1
            elif behaviour in LOOPS:
                behaviour = "productive"
            self._guard.send(make_round(behaviour, number, self._random))

    def _ask_model(self, turn_scope: CancelScope, stalls: bool) -> Steps:
        """An aborted call looks like any failed one, so only its scope keeps the next provider from being paid."""
        for _ in range(PROVIDERS):
            scope = CancelScope(turn_scope)
            scope.check()
            self._engine.trace(self._name, Spent(self._name))
            self._guard.send(Streamed())
            if stalls:
                self._stalled_at = min(self._stalled_at, self._engine.now)
            answered = yield from self._wait(scope, NEVER if stalls else self._silence())
            scope.close()
            if answered and self._random.random() >= self._spec.flaky:
                break
        self._guard.send(StreamEnded())

    def _wait(self, outer: CancelScope, seconds: float) -> Steps:
        """Whether the time passed without a cancellation."""
        aborted = self._engine.event()
        scope = CancelScope(outer, on_cancel=aborted.succeed)
        if scope.reason is None:
            yield self._engine.later(seconds) | aborted
        scope.close()
        return scope.reason is None

    def _act(self, decision: Record) -> None:
        if isinstance(decision, Warn):
            self._warned = True
        elif isinstance(decision, EndTurn):
            self._cut_off = self.scope.reason is None
            self.scope.cancel(decision.reason)


def _conversations_in(world: World) -> list[str]:
    return [turn.conversation for turn in world.turns if not turn.background]


TURNS = Part(
    title="turn limits",
    world_key="turns",
    model=_Turns,
    sections=("turn", "progress"),
    faults=(FaultKind("stop", _conversations_in, lasts=0), FaultKind("stream_closed", _conversations_in, lasts=0)),
    metrics=METRICS,
    invariants=(lease_breaches, stop_breaches),
)
