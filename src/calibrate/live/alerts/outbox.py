"""Alerts on their way to the human. Each is printed at once, and kept in the store until a channel takes it."""

import os
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor

import psutil

from calibrate.live.alerts.channels import Channel
from calibrate.live.store.database import drop, event, put
from calibrate.live.store.journal import Journal
from calibrate.supervision.events import NEVER, TICK, Alert, Record
from calibrate.supervision.outbox import Outbox, Post, Posted, PostFailed, Told, Untold
from calibrate.text import printable


class Alerts:
    def __init__(self, channels: Mapping[str, Channel], journal: Journal, say: Callable[[str], None]) -> None:
        self.problem: str | None = None
        self._channels, self._journal, self._say = channels, journal, say
        self._outbox = Outbox(list(channels))
        self._poster = ThreadPoolExecutor(1)  # A slow service must not hold up a nudge.
        self._posting: Future[Posted | PostFailed] | None = None
        self._waiting: dict[str, Alert] = {}

    @property
    def next_at(self) -> float:
        """When `pump` may next have something to do."""
        return -NEVER if self._posting else self._outbox.wake_at

    def send(self, subject: str, alert: Alert, now: float) -> None:
        alert = Alert(f"{subject}: {alert.key}", printable(f"{subject}: {alert.reason}"), alert.level)
        self._say(f"ALERT [{alert.level}] {alert.reason}")
        self._journal.add(event("alert", **vars(alert)))
        self._queue(alert, now)

    def adopt(self, now: float) -> None:
        """Take over the alerts that an ended process could not deliver."""
        for key, kept in self._journal.store.states("alert:").items():
            sender = kept.pop("pid")
            if key not in self._waiting and (sender == os.getpid() or not psutil.pid_exists(sender)):
                self._queue(Alert(**kept), now)

    def pump(self, now: float) -> None:
        if self._posting and self._posting.done():
            answer, self._posting = self._posting.result(), None
            self._tell(answer, now)
        if now >= self._outbox.wake_at:
            self._tell(TICK, now)

    def _queue(self, alert: Alert, now: float) -> None:
        if self._channels:
            self._waiting[alert.key] = alert
            self._journal.add(put(f"alert:{alert.key}", {**vars(alert), "pid": os.getpid()}))
            self._tell(alert, now)

    def _tell(self, given: Record, now: float) -> None:
        for decision in self._outbox.handle(given, now):
            if isinstance(decision, Post):
                self._posting = self._poster.submit(self._channels[decision.channel], decision)
            elif isinstance(decision, Untold):
                self.problem = decision.reason
                self._say(decision.reason)
            elif isinstance(decision, Told):
                self.problem = None
                for alert in (alert for alert in decision.alerts if self._waiting.get(alert.key) == alert):
                    del self._waiting[alert.key]
                    self._journal.add(drop(f"alert:{alert.key}"))
