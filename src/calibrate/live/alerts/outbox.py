"""Alerts on their way to the human. Each is printed at once, and kept in the store until a channel takes it."""

import os
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import psutil

from calibrate.live.alerts.channels import Channel
from calibrate.live.store.database import Statement, Store, drop, event, put
from calibrate.supervision.driver import Driver
from calibrate.supervision.events import Alert, Record
from calibrate.supervision.outbox import Outbox, Post, Posted, PostFailed, Told, Untold

LAST_ALERTS_S = 10.0
NAP_S = 0.05
_PREFIX = "alert:"


class Alerts:
    """`write` takes what must go into the store. A kept alert carries the id of the process that is sending it."""

    def __init__(
        self, channels: Mapping[str, Channel], write: Callable[[Statement], None], say: Callable[[str], None]
    ) -> None:
        self.problem: str | None = None
        self._channels, self._write, self._say = channels, write, say
        self._outbox = Driver(Outbox(list(channels)), self._act, save=self._save)
        self._poster = ThreadPoolExecutor(1)  # A slow service must not hold up a nudge.
        self._posting: Future[Posted | PostFailed] | None = None
        self._has_adopted = False

    def send(self, subject: str, alert: Alert, now: float) -> None:
        alert = alert.about(subject)
        self._say(f"ALERT [{alert.level}] {alert.reason}")
        self._write(event("alert", **vars(alert)))
        if self._channels:
            self._outbox.tell(alert, now)

    def adopt(self, store: Store, now: float) -> None:
        """Take over the alerts that an ended process could not deliver."""
        if not self._channels:
            return
        orphans = {}
        for key, kept in store.states(_PREFIX).items():
            sender = kept.pop("pid")
            our_earlier_life = sender == os.getpid() and not self._has_adopted  # In a container, the id is the same.
            if our_earlier_life or not psutil.pid_exists(sender):
                orphans[key] = kept
                self._save(key, kept)
        self._has_adopted = True
        self._outbox.restore(orphans, now)

    def pump(self, now: float) -> None:
        if self._posting and self._posting.done():
            answer, self._posting = self._posting.result(), None
            self._outbox.tell(answer, now)
        self._outbox.tick_if_due(now)

    def drain(self, clock: Callable[[], float]) -> None:
        """Before the process ends, give what waits a last few seconds. A daemon takes over the rest."""
        give_up = clock() + LAST_ALERTS_S
        while clock() < give_up and (self._posting or self._outbox.component.wake_at < give_up):
            time.sleep(NAP_S)
            self.pump(clock())

    def _save(self, key: str, alert: Any) -> None:
        self._write(drop(_PREFIX + key) if alert is None else put(_PREFIX + key, {**alert, "pid": os.getpid()}))

    def _act(self, decision: Record) -> None:
        if isinstance(decision, Post):
            self._posting = self._poster.submit(self._channels[decision.channel], decision)
        elif isinstance(decision, Untold):
            self.problem = decision.reason
            self._say(decision.reason)
        elif isinstance(decision, Told):
            self.problem = None
