"""From looks at one terminal to the events of its watchdog."""

from collections.abc import Container

from calibrate.model.settings import WatchdogSettings
from calibrate.supervision.events import NEVER, Record
from calibrate.supervision.nudges import HumanActive, PaneSeen, PaneState
from calibrate.supervision.screen import Screen


class Terminal:
    def __init__(self, settings: WatchdogSettings, now: float) -> None:
        # A working agent keeps its screen moving. One that does not may be hung, and must not hide waiting work.
        self._frozen_after = 2 * settings.stall_after
        self._screen, self._changed_at = Screen("unknown"), now

    @property
    def frozen_at(self) -> float:
        """From when a screen that shows work, and has not moved, is no longer believed."""
        return self._changed_at + self._frozen_after if self._screen.state == "working" else NEVER

    def see(self, screen: Screen, attended: bool, ours: Container[str], known: PaneState, now: float) -> list[Record]:
        """`attended` is whether a human did anything there since the last look, and `known` the watchdog's state."""
        before, self._screen = self._screen, screen
        if screen != before:
            self._changed_at = now
        state = screen.state
        if state == "draft" and screen.typed in ours:  # A nudge that was left there is nobody's draft.
            state = "idle"
        elif now >= self.frozen_at:
            state = "unknown"

        seen: list[Record] = [PaneSeen(state)] if state != known else []
        if not attended:
            return seen
        human = HumanActive(glance=not _was_typing(before, screen))
        # In this order, no event finds the pane safe and the gate open unless both are.
        return [human, *seen] if state == "idle" else [*seen, human]


def _was_typing(before: Screen, after: Screen) -> bool:
    """tmux reports a glance and a key alike. Typing changes the prompt, or sets an idle agent to work."""
    if "scrolling" in (before.state, after.state):
        return False
    return after.typed != before.typed or (before.state == "idle" and after.state == "working")
