"""What must hold in every run, each as a function from its history to the violations in it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import inf

from calibrate.config.durations import MINUTE, spoken
from calibrate.history import facts
from calibrate.history.metrics import unseen_alerts
from calibrate.history.record import History
from calibrate.supervision.conversations import (
    ACTIVE_STATES,
    AbortTurn,
    CancelRun,
    Discard,
    RunChanged,
    Stop,
    TurnOver,
    TurnWanted,
)
from calibrate.supervision.delivery import Confirmed
from calibrate.supervision.events import Alert
from calibrate.supervision.lease import OPERATOR, Granted, Preempted
from calibrate.supervision.nudges import Handled, Wakeup
from calibrate.supervision.session import Dumped, Kill, StopWanted

# Under the defaults the worst case is a back-off (30 min), a reminder (5 min) and a maximum hold (30 min) in a row.
LIVENESS_BOUND_S = 75 * MINUTE
ALERT_BOUND_S = 15 * MINUTE
_SLACK_S = 1e-3


@dataclass(frozen=True)
class Violation:
    at: float
    actor: str
    what: str


Violations = Iterator[Violation]


def healed_at(history: History) -> float:
    """When the last fault ended, or infinity if one never did."""
    ends = [at for at, _, _ in history.of(facts.FaultEnded)]
    return max(ends, default=0.0) if len(ends) == history.count(facts.FaultBegan) else inf


def confirmed_tasks_lost(history: History) -> Violations:
    """Every task that was confirmed to its sender starts, or its wakeup is still kept."""
    safe = {r.task for _, _, r in history.entries if isinstance(r, facts.TaskStarted | facts.StillQueued)}
    dropped_at = {handled.task: at for at, _, handled in history.of(Handled)}
    for sent_at, actor, confirmed in history.of(Confirmed):
        if confirmed.task not in safe:
            at = dropped_at.get(confirmed.task, sent_at)
            yield Violation(at, actor, f"{confirmed.task} was confirmed, never started, and its wakeup is gone")


def repeated_wakeups(history: History) -> Violations:
    """A task that the agent has taken wakes it no second time."""
    handled = set()
    for at, actor, record in history.entries:
        if isinstance(record, Handled):
            handled.add(record.task)
        elif isinstance(record, Wakeup) and record.task in handled:
            yield Violation(at, actor, f"{record.task} was handled, and raised a wakeup again")


def silent_failures(history: History) -> Violations:
    """A stall raises an alert, and every alert reaches the human once the faults have healed."""
    healed = healed_at(history)
    for key, at in unseen_alerts(history).items():
        if max(at, healed) + ALERT_BOUND_S < history.duration:
            yield Violation(at, key.partition(":")[0], f"the alert {key} never reached the human")
    limit = history.settings.watchdog.stall_after + 1
    pending: dict[str, set[str]] = {}
    since: dict[str, float] = {}  # For each free agent whose watchdog holds a task and has raised no alert.
    busy: set[str] = set()
    told: set[str] = set()
    running = True
    for at, actor, record in [*history.entries, (history.duration, "", facts.SupervisorState("down"))]:
        for agent in [agent for agent, start in since.items() if at > start + limit]:
            yield Violation(since.pop(agent), agent, f"a task waited over {spoken(limit - 1)} with no alert")
            told.add(agent)
        match record:
            case facts.SupervisorState(state=state):
                running, since = state == "running", {}
            case Wakeup():
                pending.setdefault(actor, set()).add(record.task)
            case Handled():
                pending[actor].discard(record.task)
                told.discard(actor)
                since.pop(actor, None)
            case facts.TaskStarted():
                busy.add(actor)
            case facts.TaskFinished():
                busy.discard(actor)
            case Alert(key="stalled"):
                told.add(actor)
        if running and pending.get(actor) and actor not in busy and actor not in told:
            since.setdefault(actor, at)
        else:
            since.pop(actor, None)


def unsafe_kills(history: History) -> Violations:
    """No process is killed without consent and a dump."""
    asked, dumped = set(), set()
    for at, actor, record in history.entries:
        if isinstance(record, StopWanted):
            asked.add(actor)
        elif isinstance(record, Dumped):
            dumped.add(actor)
        elif isinstance(record, Kill) and actor not in dumped:
            yield Violation(at, actor, "killed with no dump")
        elif isinstance(record, Kill) and actor not in asked and history.settings.session.on_deadline != "kill":
            yield Violation(at, actor, "killed with nobody's consent")


def unsafe_keys(history: History) -> Violations:
    """No keys go into a draft, a dialog, copy mode, or the shell of an agent that has exited."""
    for at, actor, keys in history.of(facts.KeysSent):
        yield Violation(at, actor, f"keys were sent while the pane was in the state {keys.state}")


def lease_breaches(history: History) -> Violations:
    """An agent has one lease holder, and only a holder spends."""
    holders: dict[str, str] = {}
    for at, actor, record in history.entries:
        match record:
            case Granted():
                if record.agent in holders:
                    yield Violation(at, actor, f"{record.holder} got the lease that {holders[record.agent]} holds")
                holders[record.agent] = record.holder
            case Preempted(holder=turn) | AbortTurn(turn=turn) | TurnOver(turn=turn):
                holders = {agent: holder for agent, holder in holders.items() if holder != turn}
            case facts.Spent() if record.turn not in holders.values():
                yield Violation(at, actor, "paid for a model call without holding the lease")


def stop_breaches(history: History) -> Violations:
    """A stop ends everything in its conversation and nothing else, and nothing else acts as a stop."""
    live: dict[str, str | None] = {}  # The conversation of each turn and run that has not ended.
    doomed: dict[str, float] = {}
    stopped: set[str | None] = set()
    for at, actor, record in history.entries:
        match record:
            case Stop():
                stopped.add(record.conversation)
                doomed |= {name: at for name, conversation in live.items() if conversation == record.conversation}
            case TurnWanted():
                if record.from_human and record.priority == OPERATOR:
                    stopped.discard(record.conversation)
                live[record.turn] = record.conversation
                if record.conversation in stopped:
                    doomed[record.turn] = at
            case RunChanged() if record.state in ACTIVE_STATES and not record.scheduled:
                live[record.run] = record.conversation
                if record.conversation in stopped:
                    doomed[record.run] = at
            case RunChanged(run=name) | TurnOver(turn=name) | Preempted(holder=name):
                live.pop(name, None)
            case AbortTurn(turn=name) | Discard(turn=name) | CancelRun(run=name):
                live.pop(name, None)
                if doomed.pop(name, None) is None:
                    yield Violation(at, actor, f"{name} was ended, though no stop covers it")
    for name, at in doomed.items():
        yield Violation(at, "conversations", f"{name} survived the stop of its conversation")


def cooldown_breaches(history: History) -> Violations:
    """No health alert comes inside the cooldown of its key."""
    last: dict[str, float] = {}
    for at, actor, alert in history.of(Alert):
        if actor == "health" and not alert.key.startswith("loop:"):
            if at - last.get(alert.key, -inf) < history.settings.health.cooldown - _SLACK_S:
                yield Violation(at, actor, f"{alert.key} alerted again after {spoken(at - last[alert.key])}")
            last[alert.key] = at


def stalls_after_healing(history: History) -> Violations:
    """Once the faults have healed, no free agent leaves a task waiting for 75 minutes."""
    healed = healed_at(history)
    waiting: dict[str, set[str]] = {}
    since: dict[str, float] = {}
    busy, started = set(), set()
    spells = []
    for at, actor, record in history.entries:
        match record:
            case facts.TaskCreated(task=task, listed=True) | Confirmed(task=task) if task not in started:
                waiting.setdefault(actor, set()).add(task)
            case facts.TaskStarted():
                started.add(record.task)
                waiting.get(actor, set()).discard(record.task)
                busy.add(actor)
                spells.append((actor, since.pop(actor, at), at))
            case facts.TaskFinished():
                busy.discard(actor)
        if waiting.get(actor) and actor not in busy:
            since.setdefault(actor, at)
    for actor, start, end in spells + [(actor, start, history.duration) for actor, start in since.items()]:
        if (length := end - max(start, healed)) > LIVENESS_BOUND_S:
            yield Violation(max(start, healed), actor, f"was free with a task waiting for {spoken(length)}")


INVARIANTS: dict[str, Callable[[History], Violations]] = {
    invariant.__name__: invariant
    for invariant in (
        confirmed_tasks_lost,
        repeated_wakeups,
        silent_failures,
        unsafe_kills,
        unsafe_keys,
        lease_breaches,
        stop_breaches,
        cooldown_breaches,
        stalls_after_healing,
    )
}
