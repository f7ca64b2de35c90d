"""The health check over the sessions in the store, with its cooldowns kept there."""

import json
import time
from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime

from calibrate.config import Settings
from calibrate.live.alerts.outbox import Alerts
from calibrate.live.store.database import drop, event, put, stamp
from calibrate.live.store.journal import Journal, Recorded
from calibrate.supervision.events import TICK, Alert, Record, Root
from calibrate.supervision.health import Avoiding, Cooling, Health, LoopRated, Route, SessionWanted
from calibrate.supervision.rates import SessionEnded


class StoredHealth:
    """The daemon's is `recorded`. A run builds its own, so that it gets guidance with or without a daemon."""

    def __init__(self, settings: Settings, journal: Journal, alerts: Alerts, now: float, recorded: bool) -> None:
        self._journal, self._alerts, self._window = journal, alerts, settings.health.window
        self._root: Root = Health(settings.health, settings.loops, now)
        if recorded:
            self._root = Recorded(
                journal, "(health)", self._root, now, health=asdict(settings.health), loops=asdict(settings.loops)
            )
        self._read_up_to = 0
        self._cooling: dict[str, float] = {}

    def catch_up(self, now: float) -> None:
        """Hand in what this and other processes have stored since the last time."""
        store, behind = self._journal.store, now - time.time()
        rows = store.read(
            "SELECT rowid, timestamp, data FROM events INDEXED BY events_by_type "
            "WHERE event_type = 'session_end' AND timestamp > ? AND rowid > ? ORDER BY rowid",
            stamp(max(time.time() - self._window, 0)),
            self._read_up_to,
        )
        for number, at, data in rows:
            self._read_up_to = number
            session = json.loads(data)
            names = (session.get(name) or "" for name in ("outcome", "backend", "run_type", "task"))
            self._root.handle(SessionEnded(datetime.fromisoformat(at).timestamp() + behind, *names), now)
        for key, until in store.states("cooling:").items():
            if until < now:
                self._journal.add(drop(f"cooling:{key}"))
            elif self._cooling.get(key) != until:
                self._cooling[key] = until
                self._root.handle(Cooling(key, until), now)
        avoided: tuple[str, ...] = ()
        for backend, probed_at in store.states("avoiding").get("", {}).items():
            self._root.handle(Avoiding(avoided := (*avoided, backend)), probed_at)

    def check_if_due(self, now: float) -> None:
        if now >= self._root.wake_at:
            self.catch_up(now)
            self.tell(TICK, now)

    def route(self, wanted: SessionWanted, now: float) -> Route:
        self.check_if_due(now)
        self._journal.flush()
        route = next(decision for decision in self.tell(wanted, now) if isinstance(decision, Route))
        if route.probe:
            self._journal.add(
                put("avoiding", self._journal.store.states("avoiding").get("", {}) | {route.backend: now})
            )
        return route

    def tell(self, given: Record, now: float) -> Sequence[Record]:
        for decision in (decisions := self._root.handle(given, now)):
            match decision:
                case Alert():
                    self._alerts.send("health", decision, now)
                case Cooling():
                    self._journal.add(put(f"cooling:{decision.key}", decision.until))
                case Avoiding():
                    before = self._journal.store.states("avoiding").get("", {})
                    self._journal.add(put("avoiding", {name: before.get(name, now) for name in decision.backends}))
                case LoopRated():
                    self._journal.add(event("loop_detected", **vars(decision)))
        return decisions
