"""The report of `calibrate check`."""

from collections.abc import Iterator, Sequence
from typing import Any

from calibrate.check.baseline import CONFIDENCE, Change
from calibrate.check.checker import Judgement
from calibrate.check.findings import SEVERITIES
from calibrate.check.unjudged import NotJudged
from calibrate.check.verdict import Verdict
from calibrate.history.metrics.metric import spoken_metric
from calibrate.model.keys import key_named, shown, stored, value_of
from calibrate.report.document import Block, Bullets, Decisions, Heading, Report, Table, Text
from calibrate.report.timers import TIMER_HEADER, timer_data, timer_row
from calibrate.text import counted, listed

MOST_UNJUDGED = 12
_WORKLOADS = {"observed": "your logs", "declared": "your [workload]"}


def check_report(verdict: Verdict, *, whole: bool) -> Report:
    """The verdict and its causes, and with `whole` all that it rests on. The data is always whole."""
    word = "pass" if verdict.passed else "fail"
    waivers = verdict.sources.plan.waive
    data = {
        "verdict": word,
        "basis": verdict.basis,
        "assumed": list(dict.fromkeys(key for judgement in verdict.judgements for key in judgement.assumed)),
        "findings": [
            {**vars(finding), "source": str(finding.source), "container": container}
            for container, finding in verdict.findings
        ],
        "unjudged": [
            {"source": str(each.source), "name": each.name, "value": each.value, "was": each.was, "reason": each.reason}
            for each in verdict.unjudged
        ],
        "nothing_taken_from": [str(path) for path in verdict.sources.barren],
        "waivers": [{"name": name, "reason": each.value, "source": str(each.source)} for name, each in waivers.items()],
        "containers": [_container(judgement) for judgement in verdict.judgements],
    }
    rows = list(_rows(verdict, whole))
    blocks: list[Block] = [Decisions(rows)] if rows else []
    blocks += _trees(verdict)
    blocks.append(Text(_basis(verdict) + ("" if whole else " --all lists every setting and assumed default.")))
    if whole:
        blocks += [block for judgement in verdict.judgements for block in _details(judgement)]
    return Report(f"calibrate check: {word.upper()}, with {_counts(verdict)}", blocks, data)


def _trees(verdict: Verdict) -> Iterator[Block]:
    """Containers whose timers are the same share one drawing."""
    drawn: dict[tuple[tuple[str, ...], ...], list[str]] = {}
    for judgement in verdict.judgements:
        if judgement.timers:
            drawn.setdefault(tuple(map(timer_row, judgement.timers)), []).append(judgement.deployment.name)
    for rows, containers in drawn.items():
        if len(drawn) > 1:
            yield Text(f"The timers of {listed(containers)}:")
        yield Table(TIMER_HEADER, rows)


def _counts(verdict: Verdict) -> str:
    severities = [finding.severity for _, finding in verdict.findings]
    counts = [counted(severities.count(severity), severity) for severity in SEVERITIES[:2]]
    if verdict.unjudged:
        counts.append(f"{counted(len(verdict.unjudged), 'value')} not judged")
    barren = [str(path) for path in verdict.sources.barren]
    return listed(counts) + (f"; nothing was taken from {listed(barren)}" if barren else "")


def _rows(verdict: Verdict, whole: bool) -> Iterator[tuple[str, str, str]]:
    for container, finding in sorted(verdict.findings, key=lambda each: SEVERITIES.index(each[1].severity)):
        place = str(finding.source) + (f", in {container}" if container else "")
        yield finding.severity.upper(), f"{finding.setting} ({place})", finding.message
    by_reason: dict[str, list[NotJudged]] = {}
    for each in verdict.unjudged:
        if each.value is not None:
            by_reason.setdefault(each.reason, []).append(each)
    for reason, values in by_reason.items():
        names = [f"{each.name} = {each.value} ({each.source})" for each in values]
        if not whole and len(names) > MOST_UNJUDGED:
            names[MOST_UNJUDGED:] = [f"{len(names) - MOST_UNJUDGED} more"]
        yield "UNJUDGED", listed(names), reason
    if passed_over := verdict.sources.passed_over:
        yield "UNJUDGED", listed(passed_over), "no variable there stands for a setting"
    for name, waiver in verdict.sources.plan.waive.items():
        yield "WAIVER", f"{name} ({waiver.source})", waiver.value


def _basis(verdict: Verdict) -> str:
    scenarios = counted(max(len(judgement.trials) for judgement in verdict.judgements), "scenario")
    assumed = counted(max(len(judgement.assumed) for judgement in verdict.judgements), "default")
    compared = ", also against the baseline," if any(judgement.changes for judgement in verdict.judgements) else ""
    facts = f"It replayed {scenarios}{compared} and assumed {assumed}."
    if all(judgement.deployment.config.has_only_timers for judgement in verdict.judgements):
        workload = {"observed": "your logs", "declared": "the work that they declare", "built-in": "their sums alone"}
        return f"It judged the timers on {workload[verdict.basis]}{compared.rstrip(',')}, and assumed {assumed}."
    if verdict.basis == "built-in":
        return f"{facts} It rests on the built-in workload; --logs or [workload] can put yours in its place."
    sections: dict[str, dict[str, None]] = {}
    for judgement in verdict.judgements:
        for key, basis in judgement.bases.items():
            sections.setdefault(basis, {})[f"[{key_named(key).section}]"] = None
    theirs = ", ".join(f"on {_WORKLOADS[basis]} in {listed(list(names))}" for basis, names in sections.items())
    return f"{facts} It rests {theirs}, and otherwise on the built-in workload."


def _container(judgement: Judgement) -> dict[str, Any]:
    config = judgement.deployment.config

    def entry(key: str) -> dict[str, Any]:
        value = value_of(config.credited, key)
        hidden = key_named(key).about.kind == "secret" and value is not None
        if key_named(key).about.kind == "distribution":
            value = stored(key, value)
        return {"value": shown(key, value) if hidden else value, "source": str(config.source_of(key))}

    return {
        "name": judgement.deployment.name,
        "verdict": "pass" if judgement.passed else "fail",
        "settings": {key: entry(key) for key in [*config.sources, *judgement.assumed]},
        "workloads": judgement.bases,
        "timers": {each.name: timer_data(each) for each in judgement.timers},
        "scenarios": {trial.scenario.name: "fail" if trial.misses else "pass" for trial in judgement.trials},
        "changes": [{**vars(change), "verdict": change.verdict} for change in judgement.changes],
    }


def _details(judgement: Judgement) -> Iterator[Block]:
    config, name = judgement.deployment.config, judgement.deployment.name
    yield Heading(f"Settings of {name}" if name else "Settings")
    rows = [
        (
            key,
            shown(key, value_of(config.settings, key)),
            str(config.sources[key]),
            _WORKLOADS.get(judgement.bases.get(key, ""), ""),
        )
        for key in (each.name for each in config.declared)
    ]
    yield Table(("setting", "value", "from", "judged on"), rows)
    if judgement.assumed:
        values = ", ".join(f"{key}={shown(key, value_of(config.credited, key))}" for key in judgement.assumed)
        yield Text(f"Not declared, and assumed: {values}.")
    failed = [trial.scenario.name for trial in judgement.trials if trial.misses]
    simulations = sum(len(trial.by_seed) for trial in judgement.trials)
    outcome = f"{len(failed)} missed an expectation: {', '.join(failed)}" if failed else "all met their expectations"
    scenarios = counted(len(judgement.trials), "scenario")
    if judgement.trials:
        yield Text(f"Replayed {scenarios} in {counted(simulations, 'simulation')}; {outcome}.")
    if judgement.changes:
        yield from _against_baseline(judgement.changes)


def _against_baseline(changes: Sequence[Change]) -> Iterator[Block]:
    moved = [change for change in changes if change.verdict != "same"]
    yield Heading(f"Against the baseline, on the same seeds, {len(moved)} of {len(changes)} metrics moved")
    if moved:
        header = ("scenario", "metric", "baseline", "now", f"change, {CONFIDENCE:.0%} interval", "")
        yield Table(header, [_change_row(change) for change in moved])
    else:
        yield Bullets(["no change is both beyond chance and large enough to matter"])


def _change_row(change: Change) -> tuple[str, ...]:
    before = spoken_metric(change.metric, change.baseline)
    after = spoken_metric(change.metric, change.candidate)
    return change.scenario, change.metric, before, after, change.interval, change.verdict
