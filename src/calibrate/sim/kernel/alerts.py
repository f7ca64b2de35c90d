"""The way from an alert to the human, through a chat service that can refuse."""

from collections.abc import Callable
from dataclasses import replace

from calibrate.history.facts import HumanSaw
from calibrate.sim.kernel.daemon import Daemon
from calibrate.sim.kernel.driver import Host
from calibrate.sim.kernel.engine import Engine
from calibrate.sim.kernel.faults import Faults
from calibrate.supervision.events import Alert, Paused, Record
from calibrate.supervision.outbox import Outbox, Post, Posted, PostFailed, Told

_REFUSALS = {
    400: PostFailed("400 Bad Request: can't parse entities"),
    403: PostFailed("403 Forbidden: the bot was blocked", final=True),
    429: PostFailed("429 Too Many Requests", retry_after=35),
    500: PostFailed("500 Internal Server Error"),
}


class Alerts:
    def __init__(self, engine: Engine, faults: Faults, daemon: Daemon) -> None:
        self.readers: dict[str, Callable[[], None]] = {}
        """What the human does on seeing an alert with this key."""
        self._engine, self._faults, self._daemon = engine, faults, daemon
        self._stored: dict[str, Alert] = {}
        self.boot()
        daemon.add(self)

    def send(self, actor: str, alert: Alert, *, recorded: bool = False) -> None:
        if not recorded:
            self._engine.note(actor, alert)
        alert = replace(alert, key=f"{actor}: {alert.key}")
        self._stored[alert.key] = alert
        self._host.tell(alert)

    def boot(self) -> None:
        self._host = Host(self._engine, "outbox", Outbox(["chat"]), self._act, self._daemon.offset)
        for alert in list(self._stored.values()):
            self._host.tell(alert)

    def freeze(self) -> None:
        self._host.frozen = True

    def thaw(self, paused: Paused | None) -> None:
        self._host.thaw(paused)

    def _act(self, decision: Record) -> None:
        if isinstance(decision, Post):
            if fault := self._faults.hit("alerts_refused"):
                self._host.tell(_REFUSALS[fault.status])
                return
            for alert in decision.alerts:
                self._engine.note("human", HumanSaw(alert.key))
                if alert.key in self.readers:
                    self.readers[alert.key]()
            self._host.tell(Posted())
        elif isinstance(decision, Told):
            for alert in decision.alerts:
                if self._stored.get(alert.key) == alert:
                    del self._stored[alert.key]
