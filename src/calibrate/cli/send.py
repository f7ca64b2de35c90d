"""`calibrate send`."""

import re
import sys
import uuid
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from calibrate.cli import live_options, options
from calibrate.cli.terminal import say, warn
from calibrate.errors import InputError, did_you_mean
from calibrate.text import quoted

if TYPE_CHECKING:
    from calibrate.config import Settings
    from calibrate.live.store.tasks import Task


def send(
    agent: Annotated[str, typer.Argument(metavar="AGENT", help="A name in watch.panes.")],
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The task, or - to read it from standard input.")],
    id: Annotated[str | None, typer.Option("--id", metavar="ID", help="Sending one id twice gives one task.")] = None,
    config: options.ConfigPath = None,
    store: live_options.StorePath = None,
) -> None:
    """Send a task to an agent, and print its id. Exits 0 only once it is stored."""
    from calibrate.config.values import NAME, NAME_RULE
    from calibrate.live.store.tasks import MAX_TASK_BYTES, Task

    settings = live_options.settings_from(config)
    data = sys.stdin.buffer.read(MAX_TASK_BYTES + 1) if text == "-" else text.encode(errors="surrogateescape")
    task = Task(agent, uuid.uuid4().hex[:12] if id is None else id, data.decode(errors="replace"))
    for name, what in ((agent, "an agent"), (task.id, "a task")):
        if not re.fullmatch(NAME, name):
            raise InputError(f"{quoted(name)} cannot name {what}: {NAME_RULE}")
    if settings.watch.panes and agent not in settings.watch.panes and settings.nats.url is None:
        raise InputError(f"watch.panes has no agent {agent}{did_you_mean(agent, settings.watch.panes)}")
    if not task.text.strip() or len(data) > MAX_TASK_BYTES:
        raise InputError(f"a task needs some text, and at most {MAX_TASK_BYTES // 1024} kB of it")
    if (
        failure := _over_nats(settings, task)
        if settings.nats.url
        else _into_store(live_options.store_path(store), task)
    ):
        say(
            f"error: the task is not confirmed: {failure}. To try again with no risk of a duplicate, add --id {task.id}"
        )
        raise typer.Exit(1)
    print(task.id)


def _over_nats(settings: "Settings", task: "Task") -> str | None:
    import asyncio

    from calibrate.live.nats.sender import send as publish
    from calibrate.supervision.delivery import SendFailed

    if isinstance(end := asyncio.run(publish(settings.nats, task)), SendFailed):
        return end.reason
    if settings.watch.panes and task.agent not in settings.watch.panes:
        warn(f"watch.panes has no agent {task.agent}, so the task waits for a daemon that has")
    return None


def _into_store(path: Path, task: "Task") -> str | None:
    from contextlib import closing

    from calibrate.live.run import runs
    from calibrate.live.store import tasks
    from calibrate.live.store.database import Store, StoreError

    try:
        with closing(Store(path)) as store:
            daemon = store.daemon()
            if task.id in tasks.Known(store, task.agent):
                warn(f"{task.agent} already has a task {task.id}, so this one is not added")
                return None
            tasks.keep(store, task)
    except StoreError as error:
        return str(error)
    if not (daemon and runs.is_alive(daemon["process"]) and task.agent in daemon["agents"] and not daemon["dry_run"]):
        warn(f"the task waits in {path}, as no `calibrate watch` serves {task.agent} from there yet")
    return None
