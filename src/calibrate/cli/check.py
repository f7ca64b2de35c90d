"""`calibrate check`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from calibrate.cli import options
from calibrate.cli.terminal import progress, say, warn
from calibrate.errors import InputError
from calibrate.text import quoted

if TYPE_CHECKING:
    from calibrate.model.deployment import Deployment
    from calibrate.model.sources import Sources
    from calibrate.sim.schema import Scenario


class Form(StrEnum):
    table = "table"
    json = "json"
    markdown = "markdown"
    junit = "junit"


def check(
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="FILE...",
            help="TOML, env, Kubernetes or Compose files, layered left to right. Default: fleet.toml and its sources.",
        ),
    ] = None,
    baseline: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="What is deployed now: fail on a regression from it. Repeatable."),
    ] = None,
    baseline_ref: Annotated[
        str | None, typer.Option(metavar="REF", help="Take the baseline from git: the same files at this commit.")
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Fail on a change to an objective, workload, waiver or unjudged value.")
    ] = False,
    new_only: Annotated[
        bool, typer.Option("--new-only", help="Only warn of the errors that the baseline has too.")
    ] = False,
    logs: Annotated[
        list[Path] | None,
        typer.Option(metavar="LOG", help="Judge on your own logs. Repeatable. Default: the logs under [check]."),
    ] = None,
    scenarios: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", help="Your own scenario file, or a folder of them. Repeatable.")
    ] = None,
    require: Annotated[
        list[str] | None, typer.Option(metavar="KEY", help="Fail unless a file sets this. Repeatable.")
    ] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the result as JUnit XML.")] = None,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the whole report as one page.")] = None,
    whole: options.All = False,
    since: options.Since = None,
    column: options.Columns = None,
    timezone: options.Zone = None,
    date_order: options.DateOrder = None,
    form: Annotated[Form, typer.Option("--format", case_sensitive=False, help="The form of the result.")] = Form.table,
    seed: Annotated[int | None, typer.Option(min=0, metavar="N", help="The first seed of each scenario.")] = None,
    seeds: options.Seeds = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Judge a config before it is deployed. Exits 1 if it fails."""
    from calibrate.evidence.scenarios import built_in_scenarios
    from calibrate.model.baseline import baseline_at, baseline_in
    from calibrate.model.sources import load_sources
    from calibrate.report.check import check_report
    from calibrate.report.files import with_files
    from calibrate.report.junit import junit as as_junit
    from calibrate.sim.sweep import Sweep, executor_for
    from calibrate.sources.files import replace_text
    from calibrate.verdict.checker import Checker, Terms
    from calibrate.verdict.verdict import verdict_on

    if baseline and baseline_ref is not None:
        raise InputError("--baseline and --baseline-ref each give the baseline; use one of them")
    has_baseline = bool(baseline) or baseline_ref is not None
    if has_baseline and seeds == 1:
        raise InputError("--baseline needs at least 2 seeds to tell a change from chance")
    if new_only and not has_baseline:
        raise InputError("--new-only needs --baseline or --baseline-ref, to tell which errors are old")
    if strict and not has_baseline:
        warn("--strict is about changes, so it does nothing without --baseline or --baseline-ref")
    given = files or [options.DEFAULT_CONFIG]
    sources = load_sources(given)
    old: Sources | str | None = baseline_in(baseline, sources) if baseline else None
    if baseline_ref is not None:
        old = baseline_at(baseline_ref, given, sources)
    log_paths = logs or list(sources.plan.logs)
    reading = {"since": options.since_from(since, timezone, date_order), "nudges": sources.in_toml.settings.watch}
    terms = Terms(
        required=[_key(name, sources.deployments[0]) for name in require or ()],
        extra=[scenario for path in scenarios or () for scenario in _scenarios(path)],
        logs=options.logs_from(log_paths, column, timezone, date_order, **reading) if log_paths else None,
        new_only=new_only,
        strict=strict,
    )
    with executor_for(scheduler) as executor, progress("Replaying") as advance:
        verdict = verdict_on(Checker(Sweep(executor, seed, seeds, advance), built_in_scenarios(), terms), sources, old)
    read = terms.logs.files if terms.logs else ()
    report = with_files(check_report(verdict, read, whole=whole), read, whole)
    print(as_junit(verdict) if form == Form.junit else report.render(form), flush=True)
    if junit:
        replace_text(junit, as_junit(verdict))
    if html:
        from calibrate.report.html import page
        from calibrate.report.tree_figure import check_trees

        report = with_files(check_report(verdict, read, whole=True), read, whole=True)
        replace_text(html, page(report, trees=check_trees(verdict)))
        say(f"Wrote {html}")
    raise typer.Exit(0 if verdict.passed else 1)


def _key(name: str, deployment: "Deployment") -> str:
    from calibrate.model.keys import find_key, nearest_key

    if binding := deployment.config.bindings.get(name):
        return binding.key
    if (key := find_key(name)) is None:
        raise InputError(f"--require: unknown setting {quoted(name)}{nearest_key(name)}")
    return key.name


def _scenarios(path: Path) -> list["Scenario"]:
    from calibrate.evidence.scenarios import load_scenario
    from calibrate.sim.scenario.detect import may_be_a_scenario

    found = [file for file in sorted(path.rglob("*.toml")) if may_be_a_scenario(file)] if path.is_dir() else [path]
    if not found:
        raise InputError(f"{path}: holds no scenario files")
    scenarios = [load_scenario(file) for file in found]
    for file, scenario in zip(found, scenarios, strict=True):
        if not scenario.expect:
            raise InputError(f"{file}: has no [expect], so no config could fail it")
    return scenarios
