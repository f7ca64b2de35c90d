"""The states that a chaos search must reach. Were one never reached, a clean search would say nothing about it."""

from collections.abc import Callable
from dataclasses import dataclass

from calibrate.history.facts import TaskStarted
from calibrate.model.settings import Settings
from calibrate.supervision.attempts import AbortAttempt, GotWorker, LeaseExpired
from calibrate.supervision.conversations import AbortTurn
from calibrate.supervision.delivery import Acknowledge, SendFailed
from calibrate.supervision.events import Alert, Ignored, Paused, Record, Restored
from calibrate.supervision.health import Avoiding, LoopRated
from calibrate.supervision.lease import Preempted
from calibrate.supervision.nudges import Hold, Undelivered
from calibrate.supervision.outbox import Untold
from calibrate.supervision.session import DumpFailed, Kill
from calibrate.supervision.transcript import ModelFailed


@dataclass(frozen=True)
class State:
    """Reached by a record of this kind whose text has `mark` in it. `focus` is what makes that likely."""

    kind: type[Record]
    mark: str
    focus: tuple[str, ...]
    possible: Callable[[Settings], object] = lambda settings: True
    in_watchdog: bool = False


STATES = {
    "a task started": State(TaskStarted, "", ()),
    "an attempt ran out of time": State(AbortAttempt, "timed_out=True", ("call_hung",)),
    "an attempt was cancelled from outside": State(AbortAttempt, "timed_out=False", ("call_hung",)),
    "a lease ran out": State(LeaseExpired, "", ("call_slow",)),
    "an attempt waited for a worker": State(GotWorker, "", ("call_slow",)),
    "the gate held a nudge": State(
        Hold, "'gate'", ("human_hovering",), lambda s: s.gate.timeout >= 20 and s.gate.count_glances, True
    ),
    "a wakeup met a dialog": State(Hold, "'wakeup', cause='dialog'", ("dialog",), in_watchdog=True),
    "the maximum hold ran out": State(
        Alert,
        "'max_hold'",
        ("human_hovering", "nats_down"),
        lambda s: (
            s.gate.max_hold
            and s.gate.max_hold <= 3000
            and s.gate.timeout > 20
            and s.gate.count_glances
            and s.watchdog.reminder_interval
        ),
        True,
    ),
    "a stall was reported": State(Alert, "'stalled'", ("dialog",), lambda s: s.watchdog.stall_after <= 1800, True),
    "nudges backed off": State(Alert, "'unanswered'", ("agent_deaf",), lambda s: s.watchdog.backoff_after <= 10, True),
    "Enter never worked": State(Undelivered, "Enter had no effect", ("enter_lost",), in_watchdog=True),
    "a dialog covered a nudge": State(Undelivered, "became dialog", ("dialog_mid_nudge",), in_watchdog=True),
    "a human typed into a nudge": State(Undelivered, "text alone", ("typing_mid_nudge",), in_watchdog=True),
    "an outage kept a task": State(Hold, "'wakeup', cause='outage'", ("model_outage",), in_watchdog=True),
    "the screen alone showed an outage": State(
        ModelFailed, "reason='an API error',", ("model_outage", "transcript_missing"), in_watchdog=True
    ),
    "a stall outlived a restart": State(
        Restored, "'stalled': True", ("dialog", "supervisor_restart"), lambda s: s.watchdog.stall_after <= 600, True
    ),
    "a send failed": State(SendFailed, "", ("credentials_rotated",)),
    "a duplicate was dropped": State(Acknowledge, "duplicate", ("nats_duplicates",)),
    "the supervisor resumed": State(Paused, "", ("supervisor_pause",)),
    "an alert was refused": State(Untold, "", ("alerts_refused", "dialog")),
    "a cooldown held an alert": State(
        Ignored, "cooldown", ("backend_hung",), lambda s: s.health.cooldown > s.health.check_interval
    ),
    "a backend was avoided": State(Avoiding, "", ("backend_hung",), lambda s: s.health.backend_critical < 0.5),
    "a loop got a cooldown": State(LoopRated, "", ("traffic",), lambda s: s.loops.mild_repeats <= 25),
    "a turn was preempted": State(Preempted, "", ("turns",)),
    "a turn was stopped": State(AbortTurn, "", ("stop",)),
    "a process was killed": State(Kill, "", ("runs",)),
    "a process was killed with no dump": State(Kill, "with or without a dump", ("dump_fails", "terminated")),
    "a dump failed": State(DumpFailed, "", ("dump_fails",)),
}
