"""The state of an agent, from its screen and its own record together.

The record can show work that the screen hides, as a narrow pane does. It never overrules a draft, a dialog or a live
sign of work: those veto any key.
"""

from dataclasses import replace

from calibrate.supervision.events import LONG_AGO, NEVER
from calibrate.supervision.screen import Screen
from calibrate.supervision.transcript import ModelFailed, Prompted, Transcript, TurnOver

# A program that has just started may draw its prompt, and only then a dialog over it.
SETTLE_S = 3.0
# A spinner counts seconds. One that stands still for this long, with no turn in the record, is quoted text.
STILL_S = 5.0
# A record can break off in the middle of a turn, so it is believed against the screen only while it is this fresh.
FRESH_S = 60.0
_ANOTHER_VIEW = "another view than the prompt is open"


class Witnesses:
    """`wake_at` is when the state would change with nothing new to see."""

    def __init__(self) -> None:
        self.wake_at = NEVER
        self.record_is_behind = False  # It did not show a nudge that the screen showed, and has been silent since.
        self._in_a_turn = False
        self._heard_at = self._changed_at = LONG_AGO
        self._screen: Screen | None = None
        self._settled_at: float | None = None
        self._draws_a_box = False
        self._process: int | None = None

    def says_at_work(self, record: Transcript) -> bool:
        """By the record alone: the program's own word, or else a turn that has not ended."""
        return self._in_a_turn if record.busy is None else record.busy

    def merged(self, screen: Screen, record: Transcript | None, now: float) -> Screen:
        self.wake_at = NEVER
        if record is None:
            self._in_a_turn = False
            return screen
        self._hear(record, now)
        if screen != self._screen:
            self._screen, self._changed_at = screen, now
        is_at_work = self.says_at_work(record)
        self._draws_a_box |= screen.in_a_box
        if self._draws_a_box and not screen.in_a_box and screen.state in ("idle", "draft", "working"):
            # What looks like the prompt is an old line, or a field of another view.
            return replace(screen, state="working") if is_at_work else Screen("unknown", why=_ANOTHER_VIEW)
        if screen.state in ("idle", "draft"):
            return self._at_the_prompt(screen, record, now)
        if self._settled_at is not None and now < self._settled_at:
            self._settled_at = None
        may_be_quoted = screen.may_be_quoted and record.found and not (is_at_work or self.record_is_behind)
        if may_be_quoted and not self._is_before(self._changed_at + STILL_S, now):
            return replace(screen, state="draft" if screen.typed else "idle")
        return screen

    def _hear(self, record: Transcript, now: float) -> None:
        if record.process != self._process:
            self._process, self._in_a_turn, self.record_is_behind = record.process, False, False
            self._settled_at, self._draws_a_box = None, False
        for event in record.news:
            self._heard_at, self.record_is_behind = now, False
            if isinstance(event, Prompted | TurnOver | ModelFailed):
                self._in_a_turn = isinstance(event, Prompted)

    def _at_the_prompt(self, screen: Screen, record: Transcript, now: float) -> Screen:
        if record.busy or (record.busy is None and self._in_a_turn and self._is_before(self._heard_at + FRESH_S, now)):
            return replace(screen, state="working")
        if self._settled_at is None:
            self._settled_at = now + SETTLE_S if record.is_new_process else now
        if self._is_before(self._settled_at, now):
            return replace(screen, state="starting")
        return screen

    def _is_before(self, moment: float, now: float) -> bool:
        if now < moment:
            self.wake_at = moment
        return now < moment
