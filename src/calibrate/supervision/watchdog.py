"""The prompt watchdog of one agent.

An idle agent gets one nudge after `idle_after`, then inbox reminders, and a wakeup for each task that arrives. A due
nudge is held by a pane that is not safe to type into, which nothing overrides, or by the gate, which a priority wakeup
or `max_hold` does. One nudge is out at a time. A wakeup is kept until the agent reacts to it.

The hold and stall clocks count only time in which the agent was free, and a spell of work does not reset them:
otherwise a human who keeps the agent talking would starve its tasks unseen.
"""

from functools import cache

from calibrate.config import GateSettings, WatchdogSettings
from calibrate.config.durations import spoken
from calibrate.supervision.events import NEVER, Alert, Paused, Record, Tick, after, unexpected
from calibrate.supervision.gate import Gate, GateLike
from calibrate.supervision.nudges import (
    Answered,
    Delivered,
    Handled,
    Hold,
    HumanActive,
    Nudge,
    NudgeKind,
    PaneSeen,
    PaneState,
    Undelivered,
    Wakeup,
)

# A held reminder may have no work behind it, so it takes this many times `stall_after` to count as a stall.
REMINDER_STALL_FACTOR = 6
RETRY_S = 2.0

_IDLE_NUDGE = Nudge("idle", "the agent has gone idle")
_REMINDER = Nudge("reminder", "the agent is still idle")
_CAUSES = {
    "gate": "a human was active, so the gate is shut",
    "draft": "a half-typed line is in the prompt",
    "dialog": "a dialog is open and waits for a human",
    "scrolling": "the pane is in copy mode",
    "gone": "the agent is not running",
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
        self.wake_at = now + watchdog.idle_after
        self._settings = watchdog
        self._bypass = gate.priority_bypass
        self._max_hold = after(0, gate.max_hold)
        self._interval = after(0, watchdog.reminder_interval)
        self._routine, self._routine_at = _IDLE_NUDGE, self.wake_at
        self._tasks: dict[str, None] = {}
        self._out: Nudge | None = None
        self._answer_by = self._reply_until = self._not_before = -NEVER
        self._unanswered = 0
        self._hold: Hold | None = None
        self._held_since = self._waiting_since = NEVER
        self._working_since = now

    @property
    def backing_off(self) -> bool:
        return self._unanswered >= self._settings.backoff_after

    def handle(self, event: Record, now: float) -> list[Record]:
        decisions: list[Record] = []
        if type(event) is Tick:
            pass
        elif type(event) is Delivered:
            self._answer_by = now + self._settings.answer_within
            self._held_since = NEVER
            if self._out is not None and not self._tasks and self.state != "working":  # The commonest case, cut short.
                self.wake_at = self._answer_by
                return decisions
        elif type(event) is Answered:
            self._answered(now, decisions)
        elif type(event) is HumanActive:
            self.gate.touch(now, event.glance)
            if not event.glance:
                self._unanswered, self._not_before = 0, -NEVER
        elif type(event) is PaneSeen:
            self._seen(event.state, now, decisions)
        elif type(event) is Wakeup:
            self._tasks[event.task] = None
            self._waiting_since = min(self._waiting_since, self._working_since if self.state == "working" else now)
        elif type(event) is Undelivered:
            self._missed(now, event.reason, decisions)
            self._not_before = max(self._not_before, now + RETRY_S)
        elif type(event) is Paused:
            self._resumed(now)
        else:
            raise unexpected(self, event)
        if self.state == "working":
            self.wake_at = NEVER
        else:
            self.wake_at = self._nudge_if_due(now, decisions)
            if self._tasks or self._held_since != NEVER:
                self._watch_for_stall(now, decisions)
        return decisions

    def _seen(self, state: PaneState, now: float, decisions: list[Record]) -> None:
        previous, self.state = self.state, state
        if state == previous:
            return
        if previous == "draft" and self._out is not None and self._out.task is not None:
            self._out = None  # What the agent does next may answer the human's line, so the wakeup goes again.
        if state == "working":
            self._working_since, self._hold = now, None
            replying = self._out is not None and self._out.task is None
            self._reply_until = now + self._settings.answer_within if replying else -NEVER
            self._answered(now, decisions)
        elif previous == "working":
            self._held_since += now - self._working_since
            self._waiting_since += now - self._working_since
            if now >= self._reply_until:  # Real work, and not a brief "nothing to do".
                self._routine, self._routine_at = _IDLE_NUDGE, now + self._settings.idle_after
        if state in ("dialog", "gone"):
            decisions.append(Alert(state, _CAUSES[state]))

    def _answered(self, now: float, decisions: list[Record]) -> None:
        nudge, self._out = self._out, None
        self._unanswered, self._not_before = 0, -NEVER
        if nudge is None:
            return
        self._routine, self._routine_at = _REMINDER, now + self._interval
        self._held_since = NEVER
        if nudge.task is not None:
            del self._tasks[nudge.task]
            self._waiting_since = now if self._tasks else NEVER
            self._routine, self._routine_at = _IDLE_NUDGE, now + self._settings.idle_after
            decisions.append(Handled(nudge.task))
        self.stalled = False

    def _missed(self, now: float, why: str, decisions: list[Record]) -> None:
        self._out = None
        self._unanswered += 1
        beyond = self._unanswered - self._settings.backoff_after
        if beyond == 0:
            decisions.append(Alert("unanswered", f"{self._unanswered} nudges in a row had no effect ({why})"))
        if beyond >= 0:
            pause = self._settings.answer_within * 2 ** min(beyond + 1, 30)
            self._not_before = now + min(pause, self._settings.max_backoff)

    def _resumed(self, now: float) -> None:
        """Start every clock afresh, and trust nothing about the pane until it is seen again."""
        if self.state != "working":
            self.state = "unknown"
        self._working_since = now
        self._answer_by = now + self._settings.answer_within
        self._routine_at = max(self._routine_at, now + self._settings.idle_after)
        self._held_since = NEVER
        self._waiting_since = now if self._tasks else NEVER

    def _nudge_if_due(self, now: float, decisions: list[Record]) -> float:
        """Send or hold what is due, and return when to look again."""
        if self._out is not None:
            if now < self._answer_by:
                return self._answer_by
            if self._out.task is None and self._interval != NEVER:
                self._routine, self._routine_at = _REMINDER, now + self._interval
            self._missed(now, "the agent did not react", decisions)
        tasks = self._tasks
        if now < self._not_before:
            return self._not_before
        if not tasks and now < self._routine_at:
            return self._routine_at
        reason = None
        if self.state != "idle":
            self._hold_back(self.state, now, decisions)
            return NEVER
        if now < (opens_at := self.gate.opens_at):
            if tasks and self._bypass:
                reason = "a task waits, and wakeups skip the gate"
            elif now >= self._held_since + self._max_hold:
                reason = f"the gate has held a nudge for {spoken(self._max_hold)}, so it is let through"
                decisions.append(Alert("max_hold", reason))
                self._held_since = now
            else:
                self._hold_back("gate", now, decisions)
                return min(opens_at, self._held_since + self._max_hold)
        if tasks:
            self._out = Nudge("wakeup", reason or "a task waits", next(iter(tasks)))
        else:
            self._out = Nudge(self._routine.kind, reason) if reason else self._routine
        decisions.append(self._out)
        self._hold = None
        self._answer_by = now + self._settings.answer_within
        return self._answer_by

    def _hold_back(self, cause: str, now: float, decisions: list[Record]) -> None:
        if now < self._held_since:
            self._held_since = now
        hold = _hold("wakeup" if self._tasks else self._routine.kind, cause)
        if hold is not self._hold:
            self._hold = hold
            decisions.append(hold)

    def _watch_for_stall(self, now: float, decisions: list[Record]) -> None:
        if self.stalled:
            return
        limit = self._settings.stall_after
        since = self._waiting_since if self._tasks else self._held_since
        stall_at = since + (limit if self._tasks else limit * REMINDER_STALL_FACTOR)
        if now < stall_at:
            if stall_at < self.wake_at:
                self.wake_at = stall_at
        elif self._tasks or self._hold is not None:
            self.stalled = True
            what = "a task has waited" if self._tasks else "no nudge has got through"
            why = self._hold.reason if self._hold else "nudges have no effect"
            decisions.append(Alert("stalled", f"stalled: {what} for {spoken(now - since)}; {why}", "critical"))
