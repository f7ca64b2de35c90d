"""Tasks in JetStream that no daemon is asking for."""

import asyncio
from collections.abc import Container

from calibrate.live.nats.bus import connected
from calibrate.model.settings import NatsSettings
from calibrate.supervision.delivery import BusError
from calibrate.text import counted


def unread_tasks(settings: NatsSettings, served: Container[str]) -> list[str]:
    """A problem for each agent with such tasks, other than those `served`, whose daemon reports for itself."""

    async def look() -> list[str]:
        async with connected(settings) as bus:
            return [
                f"{agent} has {counted(count, 'task')} in NATS, and no daemon takes them"
                for agent, count in (await bus.backlog()).items()
                if agent not in served and not agent.startswith("doctor-") and not await bus.has_reader(agent)
            ]

    try:
        return asyncio.run(look())
    except BusError as error:
        return [f"tasks may be waiting unseen: {error}"]
