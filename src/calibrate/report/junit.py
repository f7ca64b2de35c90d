"""The verdict of `calibrate check` as JUnit XML."""

from collections.abc import Sequence
from xml.etree import ElementTree

from calibrate.check.findings import Finding
from calibrate.check.verdict import Verdict
from calibrate.sim.trial import Trial
from calibrate.text import printable


def junit(verdict: Verdict) -> str:
    """A suite for each container. It has a failure exactly when the check does."""
    root = ElementTree.Element("testsuites", name="calibrate check")
    for judgement in verdict.judgements:
        root.append(_suite(printable(judgement.deployment.name) or "config", judgement.findings, judgement.trials))
    general = list(verdict.general)
    for each in verdict.unjudged:
        general.append(Finding("note", each.source, each.name, f"Not judged: {each.reason}."))
    for name, waiver in verdict.sources.plan.waive.items():
        general.append(Finding("note", waiver.source, name, f"Waived: {waiver.value}"))
    if general:
        root.append(_suite("sources", general, ()))
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode", xml_declaration=True)


def _suite(name: str, findings: Sequence[Finding], trials: Sequence[Trial]) -> ElementTree.Element:
    suite = ElementTree.Element("testsuite", name=name, errors="0")
    for finding in findings:
        case = ElementTree.SubElement(suite, "testcase", classname=f"{name}.findings", name=printable(finding.setting))
        text = printable(f"{finding.severity}: {finding.source}: {finding.message}")
        if finding.severity == "error":
            ElementTree.SubElement(case, "failure", message=printable(finding.message)).text = text
        else:
            ElementTree.SubElement(case, "system-out").text = text
    has_errors = any(finding.severity == "error" for finding in findings)
    excused = {finding.rule for finding in findings if finding.severity != "error"}
    for trial in trials:
        scenario = trial.scenario
        case = ElementTree.SubElement(suite, "testcase", classname=f"{name}.scenarios", name=printable(scenario.name))
        if trial.misses:
            tag = "failure" if has_errors and not scenario.advisory and scenario.name not in excused else "skipped"
            ElementTree.SubElement(case, tag, message=printable("; ".join(map(str, trial.misses))))
    for attribute, path in (("tests", "testcase"), ("failures", "*/failure"), ("skipped", "*/skipped")):
        suite.set(attribute, str(len(suite.findall(path))))
    return suite
