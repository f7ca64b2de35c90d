"""The way from an alert to the human, through a chat service that can refuse."""

from collections.abc import Callable

from calibrate.history.facts import HumanSaw
from calibrate.sim.kernel.daemon import Daemon
from calibrate.sim.kernel.driver import SimDriver
from calibrate.sim.kernel.engine import Engine
from calibrate.sim.kernel.faults import Faults
from calibrate.supervision.events import Alert, Paused, Record, Restored
from calibrate.supervision.outbox import Outbox, Post, Posted, PostFailed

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
        self._driver = self._new_driver()
        daemon.add(self)

    def send(self, actor: str, alert: Alert) -> None:
        """A history always has the alerts. One that is traced has this one already, as a decision."""
        if not self._engine.tracing:
            self._engine.note(actor, alert)
        self._driver.send(alert.about(actor))

    def boot(self) -> None:
        """An alert that another process raised in the meantime has waited in the store."""
        before, self._driver = self._driver, self._new_driver()
        for event in [Restored(before.stored()), *before.backlog]:
            self._driver.send(event)

    def freeze(self) -> None:
        self._driver.frozen = True

    def thaw(self, paused: Paused | None) -> None:
        self._driver.thaw(paused)

    def _new_driver(self) -> SimDriver:
        actor = self._engine.if_tracing("outbox")
        return SimDriver(self._engine, Outbox(["chat"]), self._act, actor, self._daemon.offset)

    def _act(self, decision: Record) -> None:
        if not isinstance(decision, Post):
            return
        if fault := self._faults.hit("alerts_refused"):
            self._driver.send(_REFUSALS[fault.status])
            return
        for alert in decision.alerts:
            self._engine.note("human", HumanSaw(alert.key))
            if alert.key in self.readers:
                self.readers[alert.key]()
        self._driver.send(Posted())
