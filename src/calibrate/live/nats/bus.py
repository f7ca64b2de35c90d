"""One connection to NATS. It never reconnects by itself: nats-py would hide a refusal for two minutes."""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.errors import Error
from nats.js import JetStreamContext, api
from nats.js.errors import NoStreamResponseError, NotFoundError, ServiceUnavailableError

from calibrate.model.settings import NatsSettings
from calibrate.supervision.credentials import MissingPassword, password_variable
from calibrate.supervision.delivery import ACK_WAIT_S, ATTEMPT_S, DUPLICATE_WINDOW_S, BusError

STREAM = "CALIBRATE"
MOST_TASKS = 100_000
ID_HEADER = "Nats-Msg-Id"


def credentials(settings: NatsSettings) -> tuple[dict[str, Any], str]:
    """The options of a connection, and what to say about them. With no user, a server may need no password."""
    if "@" in (settings.url or ""):
        return {}, "the credentials are those in the URL"
    try:
        name = password_variable(settings.password_env, os.environ)
    except MissingPassword as error:
        if settings.user:
            raise BusError(str(error), refused=True) from None
        return {}, str(error)
    told = f"the password is that in {name} (tried {', '.join(settings.password_env)})"
    if settings.user:
        return {"user": settings.user, "password": os.environ[name]}, told
    return {"token": os.environ[name]}, f"{told}, sent as a token since nats.user is not set"


class Bus:
    def __init__(self, client: Client, ack_wait: float, duplicate_window: float) -> None:
        self.client, self._stream = client, client.jetstream(timeout=ATTEMPT_S)
        self._ack_wait, self._duplicate_window = ack_wait, duplicate_window

    async def publish(self, agent: str, text: str, message_id: str) -> bool:
        """Store the task in the stream. False if the stream has seen its id."""
        arguments: dict[str, Any] = {"payload": text.encode(), "headers": {ID_HEADER: message_id}, "stream": STREAM}
        try:
            answer = await self._stream.publish(f"calibrate.tasks.{agent}", **arguments)
        except NoStreamResponseError:
            await self._ensure_stream()
            answer = await self._stream.publish(f"calibrate.tasks.{agent}", **arguments)
        return not answer.duplicate

    async def request(self, agent: str, text: str, message_id: str) -> None:
        """Core delivery. A plain publish confirms nothing, so this waits until a daemon says that it has the task."""
        await self.client.request(f"calibrate.core.{agent}", text.encode(), ATTEMPT_S, headers={ID_HEADER: message_id})

    async def subscribe(self, agent: str, heard: Callable[[Msg], Awaitable[None]]) -> None:
        await self.client.subscribe(f"calibrate.core.{agent}", cb=heard)

    async def consumer(self, agent: str) -> JetStreamContext.PullSubscription:
        """Adding it each time brings an existing one up to date, which a plain subscription would not."""
        await self._ensure_stream()
        config = api.ConsumerConfig(
            durable_name=agent, filter_subject=f"calibrate.tasks.{agent}", ack_wait=self._ack_wait, max_deliver=-1
        )
        await self._stream.add_consumer(STREAM, config)
        return await self._stream.pull_subscribe_bind(agent, STREAM)

    async def backlog(self) -> dict[str, int]:
        """The number of tasks in the stream for each agent that has any."""
        try:
            info = await self._stream.stream_info(STREAM, subjects_filter="calibrate.tasks.*")
        except (NotFoundError, ServiceUnavailableError):  # There is no stream, or no JetStream.
            return {}
        return {subject.rpartition(".")[2]: count for subject, count in (info.state.subjects or {}).items()}

    async def has_reader(self, agent: str) -> bool:
        with suppress(NotFoundError, ValueError):
            info = await self._stream.consumer_info(STREAM, agent)
            return bool(info.num_waiting)
        return False

    async def forget(self, agent: str) -> None:
        await self._stream.delete_consumer(STREAM, agent)

    async def _ensure_stream(self) -> None:
        try:
            await self._stream.stream_info(STREAM)
        except NotFoundError:
            # A full stream refuses new tasks, and never drops confirmed ones.
            await self._stream.add_stream(
                name=STREAM,
                subjects=["calibrate.tasks.*"],
                storage=api.StorageType.FILE,
                retention=api.RetentionPolicy.WORK_QUEUE,
                discard=api.DiscardPolicy.NEW,
                max_msgs=MOST_TASKS,
                duplicate_window=self._duplicate_window,
            )


@asynccontextmanager
async def connected(
    settings: NatsSettings, ack_wait: float = ACK_WAIT_S, duplicate_window: float = DUPLICATE_WINDOW_S
) -> AsyncIterator[Bus]:
    """Every failure of NATS inside it becomes a `BusError`."""
    options, told = credentials(settings)
    client, heard = Client(), []

    async def hear(error: Exception) -> None:
        heard.append(error)

    try:
        async with asyncio.timeout(ATTEMPT_S):
            servers = [url.strip() for url in (settings.url or "").split(",")]
            await client.connect(
                servers,
                error_cb=hear,
                allow_reconnect=False,
                max_reconnect_attempts=1,
                reconnect_time_wait=0,
                ping_interval=5,
                **options,
            )
        yield Bus(client, ack_wait, duplicate_window)
    except (Error, OSError, ValueError) as error:
        causes = dict.fromkeys(
            str(each) or type(each).__name__ for each in (error, *heard[-1:], client.last_error) if each
        )
        reason = "; ".join(causes)
        if refusal := re.search("(authorization|permissions) violation", reason, re.IGNORECASE):
            raise BusError(f"NATS refused us ({refusal[0]}); {told}", refused=True) from None
        if isinstance(error, ServiceUnavailableError):
            advice = 'start nats-server with -js, or set nats.delivery = "core"'
            raise BusError(f"JetStream does not answer; if it is switched off, {advice}") from None
        if "url" in reason.lower():
            advice = "write nats://HOST:PORT, and put the password in a variable"
            raise BusError(f"nats.url is not valid: {advice}", refused=True) from None
        for secret in (*re.findall(r"([^/@,]+)@", settings.url or ""), options.get("password"), options.get("token")):
            reason = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "...", reason) if secret else reason
        raise BusError(f"NATS failed ({reason})") from None
    finally:
        with suppress(Exception):
            await asyncio.wait_for(client.close(), 1)
