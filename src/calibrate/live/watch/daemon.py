"""The loop of `calibrate watch`."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from calibrate.errors import InputError
from calibrate.live.alerts.channels import channels_of
from calibrate.live.alerts.outbox import Alerts
from calibrate.live.clock import LiveClock
from calibrate.live.health import StoredHealth
from calibrate.live.nats.receiver import CONNECTING, Receiver
from calibrate.live.run import runs
from calibrate.live.store import tasks
from calibrate.live.store.database import Store, StoreError, put
from calibrate.live.store.journal import Journal
from calibrate.live.store.pruning import prune_if_due
from calibrate.live.tmux.client import TmuxError
from calibrate.live.tmux.panes import Panes, View
from calibrate.live.watch.agent import Agent, Services
from calibrate.live.watch.locks import PaneLocks
from calibrate.model.settings import Settings
from calibrate.supervision.clock import pause
from calibrate.supervision.events import Alert
from calibrate.supervision.screen import Screen
from calibrate.text import some_of

HEARTBEAT_S = 5.0
PRUNING_S = 0.1  # At each heartbeat, while there is more to delete.
# Between polls it naps this long, to notice a new task, and less while it waits for the echo of a nudge.
NAP_S, TYPING_NAP_S = 0.2, 0.04
_TAKEN = "another `calibrate watch` serves this pane"


class Daemon:
    def __init__(self, settings: Settings, store: Store, say: Callable[[str], None], dry_run: bool) -> None:
        earlier = store.daemon()
        self._settings, self._store, self._say, self._dry_run = settings, store, say, dry_run
        self._clock = LiveClock(earlier.get("now", 0))
        self._journal, self._panes = Journal(store), Panes(settings.watch)
        self._locks = None if dry_run else PaneLocks()
        self._refuse_panes_that_are_taken()
        now = self._clock()
        self._alerts = Alerts({} if dry_run else channels_of(settings.alerts), self._journal.add, say)
        self._health = None if dry_run else StoredHealth(settings, self._journal, self._alerts, now, recorded=True)
        self._receiver = Receiver(settings, store.path) if settings.nats.url and not dry_run else None
        services = Services(settings, self._journal, self._panes, self._alerts, self._health, self._clock, say, dry_run)
        self._agents = {name: Agent(name, services) for name in settings.watch.panes}
        self._problems: dict[str, str] = {}
        self._summary: dict[str, Any] = {}
        self._beat_at = self._chores_at = now
        self._tasks_read, self._version = 0, -1

    def run(self, stop: threading.Event) -> None:
        if self._receiver:
            self._receiver.start()
        poll_at = woke_at = self._clock()
        typing: set[str] = set()
        while not stop.is_set():
            now = self._clock()
            if paused := pause(now, woke_at):
                self._say(f"resuming after a pause of {paused.seconds:,.0f} s")
                for agent in self._agents.values():
                    agent.tell(paused)
            woke_at = now
            busy = self._take_tasks() | typing
            if now >= poll_at or busy:
                poll_at = now + self._settings.watch.poll
                self._step(busy, now)
                typing = {name for name, agent in self._agents.items() if agent.pane.is_typing}
            self._alerts.pump(now)
            time.sleep(min(TYPING_NAP_S if typing else NAP_S, max(poll_at - self._clock(), 0.005)))
        self._flush()

    def _refuse_panes_that_are_taken(self) -> None:
        with suppress(TmuxError):
            if taken := self._taken_by_another(self._panes.look()):
                names = some_of(taken, 5)
                raise InputError(f"another `calibrate watch` already serves {names}; only --dry-run can run beside it")

    def _taken_by_another(self, views: dict[str, View]) -> list[str]:
        panes = {view.pane.id: name for name, view in views.items() if view.pane}
        socket = next((view.pane.socket for view in views.values() if view.pane), None)
        if not (self._locks and socket):
            return []
        try:
            return sorted(panes[pane] for pane in self._locks.hold(socket, panes))
        except OSError as error:
            self._say(f"note: {error.filename}: {error.strerror}, so a second daemon on these panes is not refused")
            self._locks = None
            return []

    def _take_tasks(self) -> set[str]:
        """Hand each agent its new tasks, and name those that got one."""
        woken = set()
        with suppress(StoreError):  # The next write reports it.
            if not self._dry_run and (version := self._store.version()) != self._version:
                for number, task in tasks.pending(self._store, self._tasks_read):
                    self._tasks_read = number
                    if task.agent in self._agents:
                        self._agents[task.agent].take(task)
                        woken.add(task.agent)
                self._version = version
        return woken

    def _step(self, busy: set[str], now: float) -> None:
        problems = {}
        try:
            views = self._panes.look(busy, {name for name, agent in self._agents.items() if agent.is_at_work})
            if taken := self._taken_by_another(views):
                problems["panes"] = f"{some_of(taken, 5)}: {_TAKEN}"
                views |= dict.fromkeys(taken, View(Screen("unknown", why=_TAKEN)))
        except TmuxError as error:
            problems["tmux"] = str(error)
            views = dict.fromkeys(self._agents, View(Screen("unknown", why=str(error))))
        for name, agent in self._agents.items():
            agent.show(views[name])
            if agent.tmux_problem:
                problems["tmux"] = agent.tmux_problem
        try:
            self._chores(now)
        except StoreError as error:
            problems["store"] = str(error)
        if self._receiver and self._receiver.problem:
            problems["nats"] = self._receiver.problem
        if self._receiver and self._receiver.store_problem:
            problems["store"] = self._receiver.store_problem
        if self._journal.problem:
            problems["store"] = self._journal.problem
        self._report(problems, now)

    def _chores(self, now: float) -> None:
        if now >= self._chores_at and not self._journal.problem and self._health:
            self._chores_at = now + HEARTBEAT_S
            runs.close_abandoned(self._store)
            self._alerts.adopt(self._store, now)
            prune_if_due(self._store, self._settings, for_s=PRUNING_S)
        if self._health:
            self._health.check_if_due(now)

    def _report(self, problems: dict[str, str], now: float) -> None:
        problems_now = {path: problem for path, problem in problems.items() if problem != CONNECTING}
        for path in problems_now.keys() - self._problems.keys():
            self._alerts.send(path, Alert("down", problems[path], "critical"), now)
        for path in self._problems.keys() - problems_now.keys():
            self._say(f"{path} works again")
        self._problems = problems_now
        if self._alerts.problem:
            problems["alerts"] = self._alerts.problem
        summary = {"problems": problems, "agents": {name: agent.summary() for name, agent in self._agents.items()}}
        if not self._journal.problem and (summary != self._summary or now >= self._beat_at):
            self._summary, self._beat_at = summary, now + HEARTBEAT_S
            self._journal.add(put("daemon", self._heartbeat(now)))
        self._flush()

    def _flush(self) -> None:
        """A dry run records nothing while the real daemon does, or every check-in would count twice."""
        if self._dry_run:
            with suppress(StoreError):
                report = self._store.daemon()
                if report and not report["dry_run"] and runs.is_alive(report["process"]):
                    self._journal.discard()
        self._journal.flush()

    def _heartbeat(self, now: float) -> dict[str, Any]:
        """What other processes know of this one."""
        return {
            **self._summary,
            "process": runs.identity(os.getpid()),
            "poll": self._settings.watch.poll,
            "dry_run": self._dry_run,
            "nats": self._settings.nats.delivery if self._receiver else None,
            "now": now,
            "wall": time.time(),
        }
