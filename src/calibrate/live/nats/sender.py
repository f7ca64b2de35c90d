"""Sending one task over NATS, as `Sender` directs."""

import asyncio

from calibrate.config import NatsSettings
from calibrate.live.clock import LiveClock
from calibrate.live.nats.bus import connected
from calibrate.live.store.tasks import Task
from calibrate.supervision.delivery import BusError, Confirmed, Publish, Published, PublishFailed, Sender, SendFailed
from calibrate.supervision.events import TICK, Record


async def send(settings: NatsSettings, task: Task) -> Confirmed | SendFailed:
    clock = LiveClock()
    sender = Sender(settings, task.agent, task.id, clock())
    news: Record = TICK
    while True:
        decisions, news = sender.handle(news, clock()), TICK
        match decisions:
            case [Confirmed() | SendFailed() as end]:
                return end
            case [Publish(message_id=message_id)]:
                news = await _attempt(settings, task, message_id)
            case _:
                await asyncio.sleep(sender.wake_at - clock())


async def _attempt(settings: NatsSettings, task: Task, message_id: str) -> Record:
    try:
        async with connected(settings) as bus:
            await (bus.request if settings.delivery == "core" else bus.publish)(task.agent, task.text, message_id)
    except BusError as error:
        return PublishFailed(str(error), error.refused)
    return Published()
