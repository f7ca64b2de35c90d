"""`calibrate watch`."""

import signal
import threading
import time
from contextlib import suppress
from typing import Annotated

import typer

from calibrate.cli import live_options, options
from calibrate.cli.terminal import say
from calibrate.errors import InputError


def watch(
    config: options.ConfigPath = None,
    store: live_options.StorePath = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only record: send no keys and no alerts, and take no tasks.")
    ] = False,
) -> None:
    """Keep the agents in the configured tmux panes moving. Runs until it is stopped."""
    import shutil

    from calibrate.live.store.database import Store
    from calibrate.live.watch.daemon import Daemon
    from calibrate.live.watch.locks import sole_daemon

    settings = live_options.settings_from(config)
    if not settings.watch.panes:
        raise InputError(
            'no pane is named: add a [watch] section to the config, with panes = { cto = "SESSION:WINDOW.PANE" }'
        )
    if not shutil.which("tmux"):
        raise InputError("tmux is not installed")
    opened = Store(live_options.store_path(store), wait_s=0.2)
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    with sole_daemon(opened.path, dry_run):
        daemon = Daemon(settings, opened, _log, dry_run)
        _log(f"{'recording' if dry_run else 'watching'} {', '.join(settings.watch.panes)}; the store is {opened.path}")
        daemon.run(stop)


def _log(message: str) -> None:
    with suppress(OSError):  # A full disk or a closed pipe must not end the daemon.
        say(f"{time.strftime('%H:%M:%S')} {message}")
