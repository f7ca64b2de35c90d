"""`calibrate check`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from calibrate.cli import options
from calibrate.cli.terminal import progress, warn
from calibrate.errors import InputError
from calibrate.text import quoted

if TYPE_CHECKING:
    from calibrate.config.sources.deployment import Deployment
    from calibrate.sim.scenario.schema import Scenario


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
            help="TOML, env, Kubernetes or Compose files, layered left to right. Default: fleet.toml.",
        ),
    ] = None,
    baseline: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="What is deployed now: fail on a regression from it. Repeatable."),
    ] = None,
    logs: Annotated[
        list[Path] | None, typer.Option(metavar="LOG", help="Judge by your own logs too. Repeatable.")
    ] = None,
    scenarios: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", help="Your own scenario file, or a folder of them. Repeatable.")
    ] = None,
    require: Annotated[
        list[str] | None, typer.Option(metavar="KEY", help="Fail unless a file sets this. Repeatable.")
    ] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the result as JUnit XML.")] = None,
    column: options.Columns = None,
    timezone: options.Zone = None,
    date_order: options.DateOrder = None,
    form: Annotated[Form, typer.Option("--format", case_sensitive=False, help="The form of the result.")] = Form.table,
    seed: Annotated[int | None, typer.Option(min=0, metavar="N", help="The first seed of each scenario.")] = None,
    seeds: options.Seeds = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Judge a config before it is deployed. Exits 1 if it fails."""
    from calibrate.check.checker import Checker
    from calibrate.config.files import replace_text
    from calibrate.config.sources.deployment import load_deployments
    from calibrate.report import check as reports
    from calibrate.sim.scenario.file import built_in_files, load_scenario
    from calibrate.sim.sweep import Sweep, executor_for

    if baseline and seeds == 1:
        raise InputError("--baseline needs at least 2 seeds to tell a change from chance")
    deployments, passed_over = load_deployments(files or [options.DEFAULT_CONFIG])
    baselines = load_deployments(baseline)[0] if baseline else []
    pairs = [(deployment, _counterpart(deployment, baselines)) for deployment in deployments]
    required = [_key(name, deployments[0]) for name in require or ()]
    extra = [scenario for path in scenarios or () for scenario in _scenarios(path)]
    read = options.logs_from(logs, column, timezone, date_order) if logs else None
    with executor_for(scheduler) as executor, progress("Replaying") as advance:
        built_in = [load_scenario(path) for path in built_in_files().values()]
        checker = Checker(Sweep(executor, seed, seeds, advance), built_in, extra, read, required)
        judgements = [checker.judge(*pair) for pair in pairs]
    if not any(judgement.trials for judgement in judgements):
        raise InputError(
            "no setting of a gate, watchdog, health check, turn or session is given, so there is nothing to check"
        )
    basis = "observed" if any(judgement.observed for judgement in judgements) else "built-in"
    report = reports.check_report(judgements, basis, passed_over)
    print(reports.junit(judgements) if form == Form.junit else report.render(form), flush=True)
    if junit:
        replace_text(junit, reports.junit(judgements))
    raise typer.Exit(1 if report.data["verdict"] == "fail" else 0)


def _counterpart(deployment: "Deployment", baselines: list["Deployment"]) -> "Deployment | None":
    if len(baselines) == 1:
        return baselines[0]
    same = next((each for each in baselines if each.name == deployment.name), None)
    if same is None and baselines:
        warn(f"the baseline has no container {deployment.name}, so that one is judged without a comparison")
    return same


def _key(name: str, deployment: "Deployment") -> str:
    from calibrate.config.keys import find_key, nearest_key

    if binding := deployment.config.bindings.get(name):
        return binding.key
    if (key := find_key(name)) is None:
        raise InputError(f"--require: unknown setting {quoted(name)}{nearest_key(name)}")
    return key.name


def _scenarios(path: Path) -> list["Scenario"]:
    from calibrate.sim.scenario.detect import is_scenario_file
    from calibrate.sim.scenario.file import load_scenario

    found = [file for file in sorted(path.rglob("*.toml")) if is_scenario_file(file)] if path.is_dir() else [path]
    if not found:
        raise InputError(f"{path}: holds no scenario files")
    scenarios = [load_scenario(file) for file in found]
    for file, scenario in zip(found, scenarios, strict=True):
        if not scenario.expect:
            raise InputError(f"{file}: has no [expect], so no config could fail it")
    return scenarios
