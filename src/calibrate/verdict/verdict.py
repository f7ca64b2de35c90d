"""The verdict on a whole list of sources: each deployment's judgement, and what holds for them all."""

import os
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from calibrate.errors import InputError, did_you_mean
from calibrate.evidence.samples import Basis
from calibrate.model.deployment import Deployment
from calibrate.model.keys import find_key
from calibrate.model.sources import Sources
from calibrate.model.timers.tree import timer_of
from calibrate.rules.catalog import OTHER_CONFIG_RULES, RULE_NAMES
from calibrate.rules.finding import SEVERITIES, Finding, Severity
from calibrate.search.remedy import Remedy
from calibrate.sources.origin import BASELINE
from calibrate.text import listed
from calibrate.verdict.checker import Checker, Judgement
from calibrate.verdict.remedies import RemedySet
from calibrate.verdict.scales import Scales
from calibrate.verdict.unjudged import NotJudged, unjudged_values
from calibrate.verdict.yardsticks import changed_yardsticks

_OF_THE_VERDICT = ("your_checkins", "your_checkins_nats_dead", *OTHER_CONFIG_RULES)
_of_the_baseline = partial(Finding, setting="supervisor", source=BASELINE)


@dataclass(frozen=True)
class Verdict:
    """One cause is one of the `findings`, however many containers show it."""

    sources: Sources
    judgements: Sequence[Judgement]
    findings: Sequence[Finding]
    remedies: Sequence[Remedy]
    unjudged: Sequence[NotJudged]

    @property
    def passed(self) -> bool:
        return all(finding.severity != "error" for finding in self.findings)

    @property
    def basis(self) -> Basis:
        used = {basis for judgement in self.judgements for basis in judgement.replayed.bases.values()}
        if "observed" in used:
            return "observed"
        return "declared" if used else "built-in"


def verdict_on(checker: Checker, sources: Sources, baseline: Sources | str | None = None) -> Verdict:
    """A `baseline` that could not be read is given as the reason."""
    old = None if isinstance(baseline, str) else baseline
    pairs = [(each, _counterpart(each, sources, old)) for each in sources.deployments]
    judgements = [checker.judge(*pair, old.borrowed if old else frozenset()) for pair in pairs]
    if not any(judgement.replayed.trials or judgement.replayed.timers for judgement in judgements):
        raise InputError(
            "no setting of a gate, watchdog, health check, turn, session or timer is given, "
            "so there is nothing to check"
        )
    unjudged = [each for judgement in judgements for each in judgement.unjudged]
    unjudged = list(dict.fromkeys([*unjudged, *unjudged_values(sources.unread, old.unread if old else None)]))

    general = [*_caveats(sources), *_idle_waivers(checker, sources, unjudged)]
    if isinstance(baseline, str):
        text = f"Nothing was compared, as the baseline cannot be read: {baseline}"
        general.insert(0, _of_the_baseline(text=text, severity="warning"))
    if old:
        general += _changes(sources, old, unjudged, "error" if checker.terms.strict else "warning")
        general += _dropped_variables(sources, old)
        general += _not_compared(pairs, old, "error" if checker.terms.strict else "warning")
    scales, remedies = Scales(sources.plan.waive), RemedySet(judgements)
    findings = [remedies.told(each, of.deployment.config) for of in judgements for each in of.findings]
    findings += [scales.weighed(each, sources.in_toml) for each in general]
    findings = sorted(_once_each(findings), key=lambda finding: SEVERITIES.index(finding.severity))
    return Verdict(sources, judgements, findings, remedies.remedies, unjudged)


def _once_each(findings: Iterable[Finding]) -> list[Finding]:
    """Those that say the same, or blame the same line for the same thing, are one."""
    merged: list[Finding] = []
    places: dict[Hashable, int] = {}
    for finding in findings:
        about = (finding.identity, finding.setting, finding.severity)
        marks: list[Hashable] = [(about, finding.text, finding.detail, None if finding.containers else finding.source)]
        if finding.containers and finding.source and finding.source.variable:
            marks.append((about, finding.source.file, finding.source.line))
        place = next((places[mark] for mark in marks if mark in places), len(merged))
        if place == len(merged):
            merged.append(finding)
        else:
            containers = tuple(dict.fromkeys((*merged[place].containers, *finding.containers)))
            merged[place] = replace(merged[place], containers=containers)
        places |= dict.fromkeys(marks, place)
    return merged


def _counterpart(deployment: Deployment, sources: Sources, baseline: Sources | None) -> Deployment | None:
    olds = baseline.deployments if baseline else ()
    parts = {each.name for each in deployment.containers}
    same = [old for old in olds if old.name == deployment.name]
    sharing = [old for old in olds if any(each.name in parts for each in old.containers)]
    names = {each.name for each in sources.deployments}
    gone = [old for old in olds if old.name not in names]  # It was renamed, or split.
    gone.sort(key=lambda old: old.config.settings != deployment.config.settings)
    return next(iter((*same, *sharing, *gone)), None)


def _dropped_variables(sources: Sources, old: Sources) -> Iterator[Finding]:
    """A timer then takes its value from the other containers, while this one runs it with its default."""
    present = {each.name for each in sources.containers}
    judged = {(timer, part.name) for each in sources.deployments for timer, part in each.config.containers.items()}
    were = {
        (key, at.container): at for each in old.deployments for key, at in each.config.sources.items() if at.container
    }
    for (key, container), origin in were.items():
        others = [name for other, name in were if other == key and (timer_of(key), name) in judged]
        if container in present and others and (timer_of(key), container) not in judged:
            yield Finding(
                rule="unseen",
                setting=key,
                text=f"{container} no longer sets {origin.variable}, and its default there was not judged",
                detail="Set it again, or waive `unseen` if that container no longer runs this timer.",
                source=BASELINE,
                containers=(container,),
            )


def _caveats(sources: Sources) -> Iterator[Finding]:
    for each in sources.caveats:
        severity: Severity = "note"
        if each.serious:
            severity = "error" if each.is_an_error else "warning"
        text = each.message.removesuffix(".")
        yield Finding(rule="unseen", setting="sources", text=text, severity=severity, source=each.source)


def _changes(sources: Sources, old: Sources, unjudged: Sequence[NotJudged], severity: Severity) -> Iterator[Finding]:
    """Those whose effect nobody knows, and those that could make any value pass."""
    for each in (each for each in unjudged if each.differs):
        if each.value is None:
            what = f"was {each.was} and is gone"
        else:
            what = f"is new, at {each.value}" if each.was is None else f"goes from {each.was} to {each.value}"
        text = f"{each.name} {what}, and is not judged: {each.reason}"
        level = "warning" if each.is_longer else severity
        yield Finding(rule=each.name, setting=each.name, text=text, severity=level, source=each.source)
    for source, name, what in changed_yardsticks(sources.deployments[0].config, old.deployments[0].config):
        text = f"{name} {what}, so this config is judged by another standard than its baseline was"
        yield Finding(setting=name, text=text, severity=severity, source=source)


def _not_compared(
    pairs: Sequence[tuple[Deployment, Deployment | None]], old: Sources, severity: Severity
) -> Iterator[Finding]:
    if files := [os.path.relpath(path) for path in sorted(old.borrowed)]:
        text = f"The baseline has no {listed(files)} of its own, so what that sets is not compared"
        yield _of_the_baseline(text=text, severity="note")
    for new, before in pairs:
        timers, timers_before = (list(each.config.settings.timers) if each else [] for each in (new, before))
        if before is None:
            text = f"The baseline has no container {new.name}, so that one is judged without a comparison"
            yield _of_the_baseline(text=text, severity="note")
        elif timers and not timers_before:
            text = "The baseline has no timers for this container to compare"
            yield _of_the_baseline(setting="timers", text=text, severity="note", containers=(new.name,))
        elif timers_before and not timers:
            text = f"The baseline's timers ({listed(timers_before)}) are gone, or no longer apply here"
            yield _of_the_baseline(
                setting="timers", text=text, detail="Nothing judges them.", severity=severity, containers=(new.name,)
            )


def _idle_waivers(checker: Checker, sources: Sources, unjudged: Sequence[NotJudged]) -> Iterator[Finding]:
    scenarios = [scenario.name for scenario in (*checker.built_in, *checker.terms.extra)]
    known = [*scenarios, *_OF_THE_VERDICT, *RULE_NAMES, *(each.name for each in unjudged)]
    known += [name for name, binding in sources.in_toml.bindings.items() if binding.timer]
    known += [name for each in sources.deployments for name, _ in each.config.fields_taken()]
    for name, waiver in sources.plan.waive.items():
        if name not in known and find_key(name) is None:
            text = f"This waives nothing, as no scenario or rule of this check has that name{did_you_mean(name, known)}"
            yield Finding(setting=f"waive.{name}", text=text, severity="warning", source=waiver.source)
