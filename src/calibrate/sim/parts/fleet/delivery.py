"""One agent's tasks on their way over the bus: the sending script, the network, and the supervisor's receiver."""

from collections.abc import Callable
from functools import partial
from math import inf

from calibrate.history.metrics.fleet import FleetMeter
from calibrate.sim.kernel.context import Context
from calibrate.sim.kernel.driver import SimDriver
from calibrate.sim.parts.fleet.agent import Agent
from calibrate.sim.parts.fleet.bus import Bus, Reply
from calibrate.sim.schema import World
from calibrate.supervision.credentials import MissingPassword, password_variable
from calibrate.supervision.delivery import (
    ATTEMPT_S,
    BusError,
    Confirmed,
    Keep,
    Publish,
    Published,
    PublishFailed,
    Sender,
    receive,
)
from calibrate.supervision.events import TICK, Alert, Paused, Record

PASSWORD = "simulated"
_PUBLISHED = Published()
# A live store remembers every task id. The model keeps enough of them to outlast any redelivery.
_REMEMBERED = 200


class Delivery:
    """`keep` stores a task that has arrived. `in_transit` are those sent by core NATS that have not yet."""

    def __init__(
        self, context: Context, world: World, bus: Bus, meter: FleetMeter, agent: Agent, keep: Callable[[str], None]
    ) -> None:
        self.in_transit: dict[str, None] = {}
        self._context, self._engine, self._faults = context, context.engine, context.faults
        self._bus, self._meter, self._agent, self._name, self._keep = bus, meter, agent, agent.name, keep
        self._nats = context.settings.nats
        self._awaits_replies = context.settings.supervisor == "calibrate"  # Others' senders publish, and forget.
        self._latency = world.latency.sampler(context.engine.stream(f"{agent.name}/latency"))
        self._environment = {self._nats.password_env[0]: PASSWORD}
        self._known: dict[str, None] = {}
        self._unread: list[tuple[str, Reply]] = []  # In the socket of a supervisor that is paused.
        self._redelivery_at = inf
        bus.subscribers[agent.name] = self._heard
        context.daemon.add(self)

    def send(self, task: str) -> None:
        def act(decision: Record) -> None:
            if type(decision) is Publish:
                if answer := self._publish(task, decision.message_id, sender):
                    sender.send(answer)
            elif type(decision) is Confirmed:
                self._agent.taken_for_sent(task)
            elif type(decision) is Alert:
                self._failed(task, decision)
                return
            if self._engine.tracing:  # Here and not in the driver, since an alert that is ignored was never raised.
                self._engine.note(self._name, decision)

        sender = SimDriver(self._engine, Sender(self._nats, self._name, task, self._engine.now), act, None)
        sender.send(TICK)

    def pull(self, _: object = None) -> None:
        """Take what JetStream has for the agent, as the supervisor's waiting fetch does."""
        if not self._context.daemon.running or not self._bus.up:
            return
        while message := self._bus.fetch(self._name):
            if not self._strikes("nats_loss"):
                self._receive(message.task, partial(self._bus.ack, message))
        due = self._bus.next_due(self._name)
        if due == inf:
            return
        already_planned = self._engine.now < self._redelivery_at <= due
        if not already_planned:
            self._redelivery_at = due
            self._engine.later(due - self._engine.now + self._latency(), self.pull)

    def freeze(self) -> None:
        pass

    def boot(self) -> None:
        for task, _ in self._unread:
            self.in_transit.pop(task, None)
        self._unread = []
        self.pull()

    def thaw(self, paused: Paused | None) -> None:
        unread, self._unread = self._unread, []
        for task, reply in unread:
            self._heard(task, reply)
        self.pull()

    def _strikes(self, kind: str) -> bool:
        return bool(self._faults.active and self._faults.hit(kind, self._name))

    def _failed(self, task: str, alert: Alert) -> None:
        if self._strikes("sender_ignores_errors"):
            self._meter.silent_send_failures += 1
            self._agent.taken_for_sent(task)
        else:
            self._engine.trace(self._name, alert)
            self._context.alerts.send(self._name, alert)

    def _publish(self, task: str, message_id: str, sender: SimDriver) -> Record | None:
        """What the sender hears back at once, if anything."""
        environment, delay = self._environment, self._latency()
        if self._faults.active:
            if renamed := self._faults.hit("env_var", self._name):
                environment = dict.fromkeys(renamed.sets, PASSWORD)
            if self._strikes("credentials_rotated"):
                environment = dict.fromkeys(environment, "outdated")
            if slow := self._faults.hit("nats_delay", self._name):
                delay += slow.delay
        try:
            self._bus.connect(environment[password_variable(self._nats.password_env, environment)])
        except MissingPassword as error:
            return PublishFailed(str(error), refused=True)
        except BusError as error:
            return PublishFailed(str(error), error.refused)
        if self._nats.delivery == "core":
            return self._publish_core(task, delay, sender)
        if self._strikes("nats_loss"):
            return None
        self._bus.publish(self._name, task, message_id)
        self._engine.later(delay, self.pull)
        return None if self._strikes("lost_acks") else _PUBLISHED

    def _publish_core(self, task: str, delay: float, sender: SimDriver) -> Record | None:
        """Our sender makes a request, which only the supervisor's reply confirms."""
        gives_up_at = self._engine.now + ATTEMPT_S

        def reply() -> None:
            if self._awaits_replies and self._engine.now < gives_up_at:
                sender.send(_PUBLISHED)

        def arrive(_: object) -> None:
            if not self._bus.publish_core(self._name, task, reply):
                self.in_transit.pop(task, None)

        if self._awaits_replies and self._context.daemon.is_dead:
            return PublishFailed("no responders")
        if not self._strikes("nats_loss"):
            self.in_transit[task] = None
            self._engine.later(delay, arrive)
        return None if self._awaits_replies else _PUBLISHED

    def _heard(self, task: str, reply: Reply) -> None:
        daemon = self._context.daemon
        if not daemon.running and not daemon.is_dead:
            self._unread.append((task, reply))
            return
        self.in_transit.pop(task, None)
        if daemon.running:
            self._receive(task, reply)

    def _receive(self, task: str, acknowledge: Reply) -> None:
        for _ in range(2 if self._strikes("nats_duplicates") else 1):
            for decision in receive(task, self._known):
                self._engine.trace(self._name, decision)
                if isinstance(decision, Keep):
                    self._meter.wakeups += task not in self._known
                    self._known[task] = None
                    self._keep(task)
                elif not self._strikes("lost_acks"):
                    acknowledge()
        if len(self._known) > _REMEMBERED and not self._bus.unacked(self._name):
            del self._known[next(iter(self._known))]
