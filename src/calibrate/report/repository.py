"""The report of `calibrate check` on a folder."""

from collections.abc import Hashable, Sequence
from typing import Any

from calibrate.report.document import Block, Findings, Heading, Report, Text, as_text
from calibrate.report.findings import finding_data, waiver_data
from calibrate.report.map import looked_at, map_blocks, map_data, values_table
from calibrate.report.remedies import remedy_block, remedy_data
from calibrate.rules.finding import SEVERITIES, Finding
from calibrate.rules.ways.words import LIKELY
from calibrate.sources.origin import BASELINE
from calibrate.text import counted, some_of
from calibrate.verdict.other_values import ChangedValue
from calibrate.verdict.repository import RepositoryVerdict
from calibrate.verdict.scales import WAIVED

MOST_LINES = 40
MOST_REMEDIES = 8
MOST_PLACES = 2
_BANNER_LINES = 2

Row = tuple[str, str, list[str]]
Group = Sequence[Finding]  # Findings that say the same of different places.


def repository_report(verdict: RepositoryVerdict, *, whole: bool, has_logs: bool = False) -> Report:
    """Unless `whole`, it fits on one screen. The data is always whole."""
    word = _word(verdict)
    counts = _counts([each.severity for each in verdict.findings], len(verdict.repository.folder.not_read))
    logs = "your logs" if has_logs else "no logs"
    evidence = f"on {counted(len(verdict.map.judged), 'timer')}, with {logs}"
    blocks = _whole(verdict) if whole else _on_one_screen(verdict)
    data = _data(verdict, whole=whole, has_logs=has_logs)
    return Report(f"calibrate check: {word}, {counts}, {evidence}", blocks, data, (f"{word}  {counts}", evidence))


def together(folder: Report, declared: Report) -> Report:
    """One report on a folder and on a config that also declares timers or settings of its own."""
    data = {**folder.data, **declared.data}
    for key, value in folder.data.items():
        if isinstance(declared.data.get(key), list):
            data[key] = [*value, *declared.data[key]]
    data["waivers"] = declared.data["waivers"]  # Both list the same ones.
    has_failed = "fail" in (folder.data["verdict"], declared.data["verdict"])
    word = "FAIL" if has_failed else "PASS"
    data["verdict"] = word.lower()
    counts = _counts([each["severity"] for each in data["findings"]], len(data["not_read"]))
    blocks = [*folder.blocks, Heading("What the config declares"), *declared.blocks]
    return Report(f"calibrate check: {word}, {counts}", blocks, data, (f"{word}  {counts}", ""))


def _word(verdict: RepositoryVerdict) -> str:
    if not verdict.passed:
        return "FAIL"
    return "PASS" if verdict.map.ways else "UNKNOWN"


def _counts(severities: Sequence[str], files_not_read: int) -> str:
    counts = [counted(severities.count(severity), severity) for severity in ("error", "warning")]
    if files_not_read:
        counts.append(f"{counted(files_not_read, 'file')} not read")
    return ", ".join(counts)


def _whole(verdict: RepositoryVerdict) -> list[Block]:
    blocks = _blocks(verdict, [[each] for each in verdict.findings], whole=True)
    blocks += [Text(_what_was_judged(verdict)), *map_blocks(verdict.map, whole=True)]
    if others := verdict.other_values:
        blocks += [Heading("Other values that look like timers, and were not judged"), values_table(others)]
    return blocks


def _on_one_screen(verdict: RepositoryVerdict) -> list[Block]:
    """As many groups of findings as fit, and at least one."""
    groups = _grouped(verdict.findings)
    count = min(len(groups), MOST_LINES)
    blocks = _with_the_first(count, groups, verdict)
    while count > 1 and not _fits_on_a_screen(blocks):
        count -= 1
        blocks = _with_the_first(count, groups, verdict)
    return blocks


def _fits_on_a_screen(blocks: Sequence[Block]) -> bool:
    lines = as_text(blocks).split("\n")
    return _BANNER_LINES + len(lines) <= MOST_LINES


def _grouped(findings: Sequence[Finding]) -> list[Group]:
    """The findings that are not waived, with the groups that most need a place on the screen first."""
    alike: dict[Hashable, list[Finding]] = {}
    for each in findings:
        if not each.remark.startswith(WAIVED):
            alike.setdefault((each.severity, each.text, each.remark, each.is_likely), []).append(each)
    return sorted(alike.values(), key=_most_needed_first)


def _most_needed_first(group: Group) -> tuple[bool, bool, bool]:
    first = group[0]
    return first.severity != "error", not first.is_a_change, first.rule != "stand_in"


def _with_the_first(count: int, groups: Sequence[Group], verdict: RepositoryVerdict) -> list[Block]:
    if left_out := sum(map(len, groups[count:])):
        hint = f"--all shows {counted(left_out, 'more finding')}."
    else:
        hint = "--all lists all that was found."
    return [*_blocks(verdict, groups[:count], whole=False), Text(f"{_what_was_judged(verdict)} {hint}")]


def _blocks(verdict: RepositoryVerdict, groups: Sequence[Group], *, whole: bool) -> list[Block]:
    """The errors, their remedies, and then the rest."""
    ordered = sorted(groups, key=lambda group: SEVERITIES.index(group[0].severity))
    errors = [_row(group) for group in ordered if group[0].severity == "error"]
    others = [_row(group) for group in ordered if group[0].severity != "error"]
    for name, waiver in verdict.repository.corrections.config.plan.waive.items():
        others.append(("WAIVER", f"{name} ({waiver.source}): {waiver.value}", []))
    blocks: list[Block] = []
    if errors:
        blocks.append(Findings(errors))
    if verdict.remedies:
        blocks.append(_remedies(verdict, whole=whole))
    if others:
        blocks.append(Findings(others))
    return blocks


def _remedies(verdict: RepositoryVerdict, *, whole: bool) -> Block:
    shown = verdict.remedies if whole else verdict.remedies[:MOST_REMEDIES]
    clear_every_error = all(each.passes_with for each in verdict.findings if each.severity == "error")
    is_enough = clear_every_error and shown == verdict.remedies
    label = "To pass" if is_enough else "In part"
    return remedy_block(label, shown, whole)


def _row(group: Group) -> Row:
    first, *others = group
    place = ""
    if first.source and first.source != BASELINE:
        place = first.source.place
    below = []
    if first.rule != "stand_in":  # Its text names the file already.
        below.append(f"{place}  {_why(first)}".strip())
    other_places = dict.fromkeys(each.source.place for each in others if each.source)
    if elsewhere := [each for each in other_places if each != place]:
        below.append(f"Also at {some_of(elsewhere, MOST_PLACES)}.")
    below.append(first.way_out)
    return first.severity.upper(), first.text, list(filter(None, below))


def _why(finding: Finding) -> str:
    doubt = LIKELY if finding.is_likely else ""
    return " ".join(filter(None, (finding.detail, doubt, finding.remark)))


def _what_was_judged(verdict: RepositoryVerdict) -> str:
    found = verdict.map
    if not found.ways:
        return f"It looked at {looked_at(found)}, and found no call of a model and no queued job."
    unknown = sum("timeout" in each.unknown for each in found.judged)
    unread = f", and could not read the limit of {unknown:,} more" * bool(unknown)
    return f"It judged {counted(len(found.judged) - unknown, 'timer')}{unread}; `calibrate timers` draws them."


def _data(verdict: RepositoryVerdict, *, whole: bool, has_logs: bool) -> dict[str, Any]:
    return {
        "verdict": _word(verdict).lower(),
        "basis": _basis(verdict, has_logs=has_logs),
        "assumed": [each.key(key) for each in verdict.map.judged for key in each.defaulted],
        "findings": list(map(finding_data, verdict.findings)),
        "remedies": list(map(remedy_data, verdict.remedies)),
        "unjudged": list(map(_unjudged_data, _unjudged(verdict, whole=whole))),
        "nothing_taken_from": [],
        "waivers": waiver_data(verdict.repository.corrections.config.plan),
        "containers": [],
        **map_data(verdict.map, verdict.repository.folder),
    }


def _basis(verdict: RepositoryVerdict, *, has_logs: bool) -> str:
    if has_logs:
        return "observed"
    if any(each.load.takes for each in verdict.map.judged):
        return "declared"
    return "built-in"


def _unjudged(verdict: RepositoryVerdict, *, whole: bool) -> list[ChangedValue]:
    """The values that no timer has taken: those that have changed, and if `whole` also the rest."""
    values = list(verdict.changed)
    if whole:
        changed_lines = {each.place.place for each in verdict.changed}
        rest = [each for each in verdict.other_values if each.place.place not in changed_lines]
        values += [ChangedValue(each.place, each.value, was=None) for each in rest]
    return values


def _unjudged_data(value: ChangedValue) -> dict[str, Any]:
    return {
        "source": str(value.place),
        "name": value.place.variable,
        "value": value.value,
        "was": value.was,
        "reason": "no timer that was found takes it",
    }
