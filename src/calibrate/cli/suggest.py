"""`calibrate suggest`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from calibrate.cli import options
from calibrate.cli.terminal import progress, say, warn
from calibrate.errors import InputError

if TYPE_CHECKING:
    from calibrate.advice.suggest import Suggestion
    from calibrate.config.loader import Config

_WRITTEN_TO = "settings are written to a .toml file or a .env file, or to a manifest among the sources under [check]"


def suggest(
    logs: Annotated[
        list[Path] | None,
        typer.Argument(metavar="LOG...", help="Log files, or folders of them. Default: the logs under [check]."),
    ] = None,
    config: options.ConfigPath = None,
    write: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Put the values into this TOML file, env file or manifest.")
    ] = None,
    changes_only: Annotated[
        bool, typer.Option("--changes-only", help="With --write: switch no optional limit on.")
    ] = False,
    whole: options.All = False,
    html: options.Html = None,
    container: options.Container = None,
    since: options.Since = None,
    column: options.Columns = None,
    timezone: options.Zone = None,
    date_order: options.DateOrder = None,
    form: options.Format = options.Form.table,
    seed: options.Seed = 0,
) -> None:
    """Recommend settings from logs, and prove them by replay."""
    from calibrate.advice.suggest import suggest_for
    from calibrate.config.files import replace_text
    from calibrate.config.sources.manifests import is_manifest
    from calibrate.report.files import with_files
    from calibrate.report.suggestion import suggestion_report

    base = options.deployed_config(config, container)
    current = _current(base, write, config, container)
    logs = logs or list(current.plan.logs)
    if not logs:
        raise InputError("name a log, or list your logs under [check] in fleet.toml")
    for output in (write, html):
        if output and output.resolve() in [path.resolve() for path in logs]:
            raise InputError(f"{output}: is one of the logs, and would be overwritten")
    start = options.since_from(since, timezone, date_order)
    read = options.logs_from(logs, column, timezone, date_order, since=start, nudges=current.settings.watch)
    with progress("Fitting and replaying"):
        suggestion = suggest_for(current, read, seed)
        targets = _where_to_write(suggestion, current, options.config_path(config) or options.DEFAULT_CONFIG)
        how_to_apply = "" if write else ", and then ".join(f"--write {target}" for target in targets)
        report_of = partial(suggestion_report, suggestion, list(read.notes), how_to_apply=how_to_apply)
        report = with_files(report_of(whole=whole), read.files, whole)
    print(report.render(form), flush=True)
    if html:
        from calibrate.report.advice_figures import suggestion_pictures
        from calibrate.report.html import page

        replace_text(
            html, page(with_files(report_of(whole=True), read.files, whole=True), suggestion_pictures(suggestion))
        )
        say(f"Wrote {html}")
    if write and is_manifest(write):
        _write_manifest(write, suggestion, current, changes_only)
    elif write:
        _write(write, _values(suggestion, current, write, changes_only), base)
        _warn_of_overrides(write, suggestion.values_to_write(changes_only), container)


def _where_to_write(suggestion: "Suggestion", config: "Config", toml: Path) -> list[str]:
    """A timer's value belongs where its variable is set. Written anywhere else, it would be overridden."""
    places = [config.source_of(key) if key.startswith("timers.") else "" for key in suggestion.values_to_write()]
    files = [place.rpartition(" (")[0].rpartition(":")[0] if place.endswith(")") else str(toml) for place in places]
    return list(dict.fromkeys(files))


def _write_manifest(path: Path, suggestion: "Suggestion", config: "Config", changes_only: bool) -> None:
    from calibrate.config.sources.manifest_writer import write_into_manifest
    from calibrate.config.timers.names import Names

    values, names = suggestion.values_to_write(changes_only), Names(config)
    written = write_into_manifest(path, values, config)
    if written:
        say(f"Wrote to {path}: {names.settings({key: values[key] for key in written})}")
    elif not values:
        say(f"{path} is unchanged: the logs call for no new value")
    if left_out := {key: value for key, value in values.items() if key not in written}:
        warn(f"{path} has no plain value to replace for {names.settings(left_out)}; set that by hand")


def _current(base: "Config", write: Path | None, config: Path | None, container: str | None) -> "Config":
    """What the target holds is current, unless --config names another TOML file. Variables lie over any."""
    from calibrate.config.sources.env_files import is_env_file
    from calibrate.config.sources.manifests import is_manifest
    from calibrate.config.writer import read_target

    if write is None:
        return base
    if is_manifest(write):
        listed = [path for path in (options.config_path(config), *base.plan.sources) if path]
        if write.resolve() not in [path.resolve() for path in listed]:
            raise InputError(f"{write}: {_WRITTEN_TO}")
        return base
    target = read_target(write, base).validated()
    if is_env_file(write):
        return target
    if config:
        return base
    return options.deployed_config(write, container) if write.exists() and target.plan.sources else target


def _values(suggestion: "Suggestion", current: "Config", path: Path, changes_only: bool) -> dict[str, Any]:
    """An essential setting that is kept is spelled out too, unless the target or a deployment already has it."""
    from calibrate.config.keys import value_of
    from calibrate.config.loader import Config
    from calibrate.config.writer import read_target

    values = suggestion.values_to_write(changes_only)
    if changes_only:
        return values
    held = read_target(path, Config(bindings=current.bindings))
    for key, value in suggestion.essential_values.items():
        is_held = key in held.sources and value_of(held.settings, key) == value
        if not is_held and not (current.plan.sources and key in current.sources):
            values[key] = value
    return values


def _warn_of_overrides(path: Path, values: dict[str, Any], container: str | None) -> None:
    from calibrate.config.keys import value_of
    from calibrate.config.sources.env_files import is_env_file
    from calibrate.config.timers.names import Names

    if is_env_file(path) or not values:
        return
    deployed = options.deployed_config(path, container)
    for key, value in values.items():
        if value_of(deployed.settings, key) != value:
            warn(f"{deployed.source_of(key)} overrides {key}; set it to {Names(deployed).written(key, value)} there")


def _write(path: Path, values: dict[str, Any], base: "Config") -> None:
    from calibrate.config.keys import shown
    from calibrate.config.sources.env_files import is_env_file
    from calibrate.config.timers.names import Names
    from calibrate.config.writer import write_values

    if not values:
        say(f"{path} is unchanged: the logs call for no new value")
        return
    written = write_values(path, values, base)
    theirs = [key for key in written if is_env_file(path) and key.startswith("timers.")]
    said = [
        Names(base).setting(key, values[key]) if key in theirs else f"{key} = {shown(key, values[key])}"
        for key in written
    ]
    say(f"Wrote to {path}: {', '.join(said)}")
    if left_out := [key for key in values if key not in written]:
        warn(f"an env file has no place for {', '.join(left_out)}; write to a TOML file for that")
    mapped = {binding.key for name, binding in base.bindings.items() if not name.startswith("CALIBRATE_")}
    if is_env_file(path) and (ours := [key for key in written if key not in mapped]):
        warn(f"{', '.join(ours)} went into CALIBRATE_* variables; for your own supervisor, map its names in [env]")
