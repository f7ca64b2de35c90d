"""A JetStream consumer of the usual kind: it acknowledges a job that succeeds, and hands back one that fails."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field

import nats
from nats.js.api import ConsumerConfig
from pytest_calibrate.rig.nats import PASSWORD, USER


@dataclass
class Job:
    """`ended` is when it first succeeded, or else when its last delivery failed."""

    began: float = 0.0
    ended: float = 0.0
    deliveries: int = 0
    running: int = 0
    duplicated: bool = False
    succeeded: bool = False


@dataclass
class Consumer:
    url: str
    work: Callable[[int], Awaitable[object]]
    ack_wait: float | None = None
    max_deliver: int | None = None
    heartbeat: float | None = None
    jobs: dict[int, Job] = field(default_factory=dict)

    async def run(self, count: int, gap_s: float = 0.0, quiet_s: float = 1.0) -> ConsumerConfig:
        """Until nothing has run for `quiet_s`. Returns the config that the server made of ours."""
        connection = await nats.connect(self.url, user=USER, password=PASSWORD)
        stream, tasks = connection.jetstream(), []

        async def deliver(message):
            tasks.append(asyncio.create_task(self._handle(message)))

        await stream.add_stream(name="jobs", subjects=["jobs"])
        config = ConsumerConfig(ack_wait=self.ack_wait, max_deliver=self.max_deliver)
        subscription = await stream.subscribe("jobs", durable="worker", cb=deliver, manual_ack=True, config=config)
        for number in range(count):
            await stream.publish("jobs", str(number).encode())
            await asyncio.sleep(gap_s)
        handled = -1
        while handled < len(tasks):
            handled = len(tasks)
            await asyncio.gather(*tasks)
            await asyncio.sleep(quiet_s)
        made = (await subscription.consumer_info()).config
        await connection.close()
        return made

    async def _handle(self, message):
        number = int(message.data)
        job = self.jobs.setdefault(number, Job(began=time.monotonic()))
        job.deliveries += 1
        job.duplicated |= job.running > 0
        job.running += 1
        beating = asyncio.create_task(self._beat(message))
        succeeded = False
        with suppress(Exception):
            await self.work(number)
            succeeded = True
        beating.cancel()
        job.running -= 1
        if not job.succeeded:
            job.ended, job.succeeded = time.monotonic(), succeeded
        await (message.ack() if succeeded else message.nak())

    async def _beat(self, message):
        while self.heartbeat:
            await asyncio.sleep(self.heartbeat)
            await message.in_progress()
