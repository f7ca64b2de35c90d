"""`calibrate status`."""

import os
from contextlib import closing

import typer

from calibrate.cli import live_options, options


def status(
    config: options.ConfigPath = None, store: live_options.StorePath = None, form: options.Format = options.Form.table
) -> None:
    """Show what runs. Exits 1 if the fleet is stalled, a path is down or the daemon is dead."""
    from calibrate.live.status import status_of
    from calibrate.live.store.database import Store
    from calibrate.report.live import status_report

    settings = live_options.settings_from(config)
    path = live_options.store_path(store)
    if path.exists():
        is_writable = os.access(path, os.W_OK) and os.access(path.resolve().parent, os.W_OK)
        with closing(Store(path) if is_writable else Store.to_read(path)) as opened:
            found = status_of(opened, settings)
    else:
        problem = f"there is no store at {path}, so nothing has run with it"
        found = {"healthy": False, "problems": [problem], "daemon": "never started", "agents": [], "runs": []}
    print(status_report(found).render(form))
    raise typer.Exit(0 if found["healthy"] else 1)
