"""The report of `calibrate suggest` on a folder."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from calibrate.discovery.found import Found
from calibrate.discovery.ways import Map
from calibrate.report.document import Block, Decisions, Report, Text
from calibrate.report.map import map_data
from calibrate.report.remedies import remedy_block, remedy_data
from calibrate.rules.finding import Finding
from calibrate.search.remedy import Remedy
from calibrate.text import counted
from calibrate.verdict.repository import RepositoryVerdict

if TYPE_CHECKING:
    from calibrate.advice.result import Look

_NO_LOGS = "Without measurements, only errors are fixed. Give metrics or a log to fit the limits to your own calls."


def advice_report(
    verdict: RepositoryVerdict, changes: Sequence[Remedy], looks: Sequence["Look"], how_to_apply: str, *, has_logs: bool
) -> Report:
    errors = [each for each in verdict.findings if each.severity == "error"]
    mended = [each for each in errors if each.passes_with]
    unmended = [each for each in errors if not each.passes_with]
    changed = {each.setting for each in changes}
    doubts = [each for each in verdict.findings if each.severity == "warning" and each.workload == "observed"]
    mended += [each for each in doubts if each.setting in changed]
    doubts = [each for each in doubts if each.setting not in changed]
    reasons = [("WHY", _place(each), f"{each.text}.") for each in mended]
    reasons += [("LOOK", _place(each), each.message) for each in unmended]
    reasons += [("LOOK", each.subject, each.message) for each in looks]
    reasons += [("UNKNOWN", _place(each), each.message) for each in doubts]
    blocks: list[Block] = []
    if changes:
        blocks.append(remedy_block("CHANGE", changes, whole=True))
    if reasons:
        blocks.append(Decisions(reasons))
    if closing := _closing(verdict, changes, how_to_apply, has_logs=has_logs):
        blocks.append(Text(closing))
    data = {
        "settings": _settings_data(verdict.map, changes, [*unmended, *doubts]),
        "remedies": list(map(remedy_data, verdict.remedies)),
        "look": [
            *({"kind": "design", "subject": each.setting, "message": each.message} for each in unmended),
            *({"kind": each.kind, "subject": each.subject, "message": each.message} for each in looks),
        ],
        **map_data(verdict.map, verdict.repository.folder),
    }
    return Report(f"calibrate suggest: {counted(len(changes), 'change')}", blocks, data)


def _place(finding: Finding) -> str:
    return finding.source.place if finding.source else ""


def _closing(verdict: RepositoryVerdict, changes: Sequence[Remedy], how_to_apply: str, *, has_logs: bool) -> str:
    sentences = []
    if changes and how_to_apply:
        sentences.append(f"Apply with `{how_to_apply}`.")
    if warnings := sum(each.severity == "warning" for each in verdict.findings):
        sentences.append(f"`calibrate check` has {counted(warnings, 'warning')}.")
    if not has_logs:
        sentences.append(_NO_LOGS)
    return " ".join(sentences)


def _settings_data(found: Map, changes: Sequence[Remedy], doubts: Sequence[Finding]) -> dict[str, Any]:
    new_values = {each.setting: each.value for each in changes}
    reasons = {each.setting: each.message for each in reversed(doubts)}
    return {
        timer.key(): _setting_data(timer, new_values.get(timer.key()), reasons.get(timer.key(), ""), found)
        for timer in found.judged
    }


def _setting_data(timer: Found, new_s: float | None, doubts: str, found: Map) -> dict[str, Any]:
    if new_s is not None:
        action = "change"
    elif any(timer.name in way.measured for way in found.ways_of[timer]) and not doubts:
        action = "keep"
    else:
        action = "none"
    return {
        "action": action,
        "value": new_s or timer.timer.timeout,
        "current": timer.timer.timeout,
        "variable": timer.label_of(),
        **({"reason": doubts} if doubts else {}),
    }
