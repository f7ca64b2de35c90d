"""The guard of one turn: the progress monitor, inside three outer bounds."""

from calibrate.model.durations import spoken
from calibrate.model.settings import ProgressSettings, TurnSettings
from calibrate.supervision.events import NEVER, Paused, Record, Tick, after, unexpected
from calibrate.supervision.progress import EndTurn, MonitorLike, ProgressMonitor
from calibrate.supervision.rounds import Round


class Streamed(Record):
    """A call to the model began, or gave output."""


class StreamEnded(Record):
    """The model has finished its answer. Time in tools is not silence of the stream."""


class AwaitingApproval(Record):
    """The turn waits for a human, so its clocks stand still until as many `Approved` have come."""


class Approved(Record):
    """The human has answered, in either way."""


class TurnGuard:
    """Starts at `now`. A `Round` also ends the stream. After an `EndTurn`, kept in `ended`, it decides nothing more."""

    def __init__(self, turn: TurnSettings, progress: ProgressSettings, now: float) -> None:
        self.monitor: MonitorLike = ProgressMonitor(progress)
        self.ended: EndTurn | None = None
        self._settings = turn
        self._started = now
        self._silent_since: float | None = None  # None while no answer of the model is awaited.
        self._rounds = 0
        self._approvals, self._paused_at = 0, now

    @property
    def wake_at(self) -> float:
        return NEVER if self.ended or self._approvals else min(self._deadline, self._stream_deadline)

    def handle(self, event: Record, now: float) -> list[Record]:
        if self.ended:
            return []
        verdict = None
        if isinstance(event, Round):
            self._silent_since = None
            self._rounds += 1
            verdict = self.monitor.observe(event, now)
        elif isinstance(event, Streamed):
            self._silent_since = now
        elif isinstance(event, StreamEnded):
            self._silent_since = None
        elif isinstance(event, Paused):
            self._resume(0 if self._approvals else event.seconds, now)
        elif isinstance(event, AwaitingApproval):
            if not self._approvals:
                self._paused_at = now
            self._approvals += 1
        elif isinstance(event, Approved):
            self._approvals -= 1
            if not self._approvals:
                self._resume(now - self._paused_at, now)
        elif not isinstance(event, Tick):
            raise unexpected(self, event)
        self.ended = verdict if isinstance(verdict, EndTurn) else self._bound(now)
        decision = self.ended or verdict
        return [decision] if decision else []

    def _resume(self, paused_s: float, now: float) -> None:
        self._started += paused_s
        if self._silent_since is not None:
            self._silent_since = now

    @property
    def _deadline(self) -> float:
        return after(self._started, self._settings.deadline)

    @property
    def _stream_deadline(self) -> float:
        return after(self._silent_since, self._settings.stream_timeout)

    def _bound(self, now: float) -> EndTurn | None:
        if self._approvals:
            now = self._paused_at
        if self._silent_since is not None and now >= self._stream_deadline:
            return EndTurn("stream_timeout", f"the model's stream was silent for {spoken(now - self._silent_since)}")
        if now >= self._deadline:
            return EndTurn("turn_deadline", f"the turn ran for {spoken(now - self._started)}, past its deadline")
        cap = self._settings.max_tool_calls
        if cap is not None and self._rounds >= cap:
            return EndTurn("tool_cap", f"the turn used all its {self._rounds} rounds of tool calls")
        return None
