"""A turn's guard, with a clock."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from calibrate.config import Settings
from calibrate.supervision.events import TICK, Record
from calibrate.supervision.progress import Warn
from calibrate.supervision.rounds import Call, Round
from calibrate.supervision.turn import Streamed, StreamEnded, TurnGuard


@dataclass(frozen=True)
class Verdict:
    """On `warn`, show the reason to the model. On `stop`, end the turn and show the reason to the user."""

    action: Literal["continue", "warn", "stop"] = "continue"
    detector: str | None = None
    reason: str = ""


class Monitor:
    """Watches one turn, from now. Once it has said `stop`, it keeps saying so."""

    def __init__(self, settings: Settings | None = None, *, clock: Callable[[], float] = time.monotonic) -> None:
        settings = settings or Settings()
        self._clock = clock
        self._guard = TurnGuard(settings.turn, settings.progress, clock())

    def record(self, *calls: Call, text: str = "") -> Verdict:
        """Report one round: the calls that the model made at once, and the text that it showed."""
        return self._tell(Round(calls, text or ""))

    def streamed(self, *, done: bool = False) -> Verdict:
        """Report that a model call began or gave output, or with `done` that its answer is complete."""
        return self._tell(StreamEnded() if done else Streamed())

    def check(self) -> Verdict:
        """Apply the turn's deadline and the stream timeout."""
        return self._tell(TICK)

    @property
    def time_left(self) -> float | None:
        """Seconds until `check` would say stop, for use as a read timeout. None when no limit is running."""
        left = self._guard.wake_at - self._clock()
        return 0.0 if self._guard.ended else None if left == float("inf") else max(left, 0.0)

    def _tell(self, event: Record) -> Verdict:
        decisions = self._guard.handle(event, self._clock())
        if ended := self._guard.ended:
            return Verdict("stop", ended.detector, ended.reason)
        return next((Verdict("warn", d.detector, d.reason) for d in decisions if isinstance(d, Warn)), Verdict())
