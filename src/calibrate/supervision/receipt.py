"""What became of one nudge to an agent that keeps a record.

It is answered once the record shows its text, unchanged, and then output of the model. If the record says nothing of
it, the screen decides, but only after the turn is over: an error can end minutes of what looks like work. Every doubt
ends in another try.
"""

from collections.abc import Callable, Collection

from calibrate.supervision.events import NEVER, Record, after
from calibrate.supervision.nudges import Answered, Refused, Undelivered
from calibrate.supervision.screen import Screen, squeezed
from calibrate.supervision.transcript import ModelFailed, ModelSpoke, Prompted, TurnOver

# How long the record may lag behind a screen that has come to rest, and how long if it is known to.
LATE_S, BEHIND_S = 10.0, 2.0

Outcome = Answered | Refused | Undelivered


class Receipt:
    """`lines` are the texts that the nudge may have had. `is_reply` reads the screen, where that can be trusted."""

    def __init__(self, lines: Collection[str], sent_at: float, patience: float = LATE_S) -> None:
        self.outcome: Outcome | None = None
        self.is_reply: Callable[[Screen], bool] | None = None
        self.recorded = self.other_text_recorded = False
        self.failure_on_screen = ""
        self._lines, self._sent_at, self._patience = lines, sent_at, patience
        self._reacted = False
        self._at_rest_since: float | None = None

    @property
    def wake_at(self) -> float:
        return NEVER if self.outcome else after(self._at_rest_since, self._patience)

    def hear(self, event: Record, now: float) -> None:
        if self.outcome:
            return
        if isinstance(event, Prompted):
            if now - event.ago_s >= self._sent_at:  # An earlier nudge may have had the same text.
                is_ours = event.text.strip() in self._lines
                if self.recorded and not is_ours:  # Ours may have been taken back.
                    self.outcome = Undelivered("another prompt came before the model answered")
                self.recorded, self.other_text_recorded = is_ours, not (is_ours or self.recorded)
        elif not self.recorded:
            return
        elif isinstance(event, ModelFailed):
            self.outcome = Refused()
        elif isinstance(event, TurnOver) and event.interrupted:
            self.outcome = Undelivered("its turn was interrupted before the model answered")
        elif isinstance(event, ModelSpoke | TurnOver):
            self.outcome = Answered()

    def see(self, screen: Screen, now: float) -> None:
        if self.outcome:
            return
        if screen.state == "gone":
            self.outcome = Undelivered("the agent ended before the model answered")
            return
        self._reacted |= screen.state == "working" or bool(self.is_reply and self.is_reply(screen))
        # After a draft, what comes may answer the human's line. An interrupt can put ours back into the prompt.
        is_doubtful = screen.state == "draft" and (not self._reacted or screen.typed in map(squeezed, self._lines))
        if is_doubtful or (screen.was_interrupted and self._reacted and screen.state != "working"):
            self.is_reply = None
        if self._reacted and screen.state != "working":
            self.failure_on_screen = self.failure_on_screen or screen.failure or screen.failure_of(self._lines)
        if screen.state not in ("idle", "draft"):
            self._at_rest_since = None
        elif self._at_rest_since is None:
            self._at_rest_since = now
        if now >= self.wake_at:
            self.outcome = self._by_the_screen()

    def _by_the_screen(self) -> Outcome:
        if self.other_text_recorded:
            return Undelivered("the agent's record shows another text")
        if self.failure_on_screen:
            return Refused()
        if self.recorded or not (self._reacted and self.is_reply):
            return Undelivered("nothing shows that the model answered")
        return Answered()
