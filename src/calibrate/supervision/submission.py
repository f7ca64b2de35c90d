"""Getting one nudge into an agent: paste it, see it in the prompt, press Enter, and see it go.

A terminal confirms nothing, so only the screen counts. Enter is pressed only on a prompt that holds a text of ours and
nothing else, so it never submits a human's draft, answers a dialog or runs a command in a shell.
"""

from collections.abc import Container

from calibrate.supervision.events import LONG_AGO, Record
from calibrate.supervision.nudges import Delivered, Undelivered
from calibrate.supervision.screen import Screen, squeezed

APPEAR_S = 3.0
ENTER_S = 1.0
ENTERS = 3


class Paste(Record):
    text: str


class PressEnter(Record):
    pass


class Submission:
    """`ours` has every text, squeezed, that an earlier attempt or an earlier daemon may have left in the prompt."""

    def __init__(self, text: str, ours: Container[str]) -> None:
        self._text, self._ours = text, ours
        self._before: Screen | None = None
        self._entered = ""
        self._enters = 0
        self.waits_until = LONG_AGO  # For the last key to show an effect.

    def see(self, screen: Screen, now: float, attended: bool = False) -> Record | None:
        """The next step. `Delivered` or `Undelivered` is the last. `attended` is whether a human has just acted."""
        if self._before is None:
            self._before = screen
            if screen.state == "idle":
                self.waits_until = now + APPEAR_S
                return Paste(self._text)
        if self._enters and self._has_gone_in(screen, attended):
            return Delivered() if self._entered == squeezed(self._text) else Undelivered("an earlier nudge went first")

        only_ours_is_there = screen.state == "draft" and screen.typed in self._ours
        waited_enough = now >= self.waits_until
        if only_ours_is_there and self._enters < ENTERS and (self._enters == 0 or waited_enough):
            self._entered = screen.typed
            self._enters += 1
            self.waits_until = now + ENTER_S
            return PressEnter()
        if not waited_enough:
            return None
        if screen.state not in ("idle", "draft"):
            return Undelivered(f"the pane's state became {screen.state}")
        return Undelivered("Enter had no effect" if self._enters else "the prompt did not show the text alone")

    def _has_gone_in(self, screen: Screen, attended: bool) -> bool:
        """A dialog can cover the text, and a human can delete it, so then only its echo shows that it was taken."""
        if screen.state == "dialog":
            return self._entered in screen.above + screen.typed
        if screen.state not in ("idle", "working", "draft") or screen.typed == self._entered:
            return False
        return screen.state == "working" or not attended or self._entered in screen.above

    def is_reply(self, screen: Screen) -> bool:
        """Whether the agent has written something since, other than the echo of the nudge."""
        before = self._before or screen
        changed = (screen.above, screen.scrolled) != (before.above, before.scrolled)
        return screen.state in ("idle", "draft") and changed and not screen.above.endswith(squeezed(self._text))
