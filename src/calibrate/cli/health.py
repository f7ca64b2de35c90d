"""`calibrate health`."""

import time
from enum import StrEnum
from typing import Annotated

import typer

from calibrate.cli import options
from calibrate.errors import InputError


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
    from calibrate.advice.dashboard import dashboard
    from calibrate.logs.times import Times
    from calibrate.report.health import health_report

    settings = options.config_from(config).settings
    try:
        order = date_order.value if date_order else None
        times = Times(options.zone_from(timezone), order, lambda: [("--now", now)])
        moment = time.time() if now is None else times.parse(now)
    except ValueError as error:
        raise InputError(f"--now: {error}") from None
    board = dashboard(options.logs_from(logs, column, timezone, date_order), settings, moment)
    print(health_report(board).render(form))
    failed = fail_on is not None and board.level in ("stale", "unknown", "critical", fail_on)
    raise typer.Exit(1 if failed else 0)
