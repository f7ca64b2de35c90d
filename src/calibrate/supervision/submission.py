"""Getting one nudge into an agent: paste it, see it in the prompt, press Enter, and see it go.

Enter is pressed only on a prompt that holds this text and nothing else, so it never submits a human's draft, answers a
dialog or runs a command in a shell. The prompt is cleared only when it holds another text of ours, and nothing else.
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


class ClearPrompt(Record):
    """Delete what the prompt holds, which is about this many characters."""

    length: int


class Submission:
    """`ours` has every text, squeezed, that an earlier attempt or an earlier daemon may have left in the prompt."""

    def __init__(self, text: str, ours: Container[str]) -> None:
        self._text, self._ours = text, ours
        self._before: Screen | None = None
        self._shown = squeezed(text)
        self._left_over = ""  # What is being cleared.
        self._enters = 0
        self.waits_until = LONG_AGO  # For the last key to show an effect.

    def see(self, screen: Screen, now: float, attended: bool = False) -> Record | None:
        """The next step. `Delivered` or `Undelivered` is the last. `attended` is whether a human has just acted."""
        if self._before is None:
            if screen.state == "draft" and self._is_left_over(screen.typed) and not attended:
                return self._clear(screen.typed, now)
            self._before, self.waits_until = screen, LONG_AGO
            if screen.state == "idle":
                self.waits_until = now + APPEAR_S
                return Paste(self._text)
        if self._enters and self._has_gone_in(screen, attended):
            return Delivered()

        only_ours_is_there = screen.state == "draft" and screen.typed == self._shown
        waited_enough = now >= self.waits_until
        if only_ours_is_there and self._enters < ENTERS and (self._enters == 0 or waited_enough):
            self._enters += 1
            self.waits_until = now + ENTER_S
            return PressEnter()
        if not waited_enough:
            return None
        if screen.state not in ("idle", "draft"):
            return Undelivered(f"the pane's state became {screen.state}")
        return Undelivered("Enter had no effect" if self._enters else "the prompt did not show the text alone")

    def _is_left_over(self, typed: str) -> bool:
        """An agent may clear it a row at a time, from the end."""
        return self._left_over.startswith(typed) or (typed != self._shown and typed in self._ours)

    def _clear(self, typed: str, now: float) -> Record | None:
        if typed == self._left_over:
            return Undelivered("an earlier nudge cannot be cleared") if now >= self.waits_until else None
        self._left_over, self.waits_until = typed, now + APPEAR_S
        return ClearPrompt(len(typed))

    def _has_gone_in(self, screen: Screen, attended: bool) -> bool:
        """A dialog can cover the text, a human delete it and a completion change it, so then only its echo counts."""
        if screen.state == "dialog":
            return self._shown in screen.above + screen.typed
        if screen.state not in ("idle", "working", "draft"):
            return False
        if screen.typed == self._shown:  # A hook that rejects it can echo it and put it back, between two looks.
            return screen.above.endswith(self._shown) and self._has_grown(screen)
        if screen.state == "working" or (screen.state == "idle" and not attended):
            return True
        return self._shown in screen.above and self._has_grown(screen)

    def is_reply(self, screen: Screen) -> bool:
        """Whether the agent has written something since, other than the echo of the nudge."""
        at_the_prompt = screen.state in ("idle", "draft")
        return at_the_prompt and self._has_grown(screen) and not screen.above.endswith(self._shown)

    def _has_grown(self, screen: Screen) -> bool:
        """A hint that fades changes the screen too, but only by taking a piece out of it."""
        before = self._before or screen
        pairs = enumerate(zip(before.above, screen.above, strict=False))
        rest = screen.above[next((at for at, (old, new) in pairs if old != new), len(screen.above)) :]
        has_only_lost = len(screen.above) <= len(before.above) and before.above.endswith(rest)
        return screen.scrolled != before.scrolled or not has_only_lost
