"""From looks at one terminal to the events of its watchdog."""

from collections.abc import Container

from calibrate.config import WatchdogSettings
from calibrate.supervision.events import Record
from calibrate.supervision.nudges import HumanActive, PaneSeen, PaneState
from calibrate.supervision.screen import Screen


class Terminal:
    def __init__(self, settings: WatchdogSettings, now: float) -> None:
        # A working agent keeps its screen moving. One that does not may be hung, and must not hide waiting work.
        self._frozen_after = 2 * settings.stall_after
        self._screen, self._changed_at = Screen("unknown"), now

    def see(self, screen: Screen, attended: bool, ours: Container[str], known: PaneState, now: float) -> list[Record]:
        """`attended` is whether a human did anything there since the last look, and `known` the watchdog's state."""
        before, self._screen = self._screen, screen
        if screen != before:
            self._changed_at = now
        state = "idle" if screen.state == "draft" and screen.typed in ours else screen.state
        if state == "working" and now - self._changed_at > self._frozen_after:
            state = "unknown"
        # tmux reports a glance and a key alike. Typing changes the prompt, or sets an idle agent to work.
        typing = screen.typed != before.typed or (before.state, screen.state) == ("idle", "working")
        human: list[Record] = [HumanActive(glance=not typing or "scrolling" in (state, before.state))] * attended
        seen: list[Record] = [PaneSeen(state)] * (state != known)
        # In this order, no event finds the pane safe and the gate open unless both are.
        return human + seen if state == "idle" else seen + human
