"""`calibrate stop`."""

from typing import Annotated

import typer

from calibrate.cli import live_options, options
from calibrate.cli.terminal import say
from calibrate.errors import InputError
from calibrate.text import printable


def stop(
    name: Annotated[
        str | None, typer.Argument(metavar="RUN", help="An id from `status`, or a task. Default: the only run.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="End it even if its output cannot be saved.")] = False,
    config: options.ConfigPath = None,
    store: live_options.StorePath = None,
) -> None:
    """Save a run's output, then end it. Prints where the output and the transcript are."""
    from calibrate.live.run.stop import run_called, stop_run
    from calibrate.live.store.database import Store

    settings = live_options.settings_from(config)
    path = live_options.store_path(store)
    if not path.exists():
        raise InputError(f"there is no store at {path}, so nothing runs with it")
    opened = Store(path)
    run = run_called(name, opened)
    if refusal := stop_run(run, force, settings, opened, saved=lambda folder: print(printable(folder), flush=True)):
        say(f"error: {refusal}; --force ends it all the same")
        raise typer.Exit(1)
