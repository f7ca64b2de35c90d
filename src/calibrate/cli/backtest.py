"""`calibrate backtest`."""

from calibrate.cli import options
from calibrate.cli.terminal import progress, warn
from calibrate.errors import InputError


def backtest(
    logs: options.LogPaths,
    config: options.ConfigPath = None,
    since: options.Since = None,
    column: options.Columns = None,
    timezone: options.Zone = None,
    date_order: options.DateOrder = None,
    form: options.Format = options.Form.table,
    seed: options.Seed = 0,
) -> None:
    """Show what a config would have done to recorded runs."""
    from calibrate.advice.backtest import backtest as replay_runs
    from calibrate.report.backtest import backtest_report
    from calibrate.report.files import with_files

    settings = options.config_from(config).credited
    start = options.since_from(since, timezone, date_order)
    read = options.logs_from(logs, column, timezone, date_order, since=start, nudges=settings.watch)
    with progress("Replaying"):
        runs = replay_runs(read, settings)
    if not runs:
        raise InputError(f"{', '.join(map(str, logs))}: holds no tool calls, and no sessions with a duration")
    if any(call.timestamp is None for call in read.tool_calls):
        warn("deadlines and the idle warning were not tested on tool calls that have no timestamp")
    if not read.tool_calls and settings.session.deadline is None and not settings.session.backend_deadlines:
        warn("a log of sessions can test only session.deadline, which is off")
    print(with_files(backtest_report(runs), read.files).render(form))
