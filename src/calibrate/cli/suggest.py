"""`calibrate suggest`."""

import shlex
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from calibrate.cli import options
from calibrate.cli.terminal import progress, say
from calibrate.errors import InputError

if TYPE_CHECKING:
    from calibrate.discovery.repository import Repository
    from calibrate.logs.tables import Logs
    from calibrate.model.loader import Config
    from calibrate.verdict.suggestion import Suggestion
    from calibrate.writing.writer import Writer


def suggest(
    logs: Annotated[
        list[Path] | None,
        typer.Argument(metavar="LOG...", help="Log files, or folders of them. Default: the logs under [check]."),
    ] = None,
    config: options.ConfigPath = None,
    write: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="PATH", help="Put the values into this folder, TOML file, env file or manifest. Repeatable."
        ),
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
    """Recommend settings from logs or a declared workload, and prove them by replay."""
    if repository := _repository(config, write or []):
        from calibrate.cli.suggest_folder import suggest_on

        start = options.since_from(since, timezone, date_order)
        calls = None
        if paths := logs or list(repository.corrections.config.plan.logs):
            calls = options.logs_from(paths, column, timezone, date_order, since=start)
        suggest_on(repository, calls, write or [], form, html, seed, whole=whole)
        return

    from calibrate.report.files import with_files
    from calibrate.report.series import with_series
    from calibrate.report.suggestion import suggestion_report
    from calibrate.sources.files import replace_text
    from calibrate.verdict.suggestion import suggest_for
    from calibrate.writing.writer import Writer

    deployment = config or _with_sources(write or []) or options.config_path(None)
    current = options.deployed_config(deployment, container)
    for output in [*(write or ()), *([html] if html else ())]:
        if output.resolve() in [path.resolve() for path in logs or current.plan.logs]:
            raise InputError(f"{output}: is one of the logs, and would be overwritten")
    if writer := Writer(write, deployment, container) if write else None:
        current = writer.current(with_other_toml=config is None)
    logs = logs or list(current.plan.logs)
    if not (logs or current.plan.workload or current.settings.timers):
        raise InputError("name a log, or in fleet.toml list your logs under [check] or declare a [workload]")
    start = options.since_from(since, timezone, date_order)
    read = None
    if logs:
        read = options.logs_from(logs, column, timezone, date_order, since=start, nudges=current.settings.watch)
    if read and read.series and not (deployment or write) and (repository := _working_folder(read)):
        from calibrate.cli.suggest_folder import suggest_on

        suggest_on(repository, read, [], form, html, seed, whole=whole)
        return
    notes, files, series = (list(read.notes), read.files, read.series) if read else ([], (), ())
    with progress("Fitting and replaying"):
        suggestion = suggest_for(current, read, seed, explain=whole or bool(html) or form is options.Form.json)
        how_to_apply = _how_to_apply(suggestion, current, deployment, changes_only)
        report_of = partial(suggestion_report, suggestion, notes, how_to_apply="" if write else how_to_apply)
        uses = suggestion.timers.series
        report = with_files(with_series(report_of(whole=whole), series, uses, whole), files, whole)
    print(report.render(form), flush=True)
    if html:
        from calibrate.report.advice_figures import suggestion_pictures
        from calibrate.report.html import page
        from calibrate.report.tree_figure import suggestion_trees

        report = with_files(with_series(report_of(whole=True), series, uses, whole=True), files, whole=True)
        replace_text(html, page(report, suggestion_pictures(suggestion), suggestion_trees(suggestion)))
        say(f"Wrote {html}")
    if writer:
        _write(writer, write or [], suggestion, changes_only, how_to_apply)


def _repository(config: Path | None, targets: list[Path]) -> "Repository | None":
    """The folder that --config names or lists, or else the one to write to, or else the one that fleet.toml lists."""
    from calibrate.cli.folders import repository_in, with_defaults

    if config:
        return repository_in(with_defaults([config]))
    if folders := [path for path in targets if path.is_dir()]:
        return repository_in(with_defaults(folders))
    if default := options.config_path(None):
        return repository_in([default])
    return None


def _working_folder(logs: "Logs") -> "Repository | None":
    """With no config at all, a series is for the repository that the user is in, if that has a timer for it."""
    from calibrate.cli.folders import repository_in
    from calibrate.evidence.timers.series_ways import SeriesMatcher

    if Path.cwd() in (Path.home(), *Path.home().parents) or not (repository := repository_in([Path()])):
        return None
    return repository if SeriesMatcher(repository.map, logs.series).finds_a_timer(repository.map) else None


def _with_sources(targets: list[Path]) -> Path | None:
    """A target that lists sources says what is deployed, in place of fleet.toml."""
    from calibrate.model.plan import Plan
    from calibrate.sources.toml_file import TomlFile

    tomls = (path for path in targets if path.suffix.lower() == ".toml" and path.exists())
    return next((path for path in tomls if Plan().with_toml(TomlFile(path)).sources), None)


def _how_to_apply(suggestion: "Suggestion", config: "Config", deployment: Path | None, changes_only: bool) -> str:
    """The options that name every file in which a value takes effect. Empty if one must be set by hand."""
    from calibrate.writing.places import file_for

    toml = deployment if deployment and deployment.suffix.lower() == ".toml" else options.DEFAULT_CONFIG
    files = [file_for(key, config, toml) for key in suggestion.values_to_write(changes_only)]
    return "" if None in files else " ".join(f"--write {shlex.quote(str(file))}" for file in dict.fromkeys(files))


def _write(writer: "Writer", paths: list[Path], suggestion: "Suggestion", changes_only: bool, how: str) -> None:
    from calibrate.writing.writer import NotWritten

    kept = {} if changes_only else suggestion.essential_values
    try:
        written = writer.write(suggestion.values_to_write(changes_only), kept, suggestion.timers.on_record)
    except NotWritten as refusal:
        say("error: nothing was written, as not every value would take effect as advised:")
        for reason in refusal.reasons:
            say(f"  {reason}")
        if not set(shlex.split(how)) <= {"--write", *map(str, paths)}:
            say(f"Apply with {how}.")
        raise typer.Exit(2) from None
    for path, changes in written.items():
        say(f"Wrote to {path}: {', '.join(changes)}")
    if not written:
        say(f"{paths[0]} is unchanged: the workload calls for no new value")
