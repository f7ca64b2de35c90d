"""`calibrate stop`."""

from contextlib import suppress
from typing import Annotated

import typer

from calibrate.cli import live_options, options
from calibrate.cli.terminal import say
from calibrate.errors import InputError
from calibrate.text import printable, quoted


def stop(
    name: Annotated[
        str | None, typer.Argument(metavar="RUN", help="An id from `status`, or a task. Default: the only run.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="End it even if its output cannot be saved.")] = False,
    config: options.ConfigPath = None,
    store: live_options.StorePath = None,
) -> None:
    """Save a run's output, then end it. Prints where the output and the transcript are."""
    from calibrate.live.run import runs
    from calibrate.live.store.database import Store, StoreError
    from calibrate.supervision.events import Alert
    from calibrate.supervision.session import Dumped, Kill, SessionGuard, StopWanted

    settings, path = live_options.settings_from(config), live_options.store_path(store)
    if not path.exists():
        raise InputError(f"there is no store at {path}, so nothing runs with it")
    opened = Store(path)
    alive = [run for run in runs.running(opened) if runs.is_alive(run.process)]
    chosen = [run for run in alive if name is None or name in (run.id, run.task or None)]
    if len(chosen) != 1:
        problem = (
            "more than one run fits"
            if chosen
            else f"no run is called {quoted(name)}"
            if name
            else "there is no run to stop"
        )
        raise InputError(problem + (f"; name one of {', '.join(run.id for run in chosen or alive)}" if alive else ""))
    guard = SessionGuard(settings.session, settings.progress, 0)
    guard.handle(StopWanted(force), 0)
    result = runs.dump(opened, run := chosen[0])
    if isinstance(result, Dumped):
        print(printable(result.path), flush=True)
    decisions = guard.handle(result, 0)
    if not any(isinstance(decision, Kill) for decision in decisions):
        say(
            f"error: {next(each.reason for each in decisions if isinstance(each, Alert))}; --force ends it all the same"
        )
        raise typer.Exit(1)
    run.leave_word("stopped")
    runs.end_group(run)
    with suppress(StoreError):
        runs.close_abandoned(opened)
