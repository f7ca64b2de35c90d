"""The turns of an agent in a pane: loops, silences, and tasks that wait behind them. It reports, and ends nothing."""

from dataclasses import dataclass, replace

from calibrate.model.durations import spoken
from calibrate.model.settings import Settings
from calibrate.supervision.events import NEVER, TICK, Alert, Paused, Record, after
from calibrate.supervision.rounds import Round
from calibrate.supervision.session import AwaitingHuman, SessionGuard, ToolStarted
from calibrate.supervision.transcript import ModelFailed, ModelSpoke, Prompted, TurnOver
from calibrate.text import some_of

# Long turns are usual, so a task waits behind one for this many times `stall_after` before that is reported.
LONG_TURN_FACTOR = 6


class TurnScored(Record):
    """For the health of its backend. `outcome` is that of a session, and `repeats` the longest loop."""

    outcome: str
    repeats: int


@dataclass
class _Turn:
    is_routine: bool = False  # It answers a nudge with no task, and has called no tool.
    has_output: bool = False
    is_hung: bool = False


class PaneTurns:
    """`troubles` has the reason of each alert that still holds, by its key."""

    def __init__(self, settings: Settings, now: float) -> None:
        self.troubles: dict[str, str] = {}
        self._settings = settings
        self._guard = self._new_guard(now)
        self._turn: _Turn | None = None
        self._is_timed = False
        self._long_turn_s = LONG_TURN_FACTOR * settings.watchdog.stall_after
        self._blocking_since: float | None = None

    @property
    def wake_at(self) -> float:
        long_turn_at = NEVER if "long_turn" in self.troubles else after(self._blocking_since, self._long_turn_s)
        return min(self._guard.wake_at, long_turn_at)

    @property
    def has_output(self) -> bool:
        return self._turn is not None and self._turn.has_output

    def hear(self, event: Record, now: float) -> list[Record]:
        """An event of the agent's record."""
        self._calm("idle", "long_tool")
        if isinstance(event, Prompted):
            scored = self.end(TurnOver(interrupted=True))
            watch = self._settings.watch
            self._turn = _Turn(is_routine=event.text.strip() in (watch.idle_text, watch.reminder_text))
            self._guard, self._is_timed = self._new_guard(now), False
            return scored
        if isinstance(event, TurnOver | ModelFailed):
            return self.end(event)
        if turn := self._turn:
            turn.has_output = True
            turn.is_hung &= isinstance(event, ModelSpoke)  # An interrupt writes out the text that had come before.
            turn.is_routine &= not isinstance(event, ToolStarted)
        self._is_timed = True
        alerts = self._raised(self._guard.handle(event, now), event)
        if isinstance(event, Round) and not self._guard.is_looping:
            self._calm("loop")
        return alerts

    def see(self, working: bool, has_a_record: bool, a_task_waits: bool, now: float) -> list[Record]:
        """Silence counts only while the agent is at work, so not while a dialog waits for a human."""
        is_timed = working and has_a_record
        if is_timed != self._is_timed:
            self._is_timed = is_timed
            self._guard.handle(ModelSpoke() if is_timed else AwaitingHuman(), now)
            self._calm("idle", "long_tool")
        alerts = self._raised(self._guard.handle(TICK, now), TICK) if now >= self._guard.wake_at else []
        return alerts + self._watch_the_queue(working and a_task_waits, now)

    def resume(self, paused: Paused, now: float) -> None:
        self._guard.handle(paused, now)
        self._blocking_since = None

    def end(self, how: TurnOver | ModelFailed) -> list[Record]:
        self._calm("loop")
        turn, self._turn = self._turn, None
        if turn is None:
            return []
        if isinstance(how, TurnOver) and not how.interrupted:
            return [] if turn.is_routine or not turn.has_output else [TurnScored("success", self._guard.repeats)]
        outcome = "timeout" if turn.is_hung else "failure" if isinstance(how, ModelFailed) else "stopped"
        return [TurnScored(outcome, self._guard.repeats)]

    def _new_guard(self, now: float) -> SessionGuard:
        session = replace(self._settings.session, deadline=None, backend_deadlines={})
        guard = SessionGuard(session, self._settings.progress, now)
        guard.handle(AwaitingHuman(), now)
        return guard

    def _raised(self, decisions: list[Record], cause: Record) -> list[Record]:
        alerts: list[Record] = []
        for alert in (each for each in decisions if isinstance(each, Alert)):
            if alert.key == "loop" and isinstance(cause, Round):
                tools = some_of(list(dict.fromkeys(call.tool for call in cause.calls)), 3)
                alert = replace(alert, reason=f"{alert.reason}, with {tools}")
            elif alert.key == "idle":
                alert = replace(alert, reason=f"silent in the middle of a turn: no output and {alert.reason}")
                if self._turn:
                    self._turn.is_hung = True
            self.troubles[alert.key] = alert.reason
            alerts.append(alert)
        return alerts

    def _watch_the_queue(self, is_blocked: bool, now: float) -> list[Record]:
        if not is_blocked:
            self._blocking_since = None
            self._calm("long_turn")
        elif self._blocking_since is None:
            self._blocking_since = now
        elif now >= self._blocking_since + self._long_turn_s and "long_turn" not in self.troubles:
            reason = f"a task has waited for {spoken(now - self._blocking_since)} behind one long turn"
            return self._raised([Alert("long_turn", reason)], TICK)
        return []

    def _calm(self, *keys: str) -> None:
        for key in keys:
            self.troubles.pop(key, None)
