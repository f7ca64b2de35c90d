"""What must hold of the lease and of stop."""

from calibrate.history import facts
from calibrate.history.invariants.violation import Violation, Violations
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
from calibrate.supervision.lease import OPERATOR, Granted, Preempted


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
