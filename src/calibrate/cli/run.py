"""`calibrate run`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from calibrate.cli import live_options, options
from calibrate.cli.terminal import say


def run(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="The agent, and its arguments.")],
    backend: Annotated[
        str, typer.Option(metavar="NAME", help="Recorded with the outcome. Default: the program's name.")
    ] = "",
    run_type: Annotated[str, typer.Option(metavar="NAME", help="Recorded with the outcome.")] = "",
    task: Annotated[str, typer.Option(metavar="NAME", help="The kind of task, recorded with the outcome.")] = "",
    transcript: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Read tool calls from this JSONL file, not from stdout.")
    ] = None,
    route: Annotated[
        bool, typer.Option("--route", help="COMMAND uses $CALIBRATE_BACKEND, which may be a healthier one.")
    ] = False,
    config: options.ConfigPath = None,
    store: live_options.StorePath = None,
) -> None:
    """Supervise one agent process and record its outcome. Exits as it does."""
    from calibrate.live.run.supervisor import Request, Supervisor
    from calibrate.live.store.database import Store

    settings = live_options.settings_from(config)
    supervisor = Supervisor(settings, Store(live_options.store_path(store), wait_s=0.5), _log)
    request = Request(command, backend or Path(command[0]).name, run_type, task, transcript, route)
    raise typer.Exit(supervisor.run(request))


def _log(message: str) -> None:
    with suppress(OSError):  # A closed terminal must not keep us from recording the outcome.
        say(f"calibrate: {message}")
