"""An agent's terminal, drawn much as Claude Code draws it. It takes keys, and can go wrong in the middle of a nudge."""

import re
from collections import deque
from collections.abc import Callable
from functools import partial
from itertools import cycle

from calibrate.history.facts import KeysSent, RetriedItsModel
from calibrate.sim.kernel.context import Context
from calibrate.sim.parts.fleet.agent import Agent
from calibrate.supervision.events import Record
from calibrate.supervision.nudges import PaneState
from calibrate.supervision.screen import Capture
from calibrate.supervision.transcript import ModelFailed, ModelSpoke, Prompted, TurnOver

WIDTH, HEIGHT = 80, 24
INTRUSION_S = 20.0  # How long a dialog or a human's text stays, when it comes in the middle of a nudge.
RETRYING_S = 8.0  # How long an agent tries its model in an outage, and looks as if it worked.
_HINT = '\x1b[7mT\x1b[0m\x1b[2mry "fix the build"\x1b[0m'
_DIALOG = ["Do you want to proceed?", " \u276f 1. Yes", "   2. No"]
_TASK = re.compile(r"agent-\d+-task-\d+")


class Terminal:
    """`changed` hears of each change of the screen, `touched` of each key of a human, and `record` of each turn."""

    def __init__(
        self,
        context: Context,
        agent: Agent,
        changed: Callable[[], None],
        touched: Callable[[], None],
        record: Callable[[Record], None],
    ) -> None:
        self._engine, self._faults, self._agent = context.engine, context.faults, agent
        self._changed, self._touched, self._record = changed, touched, record
        self._said: deque[str] = deque(maxlen=4)
        self._lines = 0
        self._spinner = cycle(range(2))  # It has moved at each look.
        self._pasted = ""  # What the supervisor has put into the prompt.
        self._intrusion: PaneState | None = None
        self._was_working = self._retrying = False

    @property
    def state(self) -> PaneState:
        """The truth, whatever the screen is taken for."""
        state = self._agent.pane_state()
        if self._retrying and state in ("idle", "draft"):
            return "working"
        return self._intrusion if self._intrusion and state == "idle" else state

    def capture(self) -> Capture:
        state = self.state
        rows = [*self._said, ""]
        if self._agent.working or self._retrying:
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
            self._record(TurnOver())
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

    def clear(self) -> bool:
        if not self._takes_keys():
            return False
        self._pasted = ""
        self._changed()
        return True

    def human_submits(self, replies: bool) -> None:
        """A nudge that was left in the prompt goes in with the human's line."""
        if self._retrying:  # The agent queues the line.
            return
        if self._pasted and self.state == "idle":
            self._submit(f"{self._pasted} a message")
            return
        self._say("> a message")
        self._record(Prompted("a message"))
        if replies:
            self._answer("⏺ A reply.")
        else:
            self._record(TurnOver())

    def _takes_keys(self) -> bool:
        if self.state not in ("idle", "working"):
            self._engine.trace(self._agent.name, KeysSent(self.state))
        return self.state == "idle" and not self._faults.hit("keys_refused", self._agent.name)

    def _submit(self, line: str) -> None:
        self._pasted = ""
        self._say(f"> {line}")
        task = _TASK.search(line)
        reaction = self._agent.prompted(task[0] if task else None)
        if reaction != "ignores":
            self._record(Prompted(line))
        if reaction == "answers":
            self._answer("⏺ Nothing to do.")
        elif reaction == "works":
            self._record(ModelSpoke())
        elif reaction == "fails":
            self._retrying = True
            self._engine.trace(self._agent.name, RetriedItsModel(RETRYING_S))
            self._engine.later(RETRYING_S, self._give_up)
        self.follow_agent()

    def _answer(self, line: str) -> None:
        self._say(line)
        self._record(ModelSpoke())
        self._record(TurnOver())

    def _give_up(self, _: object) -> None:
        self._retrying = False
        self._say("∷ API Error: 529")
        self._record(ModelFailed("an API error, HTTP 529"))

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
