"""`calibrate suggest` on a folder."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from calibrate.cli.folders import nothing_to_judge
from calibrate.cli.terminal import progress, say
from calibrate.discovery.repository import Repository
from calibrate.errors import InputError
from calibrate.report.files import with_files
from calibrate.report.repository_advice import advice_report
from calibrate.report.series import with_series
from calibrate.rules.ways.words import timer_at
from calibrate.search.remedy import Remedy
from calibrate.search.ways import remedies_for
from calibrate.sources.files import replace_text
from calibrate.verdict.repository import RepositoryJudge
from calibrate.writing.literals import NewLiteral, write_literals
from calibrate.writing.writer import NotWritten

if TYPE_CHECKING:
    from calibrate.logs.tables import Logs


def suggest_on(
    repository: Repository,
    logs: "Logs | None",
    write: Sequence[Path],
    form: str,
    html: Path | None,
    seed: int,
    *,
    whole: bool,
) -> None:
    folder = repository.folder
    write_option = f"--write {shlex.quote(str(folder.given))}"
    for path in write:
        if path.resolve() != folder.root:
            raise InputError(f"{path}: a repository's values are written where they stand; give {write_option}")
    with progress("Fitting and replaying"):
        judge = RepositoryJudge(repository, logs=logs, seed=seed)
        if not judge.map.ways:
            raise nothing_to_judge(repository)
        verdict = judge.verdict()
        values, looks = judge.advice()
    changes = remedies_for(judge.map, values)
    report = advice_report(verdict, changes, looks, "" if write else write_option, has_logs=logs is not None)
    if logs:
        report = with_files(with_series(report, logs.series, verdict.series, whole), logs.files, whole)
    print(report.render(form), flush=True)
    if html:
        from calibrate.report.html import page
        from calibrate.report.map_figure import map_pictures

        replace_text(html, page(report, trees=map_pictures(judge.map, changes)))
        say(f"Wrote {html}")
    if write:
        _write(replace(repository, map=judge.map), changes)


def _write(repository: Repository, changes: Sequence[Remedy]) -> None:
    by_literal = {NewLiteral(timer_at(each.setting, repository.map), each.new, each.value): each for each in changes}
    try:
        outcome = write_literals(repository, list(by_literal))
    except NotWritten as refusal:
        say("error: nothing was written, as not every value would take effect as advised:")
        for reason in refusal.reasons:
            say(f"  {reason}")
        raise typer.Exit(2) from None
    for literal in outcome.written:
        change = by_literal[literal]
        say(f"Wrote to {change.origin.place}: {change.variable} {change.old} -> {change.new}")
    for literal in outcome.by_hand:
        change = by_literal[literal]
        say(f"Still to do by hand, at {change.origin.place}: {_to_do(change)}")
    if outcome.by_hand and not outcome.written:
        say("No file was changed: these values are computed, or not written yet")
    if not changes:
        say(f"{repository.folder.given} is unchanged: no new value was found")


def _to_do(change: Remedy) -> str:
    if change.to_add:
        return f"add {change.to_add}"
    return f"set {change.variable} to {change.new}"
