"""The report of `calibrate check`."""

from collections.abc import Iterator, Sequence
from typing import Any
from xml.etree import ElementTree

from calibrate.check.baseline import CONFIDENCE, Change
from calibrate.check.checker import Judgement
from calibrate.config.keys import key_named, shown, value_of
from calibrate.history.metrics.metric import spoken_metric
from calibrate.report.document import Block, Bullets, Heading, Report, Table, Text
from calibrate.text import counted, printable

_BASIS = {
    "observed": "It rests on your logs, and on the built-in scenarios.",
    "built-in": "It rests on built-in habits (a check-in every 8 to 12 minutes); --logs can judge by yours.",
}


def check_report(judgements: Sequence[Judgement], basis: str, passed_over: Sequence[str]) -> Report:
    verdict = "pass" if all(judgement.passed for judgement in judgements) else "fail"
    findings = [
        {**vars(finding), "container": judgement.deployment.name}
        for judgement in judgements
        for finding in judgement.findings
    ]
    severities = [finding["severity"] for finding in findings]
    counts = [counted(severities.count(severity), severity) for severity in ("error", "warning")]
    blocks = [block for judgement in judgements for block in _blocks(judgement)]
    if passed_over:
        blocks.append(Text(f"Not judged, as they set nothing that we know: {', '.join(passed_over)}."))
    blocks.append(Text(f"{verdict.upper()}. {_BASIS[basis]}"))
    data = {
        "verdict": verdict,
        "basis": basis,
        "assumed": list(dict.fromkeys(key for judgement in judgements for key in judgement.assumed)),
        "findings": findings,
        "containers": [_container(judgement) for judgement in judgements],
    }
    return Report(f"calibrate check: {verdict.upper()}, with {' and '.join(counts)}", blocks, data)


def _container(judgement: Judgement) -> dict[str, Any]:
    config = judgement.deployment.config

    def entry(key: str) -> dict[str, Any]:
        value = value_of(config.credited, key)
        hidden = key_named(key).about.kind == "secret" and value is not None
        return {"value": shown(key, value) if hidden else value, "source": config.source_of(key)}

    return {
        "name": judgement.deployment.name,
        "verdict": "pass" if judgement.passed else "fail",
        "settings": {key: entry(key) for key in [*config.sources, *judgement.assumed]},
        "scenarios": {trial.scenario.name: "fail" if trial.misses else "pass" for trial in judgement.trials},
        "changes": [{**vars(change), "verdict": change.verdict} for change in judgement.changes],
    }


def _blocks(judgement: Judgement) -> Iterator[Block]:
    config, name = judgement.deployment.config, judgement.deployment.name
    of = f" of {name}" if name else ""
    if judgement.findings:
        yield Heading(f"Findings{of}")
        yield Bullets([f"{f.severity.upper()} {f.setting} ({f.source}): {f.message}" for f in judgement.findings])
    yield Heading(f"Settings{of}")
    declared = [key.name for key in config.declared]
    rows = [(key, shown(key, value_of(config.settings, key)), config.sources[key]) for key in declared]
    yield Table(("setting", "value", "from"), rows)
    if judgement.assumed:
        values = ", ".join(f"{key}={shown(key, value_of(config.credited, key))}" for key in judgement.assumed)
        yield Text(f"Not declared, and assumed: {values}.")
    failed = [trial.scenario.name for trial in judgement.trials if trial.misses]
    simulations = sum(len(trial.by_seed) for trial in judgement.trials)
    outcome = f"{len(failed)} missed an expectation: {', '.join(failed)}" if failed else "all met their expectations"
    scenarios = counted(len(judgement.trials), "scenario")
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


def junit(judgements: Sequence[Judgement]) -> str:
    """A suite for each container. It has a failure exactly when the check does."""
    root = ElementTree.Element("testsuites", name="calibrate check")
    for judgement in judgements:
        name = printable(judgement.deployment.name) or "config"
        suite = ElementTree.SubElement(root, "testsuite", name=name, errors="0")
        for finding in judgement.findings:
            case = ElementTree.SubElement(suite, "testcase", classname=f"{name}.findings", name=finding.setting)
            text = printable(f"{finding.severity}: {finding.source}: {finding.message}")
            if finding.severity == "error":
                ElementTree.SubElement(case, "failure", message=printable(finding.message)).text = text
            else:
                ElementTree.SubElement(case, "system-out").text = text
        for trial in judgement.trials:
            case = ElementTree.SubElement(
                suite, "testcase", classname=f"{name}.scenarios", name=printable(trial.scenario.name)
            )
            if trial.misses:
                tag = "skipped" if trial.scenario.advisory or judgement.passed else "failure"
                ElementTree.SubElement(case, tag, message=printable("; ".join(map(str, trial.misses))))
        for attribute, path in (("tests", "testcase"), ("failures", "*/failure"), ("skipped", "*/skipped")):
            suite.set(attribute, str(len(suite.findall(path))))
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode", xml_declaration=True)
