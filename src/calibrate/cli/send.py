"""`calibrate send`."""

import re
import sys
import uuid
from typing import Annotated

import typer

from calibrate.cli import live_options, options
from calibrate.cli.terminal import say
from calibrate.errors import InputError, did_you_mean
from calibrate.text import quoted


def send(
    agent: Annotated[str, typer.Argument(metavar="AGENT", help="A name in watch.panes.")],
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The task, or - to read it from standard input.")],
    id: Annotated[str | None, typer.Option("--id", metavar="ID", help="Sending one id twice gives one task.")] = None,
    config: options.ConfigPath = None,
    store: live_options.StorePath = None,
) -> None:
    """Send a task to an agent, and print its id. Exits 0 only once it is stored."""
    from calibrate.live.send import Sending
    from calibrate.live.store.tasks import MAX_TASK_BYTES, Task
    from calibrate.model.values import NAME, NAME_RULE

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
    if failure := Sending(settings, live_options.store_path(store), task, say).send():
        retry = f"To try again with no risk of a duplicate, add --id {task.id}"
        say(f"error: the task is not confirmed: {failure}. {retry}")
        raise typer.Exit(1)
    print(task.id)
