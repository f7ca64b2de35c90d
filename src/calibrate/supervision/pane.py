"""One agent's pane: looks at its screen go in, and keys come out.

It joins the agent's `Watchdog`, which decides when to nudge, to a `Submission` for each nudge. While a nudge is being
typed the watchdog hears nothing, lest work that began by itself pass for an answer.
"""

from typing import Any

from calibrate.config import GateSettings, WatchdogSettings, WatchSettings
from calibrate.supervision.driver import Driver, Recorder
from calibrate.supervision.events import Paused, Record, Restored, Tick, unexpected
from calibrate.supervision.nudge_text import fits_inline, inline_wakeup, wakeup_by_file
from calibrate.supervision.nudges import (
    Answered,
    Delivered,
    Handled,
    HumanActive,
    HumanWasActive,
    Nudge,
    Undelivered,
    Wakeup,
)
from calibrate.supervision.screen import Screen, squeezed
from calibrate.supervision.submission import Submission
from calibrate.supervision.terminal import Terminal
from calibrate.supervision.watchdog import Watchdog


class Looked(Record):
    """`human_at` stands for the last human activity, on any clock, and `human_ago_s` is how long ago that was."""

    screen: Screen
    cells: int = 0  # How many characters the screen can show.
    human_at: float | None = None
    human_ago_s: float = 0.0


class TaskArrived(Record):
    """`file` is where its text would go, should it not fit into a nudge."""

    task: str
    text: str
    file: str


class NotTyped(Record):
    """A `Paste`, a `PressEnter` or a `WriteTask` could not be carried out."""

    reason: str


class Look(Record):
    """Look at the screen at this instant, and report `Looked`."""


class WriteTask(Record):
    text: str
    file: str


class CheckedIn(Record):
    glance: bool


class Pane:
    """Besides its own decisions, it passes on those of the watchdog and each `Undelivered`.

    `record` hears what the watchdog hears and decides, which has no text of a screen in it. In a `dry_run`, each nudge
    is taken as answered, and no key is asked for.
    """

    def __init__(
        self,
        gate: GateSettings,
        watchdog: WatchdogSettings,
        watch: WatchSettings,
        now: float,
        record: Recorder | None = None,
        dry_run: bool = False,
    ) -> None:
        self.watchdog = Watchdog(gate, watchdog, now)
        self._driver = Driver(self.watchdog, self._decided, record)
        self._terminal = Terminal(watchdog, now)
        self._watch, self._dry_run = watch, dry_run
        self._tasks: dict[str, TaskArrived] = {}
        self._ours = self._lines_that_may_be_left()
        self._for_the_next_look: list[Record] = []
        self._typing: Submission | None = None
        self._unanswered: Submission | None = None
        self._last_look: Looked | None = None
        self._human_at: float | None = None
        self._decisions: list[Record] = []

    @property
    def is_typing(self) -> bool:
        return self._typing is not None

    @property
    def wake_at(self) -> float:
        """It must also be shown each change of the screen."""
        if self._typing:
            return self._typing.waits_until
        return self._terminal.frozen_at if self.watchdog.state == "working" else self.watchdog.wake_at

    def saved(self) -> dict[str, Any]:
        return self.watchdog.saved()

    def handle(self, event: Record, now: float) -> list[Record]:
        self._decisions = []
        match event:
            case Looked():
                if self._typing:
                    self._go_on_typing(self._typing, event, now)
                if not self._typing:
                    self._follow(event, now)
            case TaskArrived():
                self._tasks[event.task] = event
                self._ours = self._lines_that_may_be_left()
                self._for_the_next_look.append(Wakeup(event.task))
            case NotTyped():
                self._stop_typing(Undelivered(event.reason), now)
            case Paused() | Restored():
                self._driver.tell(event, now)
            case Tick():
                return [Look()] if now >= self.wake_at else []
            case _:
                raise unexpected(self, event)
        return self._decisions

    def _follow(self, look: Looked, now: float) -> None:
        """Tell the watchdog all that this look shows, and all that has waited for it."""
        attended = self._is_attended(look)
        if attended and self._last_look is None:
            self._driver.tell(HumanWasActive(now - look.human_ago_s), now)
        attended_now = attended and self._last_look is not None
        self._last_look = look
        if attended:
            self._human_at = look.human_at

        for event in self._terminal.see(look.screen, attended_now, self._ours, self.watchdog.state, now):
            if isinstance(event, HumanActive):
                self._decisions.append(CheckedIn(event.glance))
            self._driver.tell(event, now)
        # Only now, since those events may have started a new nudge, which an old reply must not answer.
        if self._unanswered and self._unanswered.is_reply(look.screen):
            self._unanswered = None
            self._driver.tell(Answered(), now)
        waiting, self._for_the_next_look = self._for_the_next_look, []
        for event in waiting:
            self._driver.tell(event, now)
        self._driver.tick_if_due(now)

    def _is_attended(self, look: Looked) -> bool:
        return look.human_at is not None and look.human_at != self._human_at

    def _decided(self, decision: Record) -> None:
        self._decisions.append(decision)
        if isinstance(decision, Handled):
            del self._tasks[decision.task]
            self._ours = self._lines_that_may_be_left()
        elif isinstance(decision, Nudge) and self._dry_run:
            self._for_the_next_look.append(Answered())
        elif isinstance(decision, Nudge):
            self._typing, self._unanswered = Submission(self._line_for(decision), self._ours), None
            self._decisions.append(Look())  # The last look may be a whole poll old.

    def _line_for(self, nudge: Nudge) -> str:
        if nudge.task is None:
            return self._watch.idle_text if nudge.kind == "idle" else self._watch.reminder_text
        task, template = self._tasks[nudge.task], self._watch.wakeup_text
        if self._last_look and fits_inline(task.text, self._watch, self._last_look.cells):
            return inline_wakeup(template, task.task, task.text)
        self._decisions.append(WriteTask(task.text, task.file))
        return wakeup_by_file(template, task.task, task.file)

    def _lines_that_may_be_left(self) -> set[str]:
        """What an earlier attempt or an earlier daemon may have left in the prompt. Tasks go out oldest first."""
        lines = [self._watch.idle_text, self._watch.reminder_text]
        if task := next(iter(self._tasks.values()), None):
            lines.append(inline_wakeup(self._watch.wakeup_text, task.task, task.text))
            lines.append(wakeup_by_file(self._watch.wakeup_text, task.task, task.file))
        return set(map(squeezed, lines))

    def _go_on_typing(self, submission: Submission, look: Looked, now: float) -> None:
        step = submission.see(look.screen, now, self._is_attended(look))
        if isinstance(step, Delivered):
            self._unanswered = submission
        if isinstance(step, Delivered | Undelivered):
            self._stop_typing(step, now)
        elif step:
            self._decisions.append(step)

    def _stop_typing(self, outcome: Delivered | Undelivered, now: float) -> None:
        self._typing = None
        if isinstance(outcome, Undelivered):
            self._decisions.append(outcome)
        self._driver.tell(outcome, now)
