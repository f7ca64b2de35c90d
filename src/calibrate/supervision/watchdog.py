"""The watchdog of one agent: it decides when to nudge.

An idle agent gets one nudge after `idle_after`, then inbox reminders, and a wakeup for each task that arrives. A due
nudge is held by a pane that is not safe to type into, which nothing overrides, or by the gate, which a priority wakeup
or `max_hold` does. A wakeup is kept until the agent reacts to it, or shows that it rejects just that task.

One nudge is out at a time, so the watchdog is always in one of four phases:

    ready     it sends a nudge as soon as one is due and nothing holds it           -> nudged
    nudged    it waits for a reaction, until the phase ends                         -> ready, or pausing after a miss
    awaiting  the agent's record will tell, however long that takes                 -> ready, or pausing after a miss
    pausing   nudges have failed, so it sends none until the phase ends or a human types    -> ready

The hold and stall clocks count only time in which the agent was free, and a spell of work does not reset them:
otherwise a human who keeps the agent talking would starve its tasks unseen.
"""

from collections.abc import Mapping
from functools import cache
from typing import Any, Literal

from calibrate.model.durations import spoken
from calibrate.model.settings import GateSettings, WatchdogSettings
from calibrate.supervision.events import NEVER, Alert, Paused, Record, Restored, Tick, after, unexpected
from calibrate.supervision.gate import Gate, GateLike
from calibrate.supervision.nudges import (
    Answered,
    Delivered,
    Handled,
    Hold,
    HumanActive,
    HumanWasActive,
    Nudge,
    NudgeKind,
    PaneSeen,
    PaneState,
    Refused,
    SetAside,
    Submitted,
    Undelivered,
    Wakeup,
)
from calibrate.supervision.outage import MOST_DOUBLINGS, Outage
from calibrate.supervision.rejections import Rejections
from calibrate.supervision.transcript import ModelFailed, ModelSpoke

# A held reminder may have no work behind it, so it takes this many times `stall_after` to count as a stall.
REMINDER_STALL_FACTOR = 6
RETRY_S = 2.0
SET_ASIDE = "set_aside:"  # With the task, the key of its alert.

Phase = Literal["ready", "nudged", "awaiting", "pausing"]
_IDLE_NUDGE = Nudge("idle", "the agent has gone idle")
_REMINDER = Nudge("reminder", "the agent is still idle")
_PROBE = Nudge("idle", "a task has no effect, so this tests whether the agent answers at all")
_CAUSES = {
    "gate": "a human was active, so the gate is shut",
    "outage": "the model does not answer, so the next try waits",
    "draft": "a half-typed line is in the prompt",
    "dialog": "a dialog is open and waits for a human",
    "scrolling": "the pane is in copy mode",
    "gone": "the agent is not running",
    "starting": "the agent has only just started",
    "unknown": "the screen shows no known prompt",
}


@cache
def _hold(kind: NudgeKind, cause: str) -> Hold:
    return Hold(kind, cause, _CAUSES[cause])


class Watchdog:
    """Starts at `now` with an idle agent. `stalled` is true from a stall until the agent takes a nudge."""

    def __init__(self, gate: GateSettings, watchdog: WatchdogSettings, now: float) -> None:
        self.gate: GateLike = Gate(gate)
        self.state: PaneState = "idle"
        self.stalled = False
        self.outage = Outage(watchdog)
        self.wake_at = now + watchdog.idle_after
        self._gate_settings, self._settings = gate, watchdog

        self._phase: Phase = "ready"
        self._phase_ends = now
        self._sent = _IDLE_NUDGE  # The latest nudge, which is out while it `awaits_an_answer`.
        self._unanswered = 0

        self._tasks: dict[str, None] = {}  # Oldest first.
        self._rejections = Rejections(watchdog.backoff_after)
        self._routine, self._routine_at = _IDLE_NUDGE, self.wake_at  # The nudge that is due next if no task comes.
        self._hold: Hold | None = None
        self._held_since: float | None = None
        self._waiting_since = now  # Of the oldest task, while there is one.
        self._working_since = now
        self._only_replying = False  # The work began as the answer to a nudge that brought no task.

    @property
    def backing_off(self) -> bool:
        return self._unanswered >= self._settings.backoff_after

    @property
    def awaits_an_answer(self) -> bool:
        return self._phase in ("nudged", "awaiting")

    def saved(self) -> dict[str, Any]:
        """Tasks are not among it: they are stored from when they arrive until they are `Handled`."""
        return {
            "human_at": self.gate.touched_at,
            "stalled": self.stalled,
            "unanswered": self._unanswered,
            "outage": self.outage.reason,
        }

    def handle(self, event: Record, now: float) -> list[Record]:
        decisions: list[Record] = []
        # A simulation spends most of its time here, so the commonest events come first, and `match` is too slow.
        if type(event) is Tick:
            pass
        elif type(event) is Answered:
            self._answered(now, decisions)
        elif type(event) is HumanActive:
            self.gate.touch(now, event.glance)
            if not event.glance:
                self._forgive_misses()
                self._rejections.human_typed()
        elif type(event) is PaneSeen:
            self._seen(event.state, now, decisions)
        elif type(event) is Wakeup:
            if not self._tasks:
                self._wait_afresh(now)
            self._tasks[event.task] = None
        elif type(event) is Delivered:
            self._held_since = None
            if self._phase == "nudged":
                self._phase_ends = now + self._settings.answer_within
        elif type(event) is Undelivered:
            if self._phase != "awaiting" or not self._sets_the_task_aside(now, decisions):
                self._missed(now, event.reason, decisions, least_pause=RETRY_S)
        elif type(event) is Submitted:
            self._submitted(event.task, now)
        elif type(event) is Refused:
            self._phase = "ready"
        elif type(event) is ModelFailed:
            decisions += self.outage.failed(event, now)
        elif type(event) is ModelSpoke:
            self.outage.end()
            self._held_since = None
            self._wait_afresh(now)
        elif type(event) is Paused:
            self._resumed(now)
        elif type(event) is HumanWasActive:
            self._shut_gate_since(event.at, now)
        elif type(event) is Restored:
            self._restore(event.saved, now)
        else:
            raise unexpected(self, event)

        if self.state == "working":
            self.wake_at = NEVER
            return decisions
        self.wake_at = self._nudge_if_due(now, decisions)
        if self._tasks:
            self._watch_for_stall(self._waiting_since, now, decisions)
        elif self._held_since is not None:
            self._watch_for_stall(self._held_since, now, decisions)
        return decisions

    def _seen(self, state: PaneState, now: float, decisions: list[Record]) -> None:
        previous, self.state = self.state, state
        if state == previous:
            return
        if previous == "draft" and self._phase == "nudged" and self._sent.task is not None:
            self._phase = "ready"  # What the agent does next may answer the human's line, so the wakeup goes again.
        if state == "working":
            self._working_since, self._hold = now, None
            self._only_replying = self.awaits_an_answer and self._sent.task is None
            if self._phase != "awaiting":
                self._answered(now, decisions)
        elif previous == "working":
            self._work_ended(now)
        if state in ("dialog", "gone"):
            decisions.append(Alert(state, _CAUSES[state]))

    def _submitted(self, task: str | None, now: float) -> None:
        self._phase, self._phase_ends, self._held_since = "awaiting", NEVER, None
        if task is not None:
            self._sent = Nudge("wakeup", "an earlier daemon sent it", task)
            self._tasks[task] = None
            self._wait_afresh(now)

    def _wait_afresh(self, now: float) -> None:
        """The whole of a spell of work is added when it ends."""
        self._waiting_since = self._working_since if self.state == "working" else now

    def _work_ended(self, now: float) -> None:
        worked = now - self._working_since
        self._waiting_since += worked
        if self._held_since is not None:
            self._held_since += worked
        had_nothing_to_do = self._only_replying and worked < self._settings.answer_within
        if not had_nothing_to_do:
            self._routine, self._routine_at = _IDLE_NUDGE, now + self._settings.idle_after

    def _answered(self, now: float, decisions: list[Record]) -> None:
        was_nudged = self.awaits_an_answer
        self._phase, self._unanswered = "ready", 0
        if not was_nudged:
            return
        self.stalled, self._held_since = False, None
        if (task := self._sent.task) is None:
            self._routine, self._routine_at = _REMINDER, after(now, self._settings.reminder_interval)
            self._rejections.probe_answered()
            return
        self._be_done_with(task, now)
        decisions.append(Handled(task))

    def _be_done_with(self, task: str, now: float) -> None:
        del self._tasks[task]
        self._rejections = Rejections(self._settings.backoff_after)
        self._wait_afresh(now)
        self._routine, self._routine_at = _IDLE_NUDGE, now + self._settings.idle_after

    def _sets_the_task_aside(self, now: float, decisions: list[Record]) -> bool:
        """For a nudge that went in and had no effect."""
        if (task := self._sent.task) is None or not self._rejections.missed():
            return False
        self._be_done_with(task, now)
        self._phase, self._unanswered, self.stalled = "ready", 0, False
        reason = f"the agent answers other nudges and rejects the task {task}, so that is set aside"
        decisions += [SetAside(task), Alert(f"{SET_ASIDE}{task}", reason)]
        return True

    def _went_unanswered(self, now: float, decisions: list[Record]) -> None:
        """With reminders off, the same nudge is tried again."""
        if self._sent.task is None and self._settings.reminder_interval is not None:
            self._routine, self._routine_at = _REMINDER, now + self._settings.reminder_interval
        if not self._sets_the_task_aside(now, decisions):
            self._missed(now, "the agent did not react", decisions)

    def _missed(self, now: float, why: str, decisions: list[Record], least_pause: float = 0.0) -> None:
        self._unanswered += 1
        if self._unanswered == self._settings.backoff_after:
            decisions.append(Alert("unanswered", f"{self._unanswered} nudges in a row had no effect ({why})"))
        pause = 0.0
        if self.backing_off:
            doublings = min(self._unanswered - self._settings.backoff_after + 1, MOST_DOUBLINGS)
            pause = min(self._settings.answer_within * 2**doublings, self._settings.max_backoff)
        self._phase, self._phase_ends = "pausing", now + max(pause, least_pause)

    def _forgive_misses(self) -> None:
        """A human who types has probably seen to whatever was wrong."""
        self._unanswered = 0
        if self._phase == "pausing":
            self._phase = "ready"

    def _resumed(self, now: float) -> None:
        """Start every clock afresh, and trust nothing about the pane until it is seen again."""
        if self.state != "working":
            self.state = "unknown"
        if self._phase == "nudged":
            self._phase_ends = now + self._settings.answer_within
        self._routine_at = max(self._routine_at, now + self._settings.idle_after)
        self._working_since = self._waiting_since = now
        self._held_since = None

    def _restore(self, saved: Mapping[str, Any], now: float) -> None:
        """A restart mends nothing, so a stall, an outage and the misses stay. It does end a pause, to try once more."""
        self.stalled, self._unanswered = saved.get("stalled", False), saved.get("unanswered", 0)
        self.outage.reason = saved.get("outage")
        if (human_at := saved.get("human_at")) is not None:
            self._shut_gate_since(human_at, now)

    def _shut_gate_since(self, at: float, now: float) -> None:
        if now < at + self._gate_settings.timeout:
            self.gate.touch(min(at, now), glance=False)

    def _nudge_if_due(self, now: float, decisions: list[Record]) -> float:
        """Send or hold what is due, and return when to look again."""
        if self._phase != "ready":
            if self._phase == "nudged" and now >= self._phase_ends:
                self._went_unanswered(now, decisions)
            if now < self._phase_ends:
                return self._phase_ends
            self._phase = "ready"
        if not self._tasks and now < self._routine_at:
            return self._routine_at
        if self.state != "idle":
            self._hold_back(self.state, now, decisions)
            return NEVER
        if now < self.outage.retry_at:
            self._hold_back("outage", now, decisions)
            return self.outage.retry_at
        if now < (opens_at := self.gate.opens_at):
            return self._at_a_shut_gate(opens_at, now, decisions)
        return self._send(None, now, decisions)

    def _at_a_shut_gate(self, opens_at: float, now: float, decisions: list[Record]) -> float:
        if self._tasks and self._gate_settings.priority_bypass:
            return self._send("a task waits, and wakeups skip the gate", now, decisions)
        max_hold = self._gate_settings.max_hold
        if max_hold is not None and self._held_since is not None and now >= self._held_since + max_hold:
            reason = f"the gate has held a nudge for {spoken(max_hold)}, so it is let through"
            decisions.append(Alert("max_hold", reason))
            self._held_since = now
            return self._send(reason, now, decisions)
        held_since = self._hold_back("gate", now, decisions)
        return min(opens_at, after(held_since, max_hold))

    def _send(self, special_reason: str | None, now: float, decisions: list[Record]) -> float:
        if self._rejections.is_time_to_probe:
            self._sent = _PROBE
            self._rejections.probe_sent()
        elif self._tasks:
            self._sent = Nudge("wakeup", special_reason or "a task waits", next(iter(self._tasks)))
        elif special_reason:
            self._sent = Nudge(self._routine.kind, special_reason)
        else:
            self._sent = self._routine
        decisions.append(self._sent)
        self._hold = None
        self._phase, self._phase_ends = "nudged", now + self._settings.answer_within
        return self._phase_ends

    def _hold_back(self, cause: str, now: float, decisions: list[Record]) -> float:
        """Returns since when the nudge has been held."""
        hold = _hold("wakeup" if self._tasks else self._routine.kind, cause)
        if hold is not self._hold:
            self._hold = hold
            decisions.append(hold)
        if self._held_since is None:
            self._held_since = now
        return self._held_since

    def _watch_for_stall(self, since: float, now: float, decisions: list[Record]) -> None:
        if self.stalled:
            return
        if since < self.outage.retry_at:  # An outage has an alert of its own.
            since = self.outage.retry_at
        limit = self._settings.stall_after
        stall_at = since + (limit if self._tasks else limit * REMINDER_STALL_FACTOR)
        if now < stall_at:
            if stall_at < self.wake_at:
                self.wake_at = stall_at
        elif self._tasks or self._hold is not None:
            self.stalled = True
            what = "a task has waited" if self._tasks else "no nudge has got through"
            why = self._hold.reason if self._hold else "nudges have no effect"
            decisions.append(Alert("stalled", f"stalled: {what} for {spoken(now - since)}; {why}", "critical"))
