"""`calibrate health`."""

import time
from enum import StrEnum
from typing import Annotated

import typer

from calibrate.cli import options


class Level(StrEnum):
    warning = "warning"
    critical = "critical"


def health(
    logs: options.LogPaths,
    now: Annotated[
        str | None, typer.Option(metavar="TIME", help="Judge as of this time. Default: the present.")
    ] = None,
    fail_on: Annotated[
        Level | None, typer.Option(case_sensitive=False, help="Exit 1 at this level or worse, or when it is not known.")
    ] = None,
    config: options.ConfigPath = None,
    column: options.Columns = None,
    timezone: options.Zone = None,
    date_order: options.DateOrder = None,
    form: options.Format = options.Form.table,
    seed: options.Seed = 0,
) -> None:
    """Show timeout rates by backend, run type and task, with guidance."""
    from calibrate.advice.dashboard import dashboard, edges_of_windows
    from calibrate.report.files import with_files
    from calibrate.report.health import health_report

    settings = options.config_from(config).settings
    moment = time.time() if now is None else options.moment_from("--now", now, timezone, date_order)
    read = options.logs_from(logs, column, timezone, date_order, tally_between=edges_of_windows(settings, moment))
    board = dashboard(read, settings, moment)
    print(with_files(health_report(board), read.files).render(form))
    failed = fail_on is not None and board.level in ("stale", "unknown", "critical", fail_on)
    raise typer.Exit(1 if failed else 0)
