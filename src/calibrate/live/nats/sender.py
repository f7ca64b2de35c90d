"""One attempt to send a task over NATS."""

from calibrate.live.nats.bus import connected
from calibrate.live.store.tasks import Task
from calibrate.model.settings import NatsSettings
from calibrate.supervision.delivery import BusError, Published, PublishFailed


async def publish(settings: NatsSettings, task: Task, message_id: str) -> Published | PublishFailed:
    try:
        async with connected(settings) as bus:
            if settings.delivery == "core":
                await bus.request(task.agent, task.text, message_id)
            else:
                await bus.publish(task.agent, task.text, message_id)
    except BusError as error:
        return PublishFailed(str(error), error.refused)
    return Published()
