"""One suite for the simulated bus and for real NATS. Each adapter gives the same few blocking calls."""

import asyncio
from contextlib import AsyncExitStack, suppress

import pytest
from nats.errors import NoRespondersError
from pytest_calibrate.rig.nats import PASSWORD, USER

from calibrate.config import NatsSettings
from calibrate.live.nats import bus as real
from calibrate.sim.kernel.engine import Engine
from calibrate.sim.parts.fleet import bus as simulated
from calibrate.supervision.delivery import BusError

ACK_WAIT_S, WINDOW_S = 1.5, 2.0


class Simulated:
    def __init__(self):
        self.engine = Engine(0, tracing=False)
        self.bus = simulated.Bus(self.engine, PASSWORD, ACK_WAIT_S, WINDOW_S)
        self.publish, self.kill = self.bus.publish, self.bus.crash

    def log_in(self, password):
        try:
            self.bus.connect(password)
        except BusError as error:
            return "refused" if error.refused else "down"
        return "in"

    def subscribe(self, agent, heard):
        self.bus.subscribers[agent] = lambda task, reply: (heard.append(task), reply())

    def publish_core(self, agent, task):
        self.bus.publish_core(agent, task, lambda: None)

    def request(self, agent, task):
        replies = []
        self.bus.publish_core(agent, task, lambda: replies.append(task))
        return bool(replies)

    def fetch(self, agent):
        self.last = self.bus.fetch(agent)
        return self.last and (self.last.task, self.last.deliveries)

    def ack(self):
        self.bus.ack(self.last)

    def wait(self, seconds):
        self.engine.run(until=self.engine.now + seconds)

    def restart(self):
        self.bus.up = True


class Real:
    def __init__(self, server, monkeypatch, runner):
        self.server, self.monkeypatch, self.run, self.stack = server, monkeypatch, runner.run, AsyncExitStack()
        self.kill = server.kill
        assert self.log_in(PASSWORD) == "in"

    def log_in(self, password):
        self.monkeypatch.setenv("NATS_PASS", password)
        connection = real.connected(NatsSettings(url=self.server.url, user=USER), ACK_WAIT_S, WINDOW_S)
        try:
            self.bus, self.consumers = self.run(self.stack.enter_async_context(connection)), {}
        except BusError as error:
            return "refused" if error.refused else "down"
        return "in"

    def publish(self, agent, task, message_id):
        return self.run(self.bus.publish(agent, task, message_id))

    def publish_core(self, agent, task):
        self.run(self.bus.client.publish(f"calibrate.core.{agent}", task.encode()))
        self.run(self.bus.client.flush())

    def subscribe(self, agent, heard):
        async def hear(message):
            heard.append(message.data.decode())
            if message.reply:
                await message.respond(b"")

        self.run(self.bus.subscribe(agent, hear))

    def request(self, agent, task):
        try:
            self.run(self.bus.request(agent, task, task))
        except NoRespondersError:
            return False
        return True

    def fetch(self, agent):
        if agent not in self.consumers:
            self.consumers[agent] = self.run(self.bus.consumer(agent))
        with suppress(TimeoutError):
            (self.last,) = self.run(self.consumers[agent].fetch(1, 0.3))
            return self.last.data.decode(), self.last.metadata.num_delivered

    def ack(self):
        self.run(self.last.ack_sync())

    def wait(self, seconds):
        self.run(asyncio.sleep(seconds))

    def restart(self):
        self.server.start()
        assert self.log_in(PASSWORD) == "in"


@pytest.fixture(params=["simulated", "real"])
def bus(request, monkeypatch):
    if request.param == "simulated":
        yield Simulated()
        return
    with asyncio.Runner() as runner:
        yield (adapter := Real(request.getfixturevalue("live_rig").nats, monkeypatch, runner))
        runner.run(adapter.stack.aclose())


def test_a_wrong_password_is_a_refusal_and_a_dead_server_is_not(bus):
    assert (bus.log_in("wrong"), bus.log_in(PASSWORD)) == ("refused", "in")
    bus.kill()
    assert bus.log_in(PASSWORD) == "down"


def test_core_reaches_only_who_subscribes_at_the_time(bus):
    bus.publish_core("a", "early")
    bus.subscribe("a", heard := [])
    bus.publish_core("a", "late")
    bus.wait(0.3)
    assert heard == ["late"]


def test_a_request_is_confirmed_only_by_a_subscriber(bus):
    assert not bus.request("a", "early")
    bus.subscribe("a", heard := [])
    assert (bus.request("a", "late"), heard) == (True, ["late"])


def test_the_stream_keeps_each_agents_tasks_in_order(bus):
    for agent, task in ("a1", "b2", "a3"):
        assert bus.publish(agent, task, task)
    assert [bus.fetch(agent) for agent in "aaba"] == [("1", 1), ("3", 1), ("2", 1), None]


def test_an_id_is_a_duplicate_for_any_agent_until_the_window_from_its_first_use_ends(bus):
    assert bus.publish("a", "one", "id")
    bus.wait(0.4 * WINDOW_S)
    assert not bus.publish("b", "other", "id")
    bus.wait(0.9 * WINDOW_S)
    assert bus.publish("a", "one", "id")


def test_only_a_fetch_uses_a_delivery_and_a_redelivery_comes_before_newer_tasks(bus):
    bus.publish("a", "old", "1")
    assert (bus.fetch("a"), bus.fetch("a")) == (("old", 1), None)
    bus.wait(0.5)  # The server keeps a fetch open a little longer than the client does.
    bus.publish("a", "new", "2")
    bus.wait(2.2 * ACK_WAIT_S)
    assert (bus.fetch("a"), bus.fetch("a")) == (("old", 2), ("new", 1))


def test_a_late_ack_still_counts(bus):
    bus.publish("a", "task", "1")
    bus.fetch("a")
    bus.wait(1.2 * ACK_WAIT_S)
    bus.ack()
    assert bus.fetch("a") is None


def test_a_kill_loses_no_confirmed_task_and_no_settled_ack(bus):
    bus.publish("a", "done", "1")
    bus.fetch("a")
    bus.ack()
    bus.wait(1)
    bus.publish("a", "confirmed", "2")
    bus.kill()
    bus.restart()
    assert (bus.fetch("a"), bus.fetch("a")) == (("confirmed", 1), None)
