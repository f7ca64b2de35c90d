"""A turn's guard, with a clock."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from calibrate.model.settings import Settings
from calibrate.supervision.driver import Driver
from calibrate.supervision.events import NEVER, TICK, Record
from calibrate.supervision.progress import EndTurn, Warn
from calibrate.supervision.rounds import Call, Round
from calibrate.supervision.turn import Approved, AwaitingApproval, Streamed, StreamEnded, TurnGuard


@dataclass(frozen=True)
class Verdict:
    """On `warn`, show the reason to the model. On `stop`, end the turn and show the reason to the user."""

    action: Literal["continue", "warn", "stop"] = "continue"
    detector: str | None = None
    reason: str = ""


def monotonic() -> float:
    """Looked up at each call, so that it follows a test that replaces the clock."""
    return time.monotonic()


class Monitor:
    """Watches one turn, from now. Once it has said `stop`, it keeps saying so."""

    def __init__(self, settings: Settings | None = None, *, clock: Callable[[], float] = monotonic) -> None:
        settings = settings or Settings()
        self._clock = clock
        self._guard = TurnGuard(settings.turn, settings.progress, clock())
        self._lock = threading.Lock()
        self._driver = Driver(self._guard, self._act)
        self._verdict = Verdict()

    def record(self, *calls: Call, text: str = "") -> Verdict:
        """Report one round: the calls that the model made at once, and the text that it showed."""
        return self._tell(Round(calls, text or ""))

    def streamed(self, *, done: bool = False, keep_alive: bool = False) -> Verdict:
        """Report that a model call began or gave output, or with `done` that its answer is complete.

        A `keep_alive`, such as a ping or an empty chunk, is no output: the stream's silence goes on.
        """
        return self._tell(StreamEnded() if done else TICK if keep_alive else Streamed())

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Around a wait for a human, which counts towards no limit."""
        self._tell(AwaitingApproval())
        try:
            yield
        finally:
            self._tell(Approved())

    def check(self) -> Verdict:
        """Apply the turn's deadline and the stream timeout."""
        return self._tell(TICK)

    @property
    def time_left(self) -> float | None:
        """Seconds until `check` would say stop, for use as a read timeout. None when no limit is running."""
        if self._guard.ended:
            return 0.0
        if self._guard.wake_at == NEVER:
            return None
        return max(self._guard.wake_at - self._clock(), 0.0)

    def _tell(self, event: Record) -> Verdict:
        with self._lock:  # Tools may report from worker threads.
            if not self._guard.ended:
                self._verdict = Verdict()
                self._driver.tell(event, self._clock())
            return self._verdict

    def _act(self, decision: Record) -> None:
        if isinstance(decision, Warn):
            self._verdict = Verdict("warn", decision.detector, decision.reason)
        elif isinstance(decision, EndTurn):
            self._verdict = Verdict("stop", decision.detector, decision.reason)
