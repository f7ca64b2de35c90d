"""`calibrate check`."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from calibrate.cli import options
from calibrate.cli.terminal import progress, say, warn
from calibrate.errors import InputError
from calibrate.text import quoted

if TYPE_CHECKING:
    from calibrate.cli.verdicts import Verdicts
    from calibrate.discovery.repository import Repository
    from calibrate.logs.tables import Logs
    from calibrate.model.deployment import Deployment
    from calibrate.model.loader import Config
    from calibrate.model.sources import Sources
    from calibrate.sim.schema import Scenario
    from calibrate.verdict.checker import Terms


class Form(StrEnum):
    table = "table"
    json = "json"
    markdown = "markdown"
    junit = "junit"
    sarif = "sarif"


def check(
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="FOLDER | FILE...",
            help="A repository; or TOML, env, Kubernetes or Compose files, layered left to right. "
            "Default: fleet.toml and its sources, or else the working folder.",
        ),
    ] = None,
    baseline: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="What is deployed now: fail on a regression from it. Repeatable."),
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
    """Judge a repository or a config before it is deployed. Exits 1 if it fails."""
    from calibrate.cli.folders import repository_in, with_defaults
    from calibrate.cli.verdicts import Verdicts

    before = _Baseline(baseline or [], baseline_ref, strict=strict, new_only=new_only)
    before.check_options(seeds)
    given = with_defaults(files)
    repository = repository_in(given)
    sources = _declared_sources(given, repository)
    if sources is None and (scenarios or require):
        raise InputError("--scenarios and --require are for a config's own settings, and a folder has none")

    config = _config_of(sources, repository)
    start = options.since_from(since, timezone, date_order)
    read = None
    if log_paths := logs or list(config.plan.logs):
        read = options.logs_from(log_paths, column, timezone, date_order, since=start, nudges=config.settings.watch)

    verdicts = Verdicts(read, given[0])
    if repository:
        from calibrate.verdict.repository import RepositoryJudge

        old = before.repository(repository)
        are_for_the_config = sources is not None and not (read and (read.calls or read.series))
        calls = None if are_for_the_config else read
        judge = RepositoryJudge(
            repository, old, calls, declared=sources, new_only=new_only, strict=strict, seed=seed or 0
        )
        verdicts.of_folder = judge.verdict()
    if sources:
        from calibrate.evidence.scenarios import built_in_scenarios
        from calibrate.sim.sweep import Sweep, executor_for
        from calibrate.verdict.checker import Checker
        from calibrate.verdict.verdict import verdict_on

        terms = _terms(sources, before, read, require or [], scenarios or [])
        old_sources = before.sources(sources, given)
        with executor_for(scheduler) as executor, progress("Replaying") as advance:
            checker = Checker(Sweep(executor, seed, seeds, advance), built_in_scenarios(), terms)
            verdicts.of_config = verdict_on(checker, sources, old_sources)
    print(verdicts.rendered(form, whole=whole), flush=True)
    _write_files(verdicts, junit, html)
    raise typer.Exit(verdicts.exit_status())


@dataclass(frozen=True)
class _Baseline:
    """The options that name the baseline, and say how it is used."""

    paths: list[Path]
    ref: str | None
    strict: bool
    new_only: bool

    def check_options(self, seeds: int | None) -> None:
        if self.paths and self.ref is not None:
            raise InputError("--baseline and --baseline-ref each give the baseline; use one of them")
        is_given = bool(self.paths) or self.ref is not None
        if is_given and seeds == 1:
            raise InputError("--baseline needs at least 2 seeds to tell a change from chance")
        if self.new_only and not is_given:
            raise InputError("--new-only needs --baseline or --baseline-ref, to tell which errors are old")
        if self.strict and not is_given:
            warn("--strict is about changes, so it does nothing without --baseline or --baseline-ref")

    def repository(self, new: "Repository") -> "Repository | None":
        if self.ref is not None:
            return new.at(self.ref)
        if not self.paths:
            return None
        folders = [path for path in self.paths if path.is_dir()]
        if len(folders) != 1:
            raise InputError(
                "--baseline: the baseline of a folder is one other folder, or a commit with --baseline-ref"
            )
        return new.other(folders[0])

    def sources(self, new: "Sources", given: list[Path]) -> "Sources | str | None":
        from calibrate.cli.folders import with_defaults
        from calibrate.model.baseline import baseline_at, baseline_in

        if self.ref is not None:
            files = [path for path in given if not path.is_dir()]
            return baseline_at(self.ref, files, new)
        if self.paths:
            return baseline_in(with_defaults(self.paths), new)
        return None


def _declared_sources(given: list[Path], repository: "Repository | None") -> "Sources | None":
    """What the given files declare. None for a folder that comes with nothing but corrections."""
    from calibrate.model.sources import is_toml, load_sources, with_listed_sources

    if repository is None:
        return load_sources(given)
    has_other_files = not all(map(is_toml, with_listed_sources(given)))
    if repository.corrections.has_more or has_other_files:
        return load_sources(given, only_timers=repository.corrections.apart)
    return None


def _config_of(sources: "Sources | None", repository: "Repository | None") -> "Config":
    if sources:
        return sources.in_toml
    assert repository
    return repository.corrections.config


def _terms(
    sources: "Sources", baseline: _Baseline, logs: "Logs | None", require: list[str], scenarios: list[Path]
) -> "Terms":
    from calibrate.verdict.checker import Terms

    return Terms(
        required=[_key(name, sources.deployments[0]) for name in require],
        extra=[scenario for path in scenarios for scenario in _scenarios(path)],
        logs=logs,
        new_only=baseline.new_only,
        strict=baseline.strict,
    )


def _write_files(verdicts: "Verdicts", junit: Path | None, html: Path | None) -> None:
    from calibrate.sources.files import replace_text

    if junit:
        replace_text(junit, verdicts.junit())
    if html:
        replace_text(html, verdicts.page())
        say(f"Wrote {html}")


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
