"""One watched agent: it shows its `Pane` what tmux shows, and carries out what that decides."""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from calibrate.config import Settings
from calibrate.live.alerts.outbox import Alerts
from calibrate.live.store import tasks
from calibrate.live.store.database import event
from calibrate.live.store.journal import Journal
from calibrate.live.tmux.client import ENTER, TmuxError
from calibrate.live.tmux.panes import Panes, View
from calibrate.supervision.driver import Driver
from calibrate.supervision.events import Alert, Record
from calibrate.supervision.nudges import Handled, Hold, Nudge, Undelivered
from calibrate.supervision.pane import CheckedIn, Look, Looked, NotTyped, Pane, TaskArrived, WriteTask
from calibrate.supervision.screen import Screen
from calibrate.supervision.submission import Paste, PressEnter
from calibrate.supervision.watchdog import Watchdog


@dataclass(frozen=True)
class Services:
    """What the agents of one daemon share."""

    settings: Settings
    journal: Journal
    panes: Panes
    alerts: Alerts
    clock: Callable[[], float]
    say: Callable[[str], None]
    dry_run: bool


class Agent:
    def __init__(self, name: str, services: Services) -> None:
        self.name, self._services = name, services
        self.tmux_problem: str | None = None
        self._view = View(Screen("unknown"))
        self._held = ""
        self._waiting = 0

        settings, journal, now = services.settings, services.journal, services.clock()
        recorder = journal.recorder(name, Watchdog, now, gate=asdict(settings.gate), watchdog=asdict(settings.watchdog))
        self.pane = Pane(settings.gate, settings.watchdog, settings.watch, now, recorder, services.dry_run)
        prefix = f"watchdog:{name}:"
        self._driver = Driver(self.pane, self._act, save=None if services.dry_run else journal.saver(prefix))
        if not services.dry_run:
            saved = journal.store.states(prefix)
            if not saved and self._stalled_in_the_last_report():
                saved = {"stalled": True}
                journal.saver(prefix)("stalled", True)
            self._driver.restore(saved, now)

    def _stalled_in_the_last_report(self) -> bool:
        """The first release kept nothing else of a watchdog."""
        report = self._services.journal.store.daemon()
        was_stalled = report.get("agents", {}).get(self.name, {}).get("stalled")
        return bool(was_stalled) and not report["dry_run"]

    def take(self, task: tasks.Task) -> None:
        self._waiting += 1
        self.tell(TaskArrived(task.id, task.text, str(tasks.file_of(self._services.journal.store, task))))

    def show(self, view: View) -> None:
        self._view, self.tmux_problem = view, None
        self._report_look(view)

    def tell(self, given: Record) -> None:
        self._driver.tell(given, self._services.clock())

    def summary(self) -> dict[str, Any]:
        watchdog = self.pane.watchdog
        return {
            "state": watchdog.state,
            "stalled": watchdog.stalled or watchdog.backing_off,
            "tasks": self._waiting,
            "why": self._view.screen.why or self._held,
        }

    def _report_look(self, view: View) -> None:
        cells = view.pane.width * view.pane.height if view.pane else 0
        ago_s = time.time() - view.human_at if view.human_at else 0.0
        self.tell(Looked(view.screen, cells, view.human_at, ago_s))

    def _act(self, decision: Record) -> None:
        try:
            self._carry_out(decision)
        except TmuxError as error:
            self.tmux_problem = str(error)
            self.tell(NotTyped(str(error)))

    def _carry_out(self, decision: Record) -> None:
        journal = self._services.journal
        match decision:
            case Look():
                self._report_look(self._services.panes.again(self._view))
            case WriteTask():
                self._write_task(decision)
            case Paste():
                self._type(decision.text)
            case PressEnter():
                self._type(ENTER)
            case CheckedIn():
                journal.add(event("checkin", agent=self.name, kind="glance" if decision.glance else "typing"))
            case Handled():
                self._waiting -= 1
                journal.add(tasks.handled(self.name, decision.task))
            case Alert():
                why = self._view.screen.why
                alert = replace(decision, reason=f"{decision.reason} ({why})") if why else decision
                self._services.alerts.send(self.name, alert, self._services.clock())
            case Nudge():
                verb = "would nudge" if self._services.dry_run else "nudging"
                kind = f"{decision.kind} for {decision.task}" if decision.task else decision.kind
                self._note(f"{verb} ({kind}): {decision.reason}", held="")
            case Hold():
                self._note(f"nudge held ({decision.kind}): {decision.reason}", held=decision.reason)
            case Undelivered():
                self._note(f"nudge not delivered: {decision.reason}", held=decision.reason)

    def _note(self, message: str, held: str) -> None:
        self._held = held
        self._services.say(f"{self.name}: {message}")

    def _write_task(self, task: WriteTask) -> None:
        try:
            tasks.write_file(Path(task.file), task.text)
        except OSError as error:
            self.tell(NotTyped(f"{task.file} cannot be written: {error.strerror}"))

    def _type(self, text: str) -> None:
        self._services.journal.flush()  # What was handled is on disk before the next task goes out.
        pane = self._view.pane
        if pane is None or not self._services.panes.tmux.paste(pane, text):
            self.tell(NotTyped("the pane changed before the keys were sent"))
