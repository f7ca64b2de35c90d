"""One agent's tasks on their way over the bus: the sending script, the network, and the supervisor's receiver."""

from collections.abc import Callable
from math import inf

from calibrate.history.metrics.fleet import FleetMeter
from calibrate.sim.kernel.context import Context
from calibrate.sim.kernel.driver import Host
from calibrate.sim.parts.fleet.bus import Bus, Message
from calibrate.sim.scenario.distributions import Sampler
from calibrate.supervision.credentials import MissingPassword, password_variable
from calibrate.supervision.delivery import BusError, Confirmed, Keep, Publish, Published, PublishFailed, Sender, receive
from calibrate.supervision.events import TICK, Alert, Record

PASSWORD = "simulated"
_PUBLISHED = Published()
# A live store remembers every task id. The model keeps enough of them to outlast any redelivery.
_REMEMBERED = 200


class Delivery:
    def __init__(
        self, context: Context, bus: Bus, meter: FleetMeter, agent: str, latency: Sampler, keep: Callable[[str], None]
    ) -> None:
        self.taken_for_sent: Callable[[str], None] = lambda _: None
        self.in_transit: set[str] = set()
        self._context, self._engine, self._faults, self._nats = (
            context,
            context.engine,
            context.faults,
            context.settings.nats,
        )
        self._bus, self._meter, self._agent, self._latency, self._keep = bus, meter, agent, latency, keep
        self._environment = {self._nats.password_env[0]: PASSWORD}
        self._known: dict[str, None] = {}
        self._redelivery_at = inf
        bus.subscribers[agent] = self._heard

    def send(self, task: str) -> None:
        def act(decision: Record) -> None:
            if isinstance(decision, Publish):
                if outcome := self._publish(task, decision.message_id):
                    host.tell(outcome)
            elif isinstance(decision, Confirmed):
                self.taken_for_sent(task)
            elif self._faults.hit("sender_ignores_errors", self._agent):
                self._meter.silent_send_failures += 1
                self.taken_for_sent(task)
            else:
                self._context.alerts.send(self._agent, Alert("send_failed", "a task could not be sent"))

        host = Host(self._engine, self._agent, Sender(self._nats, self._agent, task, self._engine.now), act, idle=True)
        host.tell(TICK)

    def pull(self, _: object = None) -> None:
        """Take what JetStream has for the agent, as the supervisor's waiting fetch does."""
        if not self._context.daemon.running or not self._bus.up:
            return
        while message := self._bus.fetch(self._agent):
            if not self._strikes("nats_loss"):
                self._receive(message.task, message)
        due = self._bus.next_due(self._agent)
        if due != inf and not self._engine.now < self._redelivery_at <= due:
            self._redelivery_at = due
            self._engine.later(due - self._engine.now + self._latency(), self.pull)

    def _strikes(self, kind: str) -> bool:
        return bool(self._faults.active and self._faults.hit(kind, self._agent))

    def _publish(self, task: str, message_id: str) -> Record | None:
        """What the sender hears back, if anything."""
        environment, delay = self._environment, self._latency()
        if self._faults.active:
            if renamed := self._faults.hit("env_var", self._agent):
                environment = dict.fromkeys(renamed.sets, PASSWORD)
            if self._strikes("credentials_rotated"):
                environment = dict.fromkeys(environment, "outdated")
            if slow := self._faults.hit("nats_delay", self._agent):
                delay += slow.delay
        try:
            self._bus.connect(environment[password_variable(self._nats.password_env, environment)])
        except MissingPassword as error:
            return PublishFailed(str(error), refused=True)
        except BusError as error:
            return PublishFailed(str(error), error.refused)
        if self._nats.delivery == "core":
            if not self._strikes("nats_loss"):
                self.in_transit.add(task)
                self._engine.later(delay, lambda _: self._bus.publish_core(self._agent, task))
            return _PUBLISHED
        if self._strikes("nats_loss"):
            return None
        self._bus.publish(self._agent, task, message_id)
        self._engine.later(delay, self.pull)
        return None if self._strikes("lost_acks") else _PUBLISHED

    def _heard(self, task: str) -> None:
        self.in_transit.discard(task)
        if self._context.daemon.running and self._bus.up:
            self._receive(task, None)

    def _receive(self, task: str, message: Message | None) -> None:
        for _ in range(2 if self._strikes("nats_duplicates") else 1):
            for decision in receive(task, self._known):
                self._engine.trace(self._agent, decision)
                if isinstance(decision, Keep):
                    self._meter.wakeups += task not in self._known
                    self._known[task] = None
                    self._keep(task)
                elif message and not self._strikes("lost_acks"):
                    self._bus.ack(message)
        if len(self._known) > _REMEMBERED and not self._bus.unacked(self._agent):
            del self._known[next(iter(self._known))]
