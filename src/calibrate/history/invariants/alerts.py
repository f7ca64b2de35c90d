"""What must hold of alerts."""

from calibrate.history import facts
from calibrate.history.invariants.violation import Violation, Violations, healed_at
from calibrate.history.metrics.alerts import unseen_alerts
from calibrate.history.record import History
from calibrate.model.durations import MINUTE, spoken
from calibrate.supervision.events import Alert
from calibrate.supervision.nudges import Handled, SetAside, Wakeup
from calibrate.supervision.transcript import ModelSpoke

ALERT_BOUND_S = 15 * MINUTE
TYPING_S = 10.0  # A watchdog hears nothing while a nudge is typed, so it can be this late.


def silent_failures(history: History) -> Violations:
    """A stall raises an alert, and every alert reaches the human once the faults have healed."""
    healed = healed_at(history)
    for key, at in unseen_alerts(history).items():
        if max(at, healed) + ALERT_BOUND_S < history.duration:
            yield Violation(at, key.partition(":")[0], f"the alert {key} never reached the human")
    yield from _unreported_stalls(history)


def _unreported_stalls(history: History) -> Violations:
    limit = history.settings.watchdog.stall_after
    pending: dict[str, set[str]] = {}
    since: dict[str, float] = {}  # For each free agent whose watchdog holds a task and has raised no alert.
    busy: set[str] = set()
    told: set[str] = set()
    in_an_outage: set[str] = set()  # That was reported.
    running = True
    in_time = [entry for entry in history.entries if entry[0] <= history.duration]  # Only jobs go on after the end.
    for at, actor, record in [*in_time, (history.duration, "", facts.SupervisorState("down"))]:
        for agent in [agent for agent, start in since.items() if at > start + limit + TYPING_S]:
            yield Violation(since.pop(agent), agent, f"a task waited over {spoken(limit)} with no alert")
            told.add(agent)
        match record:
            case facts.SupervisorState(state=state):
                running, since = state == "running", {}
            case Wakeup():
                pending.setdefault(actor, set()).add(record.task)
            case Handled() | SetAside():
                pending[actor].discard(record.task)
                told.discard(actor)
                since.pop(actor, None)
            case facts.TaskStarted():
                busy.add(actor)
            case facts.TaskFinished():
                busy.discard(actor)
            case facts.RetriedItsModel() if actor in since:
                since[actor] += record.seconds
            case Alert(key="stalled"):
                told.add(actor)
            case Alert(key="model_down" | "turn_failed"):
                in_an_outage.add(actor)
            case ModelSpoke():
                in_an_outage.discard(actor)
        if running and pending.get(actor) and not (actor in busy or actor in told or actor in in_an_outage):
            since.setdefault(actor, at)
        else:
            since.pop(actor, None)
