"""`calibrate suggest`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from calibrate.cli import options
from calibrate.cli.terminal import progress, say, warn
from calibrate.errors import InputError

if TYPE_CHECKING:
    from calibrate.config.loader import Config


def suggest(
    logs: options.LogPaths,
    config: options.ConfigPath = None,
    write: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Put the values into this TOML or env file.")
    ] = None,
    html: options.Html = None,
    column: options.Columns = None,
    timezone: options.Zone = None,
    date_order: options.DateOrder = None,
    form: options.Format = options.Form.table,
    seed: options.Seed = 0,
) -> None:
    """Recommend settings from logs, and prove them by replay."""
    from calibrate.advice.suggest import suggest as advise
    from calibrate.config.files import replace_text
    from calibrate.config.sources.env_files import is_env_file
    from calibrate.config.writer import read_target
    from calibrate.report.suggestion import suggestion_report

    for output in (write, html):
        if output and output.resolve() in [path.resolve() for path in logs]:
            raise InputError(f"{output}: is one of the logs, and would be overwritten")
    base = options.config_from(config)
    target = read_target(write, base) if write else base
    # What the target holds is current, unless --config names another TOML file. Variables lie over any.
    writes_variables = write is not None and is_env_file(write)
    current = target if writes_variables or not config else base
    read = options.logs_from(logs, column, timezone, date_order)
    with progress("Fitting and replaying"):
        suggestion = advise(read, current.credited, seed)
        report = suggestion_report(suggestion, list(read.notes))
    print(report.render(form), flush=True)
    if html:
        from calibrate.report.advice_figures import suggestion_pictures
        from calibrate.report.html import page

        replace_text(html, page(report, suggestion_pictures(suggestion)))
        say(f"Wrote {html}")
    if write:
        _write(write, suggestion.values_to_write, base)


def _write(path: Path, values: dict[str, Any], base: "Config") -> None:
    from calibrate.config.keys import shown
    from calibrate.config.sources.env_files import is_env_file
    from calibrate.config.writer import write_values

    if not values:
        say(f"{path} is unchanged: the logs support no new value")
        return
    written = write_values(path, values, base)
    say(f"Wrote to {path}: " + ", ".join(f"{key} = {shown(key, values[key])}" for key in written))
    if left_out := [key for key in values if key not in written]:
        warn(f"an env file has no place for {', '.join(left_out)}; write to a TOML file for that")
    mapped = {binding.key for name, binding in base.bindings.items() if not name.startswith("CALIBRATE_")}
    if is_env_file(path) and (ours := [key for key in written if key not in mapped]):
        warn(f"{', '.join(ours)} went into CALIBRATE_* variables; for your own supervisor, map its names in [env]")
