"""What must hold of tasks, nudges and terminals."""

from calibrate.history import facts
from calibrate.history.invariants.violation import Violation, Violations, healed_at
from calibrate.history.record import History
from calibrate.model.durations import MINUTE, spoken
from calibrate.supervision.delivery import Confirmed
from calibrate.supervision.nudges import Handled, SetAside, Wakeup

# Under the defaults the worst case is a back-off (30 min), a reminder (5 min) and a maximum hold (30 min) in a row.
LIVENESS_BOUND_S = 75 * MINUTE


def confirmed_tasks_lost(history: History) -> Violations:
    """Every task that was confirmed to its sender starts, or its wakeup is still kept."""
    safe = {(agent, started.task) for _, agent, started in history.of(facts.TaskStarted)}
    safe |= {(agent, queued.task) for _, agent, queued in history.of(facts.StillQueued)}
    safe |= {(agent, kept.task) for _, agent, kept in history.of(SetAside)}
    dropped_at = {(agent, handled.task): at for at, agent, handled in history.of(Handled)}
    for sent_at, actor, confirmed in history.of(Confirmed):
        if (actor, confirmed.task) not in safe:
            at = dropped_at.get((actor, confirmed.task), sent_at)
            yield Violation(at, actor, f"{confirmed.task} was confirmed, never started, and its wakeup is gone")


def tasks_lost_to_an_outage(history: History) -> Violations:
    """A task whose nudge met an outage of the model is not taken for handled until the agent has started it."""
    refused, started = set(), set()
    for at, actor, record in history.entries:
        if isinstance(record, facts.ModelRefused):
            refused.add((actor, record.task))
        elif isinstance(record, facts.TaskStarted):
            started.add((actor, record.task))
        elif isinstance(record, Handled) and (actor, record.task) in refused and (actor, record.task) not in started:
            yield Violation(at, actor, f"{record.task} was taken for handled, and the model had only given an error")


def repeated_wakeups(history: History) -> Violations:
    """A task that the agent has taken wakes it no second time."""
    handled = set()
    for at, actor, record in history.entries:
        if isinstance(record, Handled):
            handled.add((actor, record.task))
        elif isinstance(record, Wakeup) and (actor, record.task) in handled:
            yield Violation(at, actor, f"{record.task} was handled, and raised a wakeup again")


def unsafe_keys(history: History) -> Violations:
    """No keys go into a draft, a dialog, copy mode, or the shell of an agent that has exited."""
    for at, actor, keys in history.of(facts.KeysSent):
        yield Violation(at, actor, f"keys were sent while the pane was in the state {keys.state}")


def stalls_after_healing(history: History) -> Violations:
    """Once the faults have healed, no free agent leaves a task waiting for 75 minutes."""
    healed = healed_at(history)
    for actor, start, end in _free_with_a_task_waiting(history):
        counted_from = max(start, healed)
        if end - counted_from > LIVENESS_BOUND_S:
            yield Violation(counted_from, actor, f"was free with a task waiting for {spoken(end - counted_from)}")


def _free_with_a_task_waiting(history: History) -> list[tuple[str, float, float]]:
    """The agent, start and end of each such spell."""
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
    unended = [(actor, start, history.duration) for actor, start in since.items()]
    return spells + unended
