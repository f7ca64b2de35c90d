"""The daemon's thread that moves tasks from NATS into the store. A task is acknowledged only once it is on disk."""

import asyncio
import hashlib
import re
import threading
import uuid
from contextlib import closing
from functools import partial
from pathlib import Path

from nats.aio.msg import Msg
from nats.js import JetStreamContext

from calibrate.live.nats.bus import ID_HEADER, Bus, connected
from calibrate.live.store import tasks
from calibrate.live.store.database import Store, StoreError
from calibrate.model.settings import Settings
from calibrate.model.values import NAME
from calibrate.supervision.delivery import ATTEMPT_S, BusError, Keep, receive

RECONNECT_S = 1.0
FETCH_S = 20.0
CONNECTING = "not connected to NATS yet"


class Receiver(threading.Thread):
    """`problem` is None only while round trips to the server succeed."""

    def __init__(self, settings: Settings, store: Path) -> None:
        super().__init__(daemon=True)
        self.problem: str | None = CONNECTING
        self.store_problem: str | None = None
        self._settings, self._path = settings, store

    def run(self) -> None:
        try:
            with closing(Store(self._path, wait_s=1)) as self._store:
                asyncio.run(self._receive_for_ever())
        except Exception as error:
            self.problem = f"the receiver has crashed, so restart the daemon: {type(error).__name__}"
            raise

    async def _receive_for_ever(self) -> None:
        while True:
            try:
                async with connected(self._settings.nats) as bus:
                    await self._receive(bus)
            except BusError as error:
                self.problem = str(error)
            await asyncio.sleep(RECONNECT_S)

    async def _receive(self, bus: Bus) -> None:
        pulls = []
        try:
            for agent in self._settings.watch.panes:
                if self._settings.nats.delivery == "core":
                    await bus.subscribe(agent, partial(self._take, agent))
                else:
                    pulls.append(asyncio.create_task(self._pull(agent, await bus.consumer(agent))))
            while True:
                await bus.client.flush(int(ATTEMPT_S))  # A frozen server still looks connected.
                self.problem = None
                await asyncio.sleep(RECONNECT_S)
                for pull in (pull for pull in pulls if pull.done()):
                    pull.result()
        finally:
            for pull in pulls:
                pull.cancel()
            await asyncio.gather(*pulls, return_exceptions=True)

    async def _pull(self, agent: str, consumer: JetStreamContext.PullSubscription) -> None:
        while True:
            try:
                (message,) = await consumer.fetch(1, timeout=FETCH_S)
            except TimeoutError:
                await consumer.consumer_info()  # A deleted consumer times out just as an empty one does.
            else:
                await self._take(agent, message)

    async def _take(self, agent: str, message: Msg) -> None:
        core = self._settings.nats.delivery == "core"
        id = _task_id(agent, message, core)
        try:
            for decision in receive(id, tasks.Known(self._store, agent)):
                if isinstance(decision, Keep):
                    tasks.keep(self._store, tasks.Task(agent, id, message.data.decode(errors="replace")))
                elif not core:
                    await message.ack()
                elif message.reply:
                    await message.respond(b"")
        except StoreError as error:
            self.store_problem = str(error)  # With no acknowledgement, the task comes again.
        else:
            self.store_problem = None


def _task_id(agent: str, message: Msg, core: bool) -> str:
    """Somebody else's sender may give no id, or one that cannot name a file. A redelivery must get the same again."""
    given = (message.headers or {}).get(ID_HEADER, "").removeprefix(f"{agent}/")
    if not given and core:
        given = uuid.uuid4().hex[:12]
    elif not given:
        given = f"{message.metadata.sequence.stream} {message.metadata.timestamp}"
    return given if re.fullmatch(NAME, given) else hashlib.sha256(given.encode()).hexdigest()[:12]
