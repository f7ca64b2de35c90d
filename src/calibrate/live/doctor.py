"""A round trip over each path, alone. A path that is not configured is skipped, and never called ok."""

import asyncio
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from nats.aio.msg import Msg

from calibrate.errors import InputError
from calibrate.live.alerts.channels import channels_of
from calibrate.live.nats.bus import connected, credentials
from calibrate.live.store.database import Store, drop, put
from calibrate.live.tmux.client import TmuxError
from calibrate.live.tmux.panes import Panes, View
from calibrate.live.transcripts.about import about
from calibrate.live.transcripts.follower import Follower
from calibrate.live.transcripts.program import shows_prompt
from calibrate.model.settings import NatsSettings, Settings
from calibrate.supervision.delivery import ATTEMPT_S, BusError
from calibrate.supervision.events import Alert
from calibrate.supervision.outbox import Post, PostFailed


@dataclass(frozen=True)
class Check:
    path: str
    status: str  # ok, failed or skipped
    detail: str


Results = Iterator[tuple[str, str]]


def examine(settings: Settings, store: Path) -> list[Check]:
    paths: dict[str, Callable[[], Results]] = {
        "credentials": lambda: _credentials(settings.nats),
        "nats": lambda: _nats(settings.nats),
        "tmux": lambda: _tmux(settings),
        "store": lambda: _store(store),
        "notifier": lambda: _notifier(settings),
    }
    checks = []
    for path, results in paths.items():
        try:
            for status, detail in results():
                checks.append(Check(path, status, detail))
        except (BusError, TmuxError, InputError) as error:
            checks.append(Check(path, "failed", str(error)))
    return checks


def _credentials(settings: NatsSettings) -> Results:
    async def log_in() -> None:
        async with connected(settings):
            pass

    if settings.url is None:
        yield "skipped", "nats.url is not set"
    else:
        asyncio.run(log_in())
        yield "ok", f"the server lets us in; {credentials(settings)[1]}"


def _nats(settings: NatsSettings) -> Results:
    name = f"doctor-{uuid.uuid4().hex[:8]}"

    async def answer(message: Msg) -> None:
        await message.respond(b"")

    async def round_trip() -> None:
        async with connected(settings) as bus:
            if settings.delivery == "core":
                await bus.subscribe(name, answer)
                await bus.request(name, "ping", name)
                return
            consumer = await bus.consumer(name)
            await bus.publish(name, "ping", name)
            (message,) = await consumer.fetch(1, ATTEMPT_S)
            await message.ack_sync()
            await bus.forget(name)

    if settings.url is None:
        yield "skipped", "nats.url is not set, so tasks stay in the store"
    else:
        asyncio.run(round_trip())
        yield "ok", f"a test task went there and back by {settings.delivery}"


def _tmux(settings: Settings) -> Results:
    if not settings.watch.panes:
        yield "skipped", "watch.panes names no pane"
        return
    panes = Panes(settings.watch)
    if panes.tmux.echoes():
        yield "ok", "text went to the server and back"
    else:
        yield "failed", "text came back changed"
    for name, view in panes.look().items():
        if view.screen.why:
            yield "failed", f"{name}: {view.screen.why}"
        else:
            yield "ok", f"{name}: its screen reads as {view.screen.state}; {_witnesses(view, settings)}"


def _witnesses(view: View, settings: Settings) -> str:
    follower = Follower()
    follower.attach(view.agent)
    transcript = follower.read(partial(shows_prompt, view.screen, "", settings.watch))
    agent = about(view, follower, bool(transcript and transcript.found))
    program = " ".join(filter(None, (agent["program"], agent["version"])))
    if agent["no_transcript"]:
        return f"it runs {program}, and no transcript is followed: {agent['no_transcript']}"
    return f"it runs {program}, and its transcript is followed"


def _store(path: Path) -> Results:
    key = f"doctor:{uuid.uuid4().hex}"
    with closing(Store(path)) as store:
        store.write(put(key, True))
        found = store.states(key)
        store.write(drop(key))
    if found:
        yield "ok", f"{path} was written and read"
    else:
        yield "failed", f"{path} did not keep what was written"
    if path.stat().st_mode & 0o077:
        yield "failed", f"others can read {path}; run chmod 600 on it"


def _notifier(settings: Settings) -> Results:
    alert = Alert("doctor", "a test message from calibrate doctor", "notice")
    if not (channels := channels_of(settings.alerts)):
        yield "skipped", "no webhook or Telegram chat is set, so alerts go to stderr alone"
    for name, channel in channels.items():
        answer = channel(Post(name, alert.reason, (alert,)))
        if isinstance(answer, PostFailed):
            yield "failed", f"{name}: {answer.reason}"
        else:
            yield "ok", f"{name} took a test message"
