"""The health check over the sessions in the store. The daemon and each `calibrate run` share what it saves."""

import json
import time
from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime

from calibrate.live.alerts.outbox import Alerts
from calibrate.live.store.database import INDEX_BY_BACKEND, StoreError, event, stamp
from calibrate.live.store.journal import Journal
from calibrate.model.settings import Settings
from calibrate.supervision.driver import Driver
from calibrate.supervision.events import TICK, Alert, Record
from calibrate.supervision.health import SAVED_KEYS, Health, LoopRated, LoopSeen, Recall, Route, SessionWanted
from calibrate.supervision.rates import SessionEnded

_ENDS = "SELECT rowid, timestamp, data FROM events INDEXED BY {index} WHERE event_type = 'session_end' AND rowid > ?"
_SINCE = _ENDS.format(index="events_by_type") + " AND timestamp > ?"
_LATEST = f"{_ENDS} AND json_extract(data, '$.backend') = ? ORDER BY timestamp DESC LIMIT ?"


class StoredHealth:
    """The daemon's is `recorded`. A run builds its own, so that it gets guidance with or without a daemon."""

    def __init__(self, settings: Settings, journal: Journal, alerts: Alerts, now: float, recorded: bool) -> None:
        self._journal, self._alerts = journal, alerts
        recorder = None
        if recorded:
            recorder = journal.recorder(
                "(health)", Health, now, health=asdict(settings.health), loops=asdict(settings.loops)
            )
        self._driver = Driver(Health(settings.health, settings.loops, now), self._act, recorder, journal.saver())
        self._now = now
        self._read_up_to = 0
        self._route: Route | None = None

    def catch_up(self, now: float) -> None:
        """Hand in what this and other processes have stored since the last time."""
        self._now, store = now, self._journal.store
        saved = {prefix + rest: value for prefix in SAVED_KEYS for rest, value in store.states(prefix).items()}
        self._driver.restore(saved, now)

    def check_if_due(self, now: float) -> None:
        if now >= self._driver.component.wake_at:
            self.catch_up(now)
            self._tell(TICK, now)

    def route(self, wanted: SessionWanted, now: float) -> Route:
        self.check_if_due(now)
        self._tell(wanted, now)
        self._journal.flush()  # The next run may start at once, and must see a probe as taken.
        assert self._route
        return self._route

    def report_loop(self, loop: LoopSeen, now: float) -> None:
        self._tell(loop, now)

    def _tell(self, given: Record, now: float) -> None:
        self._now = now
        self._driver.tell(given, now)

    def _act(self, decision: Record) -> None:
        match decision:
            case Recall():
                for session in self._sessions(decision):
                    self._driver.tell(session, self._now)
            case Route():
                self._route = decision
            case Alert():
                self._alerts.send("health", decision, self._now)
            case LoopRated():
                self._journal.add(event("loop_detected", **vars(decision)))

    def _index_of_backends(self) -> str:
        """Without its own index, a backend with few sessions costs a search of the whole history."""
        store = self._journal.store
        try:
            if not store.read("SELECT 1 FROM sqlite_master WHERE name = 'sessions_by_backend'"):
                store.write((INDEX_BY_BACKEND, ()))
        except StoreError:
            return "events_by_type"
        return "sessions_by_backend"

    def _sessions(self, recall: Recall) -> Iterator[SessionEnded]:
        store = self._journal.store
        ahead = self._now - time.time()  # Of the wall clock, by which rows are stamped.
        rows = set(store.read(_SINCE, self._read_up_to, stamp(max(recall.since - ahead, 0))))
        latest = _LATEST.format(index=self._index_of_backends()) if recall.backends else ""
        for backend in recall.backends:
            rows.update(store.read(latest, self._read_up_to, backend, recall.latest))
        for number, at, data in sorted(rows):
            self._read_up_to = number
            session = json.loads(data)
            labels = {name: session.get(name) or "" for name in ("outcome", "backend", "run_type", "task")}
            yield SessionEnded(at=datetime.fromisoformat(at).timestamp() + ahead, **labels)
