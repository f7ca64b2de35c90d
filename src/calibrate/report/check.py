"""The report of `calibrate check`."""

from collections.abc import Iterator, Sequence

from calibrate.history.metrics.metric import spoken_metric
from calibrate.logs.tables import LogFile
from calibrate.model.keys import key_named, shown, value_of
from calibrate.report.check_data import check_data
from calibrate.report.document import Block, Bullets, Findings, Heading, Report, Table, Text
from calibrate.report.remedies import remedy_block
from calibrate.report.timers import TIMER_HEADER, timer_row
from calibrate.rules.finding import SEVERITIES, Finding
from calibrate.sources.origin import BASELINE, DEFAULT
from calibrate.text import counted, listed, some_of
from calibrate.verdict.checker import Judgement
from calibrate.verdict.comparison import CONFIDENCE, Change
from calibrate.verdict.scales import WAIVED
from calibrate.verdict.unjudged import NotJudged
from calibrate.verdict.verdict import Verdict

MOST_UNJUDGED, MOST_CONTAINERS = 12, 3
_WORKLOADS = {"observed": "your logs", "declared": "the declared workload"}


def check_report(verdict: Verdict, logs: Sequence[LogFile] = (), *, whole: bool) -> Report:
    """The verdict and its causes, and with `whole` all that it rests on. The data is always whole."""
    blocks: list[Block] = []
    if found := [_finding_row(each, verdict) for each in verdict.findings if each.severity != "note"]:
        blocks.append(Findings(found))
    if verdict.remedies:
        is_enough = all(each.passes_with for each in verdict.findings if each.severity == "error")
        blocks.append(remedy_block("To pass" if is_enough else "In part", verdict.remedies, whole))
    blocks += _trees(verdict)
    if rest := list(_other_rows(verdict, whole)):
        blocks.append(Findings(rest))
    blocks.append(Text(_basis(verdict) + ("" if whole else " --all lists every setting and assumed default.")))
    if whole:
        blocks += [block for judgement in verdict.judgements for block in _details(judgement)]
    word, counts, evidence = "PASS" if verdict.passed else "FAIL", _counts(verdict), _evidence(verdict, logs)
    title = f"calibrate check: {word}, {counts}, {evidence}"
    return Report(title, blocks, check_data(verdict), banner=(f"{word}  {counts}", evidence))


def _counts(verdict: Verdict) -> str:
    severities = [finding.severity for finding in verdict.findings]
    counts = [counted(severities.count(severity), severity) for severity in SEVERITIES[:2]]
    if verdict.unjudged:
        counts.append(f"{counted(len(verdict.unjudged), 'value')} not judged")
    barren = [str(path) for path in verdict.sources.barren]
    return ", ".join(counts) + (f"; nothing was taken from {listed(barren)}" if barren else "")


def _evidence(verdict: Verdict, logs: Sequence[LogFile]) -> str:
    if verdict.basis == "built-in":
        return "with no workload" if _has_only_timers(verdict) else "on the built-in workload"
    if verdict.basis == "declared":
        return "on the declared workload"
    trees = [tree.case.evidence for judgement in verdict.judgements for tree in judgement.replayed.trees]
    jobs = max((count for evidence in trees for count in evidence.jobs_seen.values()), default=0)
    easier = {file for evidence in trees for file in evidence.easier_files}
    files = (
        some_of([each.path.name for each in logs if each.read_as and str(each.path) not in easier], 1) or "your logs"
    )
    return f"on {counted(jobs, 'job')} from {files}" if jobs else f"on {files}"


def _has_only_timers(verdict: Verdict) -> bool:
    return all(judgement.deployment.config.has_only_timers for judgement in verdict.judgements)


def _finding_row(finding: Finding, verdict: Verdict) -> tuple[str, str, list[str]]:
    """The evidence is named where it is not that of the title, and the container where there are several."""
    headline = finding.text
    if finding.workload and finding.workload != verdict.basis and finding.workload in _WORKLOADS:
        headline += f", on {_WORKLOADS[finding.workload]}"
    where = [finding.source.place] if finding.source and finding.source not in (DEFAULT, BASELINE) else []
    if finding.containers and len(verdict.sources.containers) > 1:
        where.append(f"in {some_of(finding.containers, MOST_CONTAINERS)}")
    why = " ".join(filter(None, (finding.detail, finding.remark)))
    below = ["  ".join(filter(None, (" ".join(where), why))), finding.way_out]
    return finding.severity.upper(), headline, list(filter(None, below))


def _other_rows(verdict: Verdict, whole: bool) -> Iterator[tuple[str, str, list[str]]]:
    by_reason: dict[str, list[NotJudged]] = {}
    for each in verdict.unjudged:
        if each.value is not None:
            by_reason.setdefault(each.reason, []).append(each)
    for reason, values in by_reason.items():
        names = [f"{each.name} = {each.value} ({each.source.place})" for each in values]
        yield "UNJUDGED", listed(names) if whole else some_of(names, MOST_UNJUDGED), [reason]
    if passed_over := verdict.sources.passed_over:
        yield "UNJUDGED", some_of(passed_over, MOST_UNJUDGED), ["no setting or timer is read there"]
    notes = [each for each in verdict.findings if each.severity == "note"]
    yield from (_finding_row(each, verdict) for each in notes if whole or not each.remark.startswith(WAIVED))
    for name, waiver in verdict.sources.plan.waive.items():
        yield "WAIVER", f"{name} ({waiver.source}): {waiver.value}", []


def _trees(verdict: Verdict) -> Iterator[Block]:
    """Containers whose timers are the same share one drawing."""
    drawn: dict[tuple[tuple[str, ...], ...], list[str]] = {}
    for judgement in verdict.judgements:
        if timers := judgement.replayed.timers:
            drawn.setdefault(tuple(map(timer_row, timers)), []).append(judgement.deployment.name)
    for rows, containers in drawn.items():
        if len(drawn) > 1:
            yield Text(f"The timers of {some_of(containers, MOST_CONTAINERS)}:")
        yield Table(TIMER_HEADER, rows)


def _basis(verdict: Verdict) -> str:
    replays = [judgement.replayed for judgement in verdict.judgements]
    scenarios = counted(max(len(each.trials) for each in replays), "scenario")
    assumed = counted(max(len(judgement.assumed) for judgement in verdict.judgements), "default")
    compared = ", also against the baseline," if any(each.changes for each in replays) else ""
    if _has_only_timers(verdict):
        workload = {"observed": "your logs", "declared": "the work that they declare", "built-in": "their sums alone"}
        return f"It judged the timers on {workload[verdict.basis]}{compared.rstrip(',')}, and assumed {assumed}."
    facts = f"It replayed {scenarios}{compared} and assumed {assumed}."
    if verdict.basis == "built-in":
        return f"{facts} It rests on the built-in workload; --logs or [workload] can put yours in its place."
    sections: dict[str, dict[str, None]] = {}
    for key, basis in (item for each in replays for item in each.bases.items()):
        sections.setdefault(basis, {})[f"[{key_named(key).section}]"] = None
    theirs = ", ".join(f"on {_WORKLOADS[basis]} in {listed(list(names))}" for basis, names in sections.items())
    return f"{facts} It rests {theirs}, and otherwise on the built-in workload."


def _details(judgement: Judgement) -> Iterator[Block]:
    config, name = judgement.deployment.config, judgement.deployment.name
    yield Heading(f"Settings of {name}" if name else "Settings")
    rows = [
        (
            key,
            shown(key, value_of(config.settings, key)),
            str(config.sources[key]),
            _WORKLOADS.get(judgement.replayed.bases.get(key, ""), ""),
        )
        for key in (each.name for each in config.declared)
    ]
    yield Table(("setting", "value", "from", "judged on"), rows)
    if judgement.assumed:
        values = ", ".join(f"{key}={shown(key, value_of(config.credited, key))}" for key in judgement.assumed)
        yield Text(f"Not declared, and assumed: {values}.")
    failed = [trial.scenario.name for trial in judgement.replayed.trials if trial.misses]
    simulations = sum(len(trial.by_seed) for trial in judgement.replayed.trials)
    outcome = f"{len(failed)} missed an expectation: {', '.join(failed)}" if failed else "all met their expectations"
    scenarios = counted(len(judgement.replayed.trials), "scenario")
    if judgement.replayed.trials:
        yield Text(f"Replayed {scenarios} in {counted(simulations, 'simulation')}; {outcome}.")
    if judgement.replayed.changes:
        yield from _against_baseline(judgement.replayed.changes)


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
