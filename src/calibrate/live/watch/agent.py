"""One watched agent: it shows its `Pane` what tmux and the agent's record show, and carries out what that decides."""

import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from calibrate.errors import InputError
from calibrate.live.alerts.outbox import Alerts
from calibrate.live.health import StoredHealth
from calibrate.live.store import set_aside, tasks
from calibrate.live.store.database import event
from calibrate.live.store.journal import Journal
from calibrate.live.tmux.client import DELETE_LINE, ENTER, TmuxError
from calibrate.live.tmux.panes import Panes, View
from calibrate.live.transcripts.about import about
from calibrate.live.transcripts.follower import Follower
from calibrate.live.transcripts.program import shows_prompt
from calibrate.model.settings import Settings
from calibrate.supervision.driver import Driver
from calibrate.supervision.events import LONG_AGO, Alert, Record
from calibrate.supervision.health import LoopSeen
from calibrate.supervision.inbox import KeepAside, TaskArrived, WriteTask
from calibrate.supervision.nudges import Handled, Hold, Nudge, Undelivered
from calibrate.supervision.pane import CheckedIn, Look, Looked, NotTyped, Pane
from calibrate.supervision.pane_turns import TurnScored
from calibrate.supervision.screen import Screen
from calibrate.supervision.submission import ClearPrompt, Paste, PressEnter
from calibrate.supervision.transcript import Transcript
from calibrate.supervision.watchdog import SET_ASIDE, Watchdog

REDRAW_S = 3.0  # The screen can lag behind the record.
NARROWEST_ROW = 16  # An agent may clear its prompt a row at a time.


@dataclass(frozen=True)
class Services:
    """What the agents of one daemon share."""

    settings: Settings
    journal: Journal
    panes: Panes
    alerts: Alerts
    health: StoredHealth | None  # A dry run has none.
    clock: Callable[[], float]
    say: Callable[[str], None]
    dry_run: bool


class Agent:
    def __init__(self, name: str, services: Services) -> None:
        self.name, self._services = name, services
        self.tmux_problem: str | None = None
        self._view = View(Screen("unknown"))
        self._follower, self._changed_at = Follower(), LONG_AGO
        self._transcript: Transcript | None = None
        self._held = self._last_line = ""
        self._summary: dict[str, Any] | None = None
        self._waiting = 0

        settings, journal, now = services.settings, services.journal, services.clock()
        recorder = journal.recorder(name, Watchdog, now, gate=asdict(settings.gate), watchdog=asdict(settings.watchdog))
        self.pane = Pane(settings, now, recorder, services.dry_run)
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
        """At each poll. Most bring nothing new, and those are not passed on."""
        is_new, was_at_work, self.tmux_problem = view is not self._view, self.is_at_work, None
        if view.screen.state != self._view.screen.state or self.pane.awaits_a_receipt:
            self._follower.expect_files()
        earlier, transcript = self._transcript, self._read_transcript(view)
        now = self._services.clock()
        is_due = self.pane.has_news or now >= self.pane.wake_at
        matters = is_due or self._follower.changed or self._follower.may_wait_for_approval
        if was_at_work and matters and not is_new:  # Its screen is several polls old.
            with suppress(TmuxError):
                view, is_new = self._services.panes.again(self.name), True
        if self._follower.changed:
            self._changed_at = now
        self._view = view
        if is_new or is_due or transcript != earlier or (transcript and transcript.news):
            self._report_look(view, transcript)

    @property
    def is_at_work(self) -> bool:
        """By its record and its screen alike."""
        record, pane = self._transcript, self.pane
        by_record = record is not None and pane.witnesses.says_at_work(record)
        is_drawn = self._services.clock() > self._changed_at + REDRAW_S
        return by_record and is_drawn and pane.watchdog.state == "working"

    def tell(self, given: Record) -> None:
        self._summary = None
        self._driver.tell(given, self._services.clock())

    def summary(self) -> dict[str, Any]:
        self._summary = self._summary or self._summed_up()
        return self._summary

    def _summed_up(self) -> dict[str, Any]:
        watchdog, found = self.pane.watchdog, bool(self._transcript and self._transcript.found)
        troubles = list(self.pane.turns.troubles.values())
        if watchdog.outage.reason:
            troubles.append(f"its model does not answer ({watchdog.outage.reason})")
        return {
            "state": watchdog.state,
            "stalled": watchdog.stalled or watchdog.backing_off,
            "tasks": self._waiting,
            "why": self._view.screen.why or self._held,
            "troubles": troubles,
            **about(self._view, self._follower, found, self.pane.witnesses.record_is_behind),
        }

    def _read_transcript(self, view: View) -> Transcript | None:
        if view.pane or view.screen.state == "gone":  # When tmux does not answer, the agent may still be there.
            self._follower.attach(view.agent)
        watch = self._services.settings.watch
        self._transcript = self._follower.read(partial(shows_prompt, view.screen, self._last_line, watch))
        return self._transcript

    def _report_look(self, view: View, transcript: Transcript | None) -> None:
        cells = view.pane.width * view.pane.height if view.pane else 0
        ago_s = time.time() - view.human_at if view.human_at else 0.0
        self.tell(Looked(view.screen, cells, view.human_at, ago_s, transcript))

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
                view = self._services.panes.again(self.name) if self._view.pane else View(Screen("gone"))
                self._report_look(view, self._read_transcript(view))
            case WriteTask():
                self._write_task(decision)
            case Paste():
                self._last_line = decision.text
                self._type(decision.text)
            case ClearPrompt():
                self._type(DELETE_LINE * (decision.length // NARROWEST_ROW + 1))
            case TurnScored():
                self._score(decision)
            case PressEnter():
                self._type(ENTER)
            case CheckedIn():
                journal.add(event("checkin", agent=self.name, kind="glance" if decision.glance else "typing"))
            case Handled():
                self._waiting -= 1
                journal.add(tasks.handled(self.name, decision.task))
            case KeepAside():
                self._keep_aside(decision)
            case Alert():
                why = self._view.screen.why
                if decision.key.startswith(SET_ASIDE):
                    why = set_aside.way_out(journal.store.path, self.name, decision.key.removeprefix(SET_ASIDE))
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

    def _score(self, turn: TurnScored) -> None:
        """It has no duration, which `suggest` would take for that of a process under `calibrate run`."""
        program, health = self._follower.program, self._services.health
        if health is None or program is None:
            return
        backend = "/".join(filter(None, (program.name, self._follower.model)))
        labels = {"session_id": uuid.uuid4().hex[:8], "backend": backend, "run_type": "pane", "task": self.name}
        self._services.journal.add(event("session_end", **labels, outcome=turn.outcome))
        if turn.repeats:
            health.report_loop(LoopSeen(self.name, turn.repeats), self._services.clock())

    def _note(self, message: str, held: str) -> None:
        self._held = held
        self._services.say(f"{self.name}: {message}")

    def _keep_aside(self, task: KeepAside) -> None:
        self._waiting -= 1
        journal = self._services.journal
        try:
            set_aside.keep(journal.store.path, self.name, task.task, task.text)
        except (OSError, InputError):
            self._note(f"the file of {task.task} cannot be written, so it stays in the store until a restart", held="")
        else:
            journal.add(tasks.handled(self.name, task.task))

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
