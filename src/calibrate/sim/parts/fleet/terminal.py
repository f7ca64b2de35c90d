"""An agent's terminal, drawn much as Claude Code draws it. It takes keys, and can go wrong in the middle of a nudge."""

import re
from collections import deque
from collections.abc import Callable
from functools import partial
from itertools import cycle

from calibrate.history.facts import KeysSent
from calibrate.sim.kernel.context import Context
from calibrate.sim.parts.fleet.agent import Agent
from calibrate.supervision.nudges import PaneState
from calibrate.supervision.screen import Capture

WIDTH, HEIGHT = 80, 24
INTRUSION_S = 20.0  # How long a dialog or a human's text stays, when it comes in the middle of a nudge.
_HINT = '\x1b[7mT\x1b[0m\x1b[2mry "fix the build"\x1b[0m'
_DIALOG = ["Do you want to proceed?", " \u276f 1. Yes", "   2. No"]
_TASK = re.compile(r"agent-\d+-task-\d+")


class Terminal:
    """`changed` hears of each change of the screen, and `touched` of each key that a human presses."""

    def __init__(
        self, context: Context, agent: Agent, changed: Callable[[], None], touched: Callable[[], None]
    ) -> None:
        self._engine, self._faults, self._agent = context.engine, context.faults, agent
        self._changed, self._touched = changed, touched
        self._said: deque[str] = deque(maxlen=4)
        self._lines = 0
        self._spinner = cycle(range(2))  # It has moved at each look.
        self._pasted = ""  # What the supervisor has put into the prompt.
        self._intrusion: PaneState | None = None
        self._was_working = False

    @property
    def state(self) -> PaneState:
        """The truth, whatever the screen is taken for."""
        state = self._agent.pane_state()
        return self._intrusion if self._intrusion and state == "idle" else state

    def capture(self) -> Capture:
        state = self.state
        rows = [*self._said, ""]
        if self._agent.working:
            rows.append(f"✻ Working… ({next(self._spinner)}s)")
        if state == "dialog":
            rows += _DIALOG
        else:
            line = self._pasted + ("half a line" if state == "draft" else "")
            rows += ["─" * WIDTH, f"\u276f {line or _HINT}", "─" * WIDTH]
        return Capture(
            text="\n".join(rows),
            width=WIDTH,
            scrolled=self._lines % 6,  # Only whether it has changed matters, and few values can be cached.
            agent_runs=state != "gone",
            takes_keys=state != "scrolling",
        )

    def follow_agent(self) -> None:
        if self._was_working and not self._agent.working:
            self._say("⏺ Done.")
        self._was_working = self._agent.working
        if self.state == "gone":
            self._pasted = ""

    def paste(self, text: str) -> bool:
        """Whether tmux took it."""
        if not self._takes_keys():
            return False
        if self._faults.hit("paste_lost", self._agent.name):
            return True
        self._pasted += text
        if self._faults.hit("dialog_mid_nudge", self._agent.name):
            self._intrude("dialog")
        elif self._faults.hit("typing_mid_nudge", self._agent.name):
            self._touched()
            self._intrude("draft")
        self._changed()
        return True

    def press_enter(self) -> bool:
        if not self._takes_keys():
            return False
        if self._pasted and not self._faults.hit("enter_lost", self._agent.name):
            self._submit(self._pasted)
        return True

    def human_submits(self, replies: bool) -> None:
        """A nudge that was left in the prompt goes in with the human's line."""
        if self._pasted and self.state == "idle":
            self._submit(f"{self._pasted} a message")
            return
        self._say("> a message")
        if replies:
            self._say("⏺ A reply.")

    def _takes_keys(self) -> bool:
        if self.state not in ("idle", "working"):
            self._engine.trace(self._agent.name, KeysSent(self.state))
        return self.state == "idle" and not self._faults.hit("keys_refused", self._agent.name)

    def _submit(self, line: str) -> None:
        self._pasted = ""
        self._say(f"> {line}")
        task = _TASK.search(line)
        if self._agent.prompted(task[0] if task else None) == "answers":
            self._say("⏺ Nothing to do.")
        self.follow_agent()

    def _say(self, line: str) -> None:
        self._said.append(line)
        self._lines += 1
        self._changed()

    def _intrude(self, state: PaneState) -> None:
        self._intrusion = state
        self._engine.later(INTRUSION_S, partial(self._end_intrusion, state))

    def _end_intrusion(self, state: PaneState, _: object) -> None:
        """The human answers the dialog, or clears the whole line."""
        if state == "draft":
            self._pasted = ""
        self._intrusion = None
        self._touched()
        self._changed()
