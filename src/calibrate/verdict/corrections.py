"""Findings on a repository's own config: corrections and waivers that match nothing, or that the change brings."""

from collections.abc import Iterator

from calibrate.discovery.corrections import Corrections
from calibrate.discovery.repository import Repository
from calibrate.errors import did_you_mean
from calibrate.model.timers.tree import timer_of
from calibrate.rules.catalog import OTHER_REPOSITORY_RULES, RULE_NAMES
from calibrate.rules.finding import Finding, Severity
from calibrate.sources.origin import BASELINE
from calibrate.verdict.yardsticks import changed_yardsticks


def unmatched_corrections(repository: Repository) -> Iterator[Finding]:
    corrections = repository.corrections
    names = [each.name for each in repository.map.timers]
    for name in corrections.unmatched:
        yield Finding(
            rule="correction",
            setting=f"timers.{name}",
            text=f"[timers.{name}] corrects no timer that was found{did_you_mean(name, names)}",
            source=corrections.config.timer_places[name],
            way_out="`calibrate timers --all` lists their names.",
        )


def unmatched_waivers(repository: Repository) -> Iterator[Finding]:
    if repository.corrections.has_more:  # A waiver may be meant for what the config declares.
        return
    found = repository.map
    labels = [each.label_of() for each in found.timers]
    known = {*RULE_NAMES, *OTHER_REPOSITORY_RULES, *found.named, *labels}
    for name, waiver in repository.corrections.config.plan.waive.items():
        if name not in known and timer_of(name) not in found.named:
            text = f"This waives nothing, as no rule or timer has that name{did_you_mean(name, known)}"
            yield Finding(setting=f"waive.{name}", text=text, severity="warning", source=waiver.source)


def changed_standards(new: Repository, old: Repository, severity: Severity) -> Iterator[Finding]:
    if old.problem:
        text = f"The baseline was read without its corrections: {old.problem}"
        yield Finding(setting="timers", text=text, severity="warning", source=BASELINE)
    now = new.corrections
    then = old.corrections if old.has_its_own_tomls else Corrections.read([])
    changes = []
    if not now.has_more:  # Or else the verdict on the config names them.
        changes = list(changed_yardsticks(now.config, then.config))
    for name, (_, place) in now.ignored.items():
        if name not in then.ignored:
            changes.append((place, f"timers.{name}.ignore", "is new"))
    for source, name, what in changes:
        text = f"{name} {what}, so this change is judged by another standard than its baseline was"
        yield Finding(setting=name, text=text, severity=severity, source=source)
