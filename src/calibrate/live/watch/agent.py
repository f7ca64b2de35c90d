"""One watched agent: its watchdog, and the carrying out of its nudges."""

import time
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import lru_cache
from typing import Any

from calibrate.config import Settings
from calibrate.live.alerts.outbox import Alerts
from calibrate.live.store import tasks
from calibrate.live.store.database import event
from calibrate.live.store.journal import Journal, Recorded
from calibrate.live.store.tasks import Task
from calibrate.live.tmux.panes import Lookout, View
from calibrate.supervision.events import TICK, Alert, Paused, Record
from calibrate.supervision.nudges import Answered, Delivered, Handled, Hold, HumanActive, Nudge, Undelivered, Wakeup
from calibrate.supervision.screen import Screen, squeezed
from calibrate.supervision.submission import Paste, PressEnter, Submission
from calibrate.supervision.terminal import Terminal
from calibrate.supervision.watchdog import Watchdog


class Agent:
    """While a nudge is typed the watchdog hears nothing, lest work that began by itself pass for an answer."""

    def __init__(
        self,
        name: str,
        settings: Settings,
        journal: Journal,
        lookout: Lookout,
        alerts: Alerts,
        say: Callable[[str], None],
        now: float,
        dry_run: bool,
    ) -> None:
        self.name = name
        self.submission: Submission | None = None
        self.was_stalled = False  # Under an earlier daemon, with no nudge taken since.
        self._settings, self._journal, self._lookout, self._alerts = settings, journal, lookout, alerts
        self._say, self._dry_run = say, dry_run
        self._watchdog = Watchdog(settings.gate, settings.watchdog, now)
        self._root = Recorded(
            journal, name, self._watchdog, now, gate=asdict(settings.gate), watchdog=asdict(settings.watchdog)
        )
        self._terminal = Terminal(settings.watchdog, now)
        self._tasks: dict[str, Task] = {}
        self._inbox: list[Record] = []
        self._unanswered: Submission | None = None
        self._view = View(Screen("unknown"))
        self._human_at: int | None = None
        self._held = ""
        self._nudges_with = lru_cache(1)(self._nudge_lines)  # Asked at each poll, and a task can be long.

    def take(self, task: Task) -> None:
        self._tasks[task.id] = task
        self._inbox.append(Wakeup(task.id))

    def resumed(self, paused: Paused, now: float) -> None:
        self._tell(paused, now)

    def step(self, view: View, now: float) -> None:
        self._view = view
        if self.submission is None or self._submit(self.submission, view, now):
            self._follow(view, now)
            if self.submission:
                self._submit(self.submission, self._lookout.again(view), now)

    def summary(self) -> dict[str, Any]:
        stalled = self._watchdog.stalled or self._watchdog.backing_off or self.was_stalled
        return {
            "state": self._watchdog.state,
            "stalled": stalled,
            "tasks": len(self._tasks),
            "why": self._view.why or self._held,
        }

    @property
    def _ours(self) -> set[str]:
        """The nudges that may be left in the prompt. Tasks go out oldest first."""
        return self._nudges_with(next(iter(self._tasks.values()), None))

    def _nudge_lines(self, task: Task | None) -> set[str]:
        watch = self._settings.watch
        lines = [watch.idle_text, watch.reminder_text]
        if task:
            files = (tasks.file_of(self._journal.store, task), None)
            lines += [tasks.wakeup_line(watch.wakeup_text, task, file) for file in files]
        return set(map(squeezed, lines))

    def _follow(self, view: View, now: float) -> None:
        first = self._human_at is None
        recent = time.time() - view.human_at < self._settings.gate.timeout
        attended, self._human_at = recent if first else view.human_at > (self._human_at or 0), view.human_at
        events = self._terminal.see(view.screen, attended, self._ours, self._watchdog.state, now)
        for human in (each for each in events if isinstance(each, HumanActive) and not first):
            self._journal.add(event("checkin", agent=self.name, kind="glance" if human.glance else "typing"))
        for each in events:
            self._tell(each, now)
        # Only now, since those events may have started a new nudge, which an old reply must not answer.
        if self._unanswered and self._unanswered.is_reply(view.screen):
            self._unanswered = None
            self._tell(Answered(), now)
        inbox, self._inbox = self._inbox, []
        for each in inbox:
            self._tell(each, now)
        if now >= self._root.wake_at:
            self._tell(TICK, now)

    def _tell(self, given: Record, now: float) -> None:
        for decision in self._root.handle(given, now):
            match decision:
                case Nudge() if self._dry_run:
                    self._say(f"{self.name}: would nudge ({decision.kind}): {decision.reason}")
                    self._inbox.append(Answered())
                case Nudge():
                    self._start(decision, now)
                case Hold():
                    self._held = decision.reason
                    self._say(f"{self.name}: nudge held ({decision.kind}): {decision.reason}")
                case Handled():
                    del self._tasks[decision.task]
                    self.was_stalled = False
                    self._journal.add(tasks.handled(self.name, decision.task))
                case Alert():
                    why = f" ({self._view.why})" if self._view.why else ""
                    self._alerts.send(self.name, replace(decision, reason=decision.reason + why), now)

    def _start(self, nudge: Nudge, now: float) -> None:
        self._say(f"{self.name}: nudging ({nudge.kind}{f' for {nudge.task}' if nudge.task else ''}): {nudge.reason}")
        self._held, self._unanswered, watch = "", None, self._settings.watch
        line = watch.idle_text if nudge.kind == "idle" else watch.reminder_text
        if nudge.task:
            task, pane = self._tasks[nudge.task], self._view.pane
            room = pane.width * pane.height // 4 if pane else 0  # With more, the start of the prompt may scroll away.
            file = None if tasks.fits_inline(task, watch, room) else tasks.file_of(self._journal.store, task)
            try:
                if file:
                    tasks.write_file(self._journal.store, task, file)
            except OSError as error:
                self._ended(Undelivered(f"{file} cannot be written: {error.strerror}"), now)
                return
            line = tasks.wakeup_line(watch.wakeup_text, task, file)
        self.submission = Submission(line, self._ours)

    def _submit(self, submission: Submission, view: View, now: float) -> bool:
        """Take the next step, and say whether it was the last."""
        step = submission.see(view.screen, now, attended=view.human_at > (self._human_at or 0))
        if isinstance(step, Paste | PressEnter):
            self._journal.flush()  # What was handled is on disk before the next task goes out.
            if view.pane and self._lookout.tmux.paste(view.pane, step.text if isinstance(step, Paste) else "\r"):
                return False
            step = Undelivered("the pane changed before the keys were sent")
        if step is None:
            return False
        self.submission, self._unanswered = None, submission if isinstance(step, Delivered) else None
        self._ended(step, now)
        return True

    def _ended(self, outcome: Record, now: float) -> None:
        if isinstance(outcome, Undelivered):
            self._held = outcome.reason
            self._say(f"{self.name}: nudge not delivered: {outcome.reason}")
        elif not self._tasks:
            self.was_stalled = False
        self._tell(outcome, now)
