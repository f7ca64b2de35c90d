"""The report of `calibrate suggest`."""

from collections.abc import Iterator
from typing import Any

from calibrate.advice.gate.advise import GateEvidence
from calibrate.advice.gate.hold import Holds
from calibrate.advice.result import EARLIER_SHARE, Advice
from calibrate.history.metrics.metric import spoken_metric
from calibrate.model.durations import spoken
from calibrate.model.keys import key_named, shown, spelled, value_of
from calibrate.report.document import Block, Bullets, Decisions, Heading, Lines, Report, Table, Text
from calibrate.report.remedies import remedy_data
from calibrate.report.suggestion_summary import headline, summary_rows
from calibrate.text import counted, listed, percent
from calibrate.verdict.suggestion import Suggestion

_LANDMARK_GATES = (60.0, 120.0, 240.0, 300.0, 900.0)
DRAFT_LINES = 18
_STATUS = {"measured": "measured", "lower_bound": "lower bound", "insufficient": "too little data"}


def suggestion_report(suggestion: Suggestion, notes: list[str], *, whole: bool, how_to_apply: str = "") -> Report:
    """The summary, and with `whole` all that it rests on. The data is always whole."""
    holds = _holds(suggestion.gate.evidence) if suggestion.gate.evidence else []
    data = {
        "inputs": dict(suggestion.inputs),
        "settings": {advice.key: _entry(advice, suggestion) for advice in suggestion.advice},
        "remedies": list(map(remedy_data, suggestion.remedies)),
        "look": [_fields(look, "kind", "subject", "message") for look in suggestion.looks],
        "proof": [_fields(line, "what", "metric", "current", "proposed") for line in suggestion.proof],
        "proof_values": suggestion.proof_values,
        "gate_holds": [dict(zip(("gate", "open_share", "hold_p95_s"), row, strict=True)) for row in holds],
        "uninformed": {key: log for log, keys in suggestion.uninformed.items() for key in keys},
        "warnings": [*notes, *(f"{look.subject}: {look.message}" for look in suggestion.looks if look.kind == "drift")],
    }
    rows = summary_rows(suggestion)
    blocks: list[Block] = [Decisions(rows)] if rows else []
    if suggestion.draft:
        data["draft"] = suggestion.draft
        blocks += _draft(suggestion.draft.splitlines(), whole)
    closing = [] if whole or not rows else ["--all gives the reasons, the safe ranges and the proof."]
    if how_to_apply and suggestion.values_to_write():
        closing.insert(0, f"Apply with {how_to_apply}.")
    if closing:
        blocks.append(Text(" ".join(closing)))
    if whole or not rows:
        blocks += _details(suggestion, holds)
    return Report(f"{headline(suggestion)}, from {_what_was_read(suggestion)}", blocks, data)


def _draft(lines: list[str], whole: bool) -> Iterator[Block]:
    if not whole and len(lines) > DRAFT_LINES:
        lines[DRAFT_LINES:] = [f"... {counted(len(lines) - DRAFT_LINES, 'more line')}"]
    yield Text(
        "No timers are declared, so this tree is drafted from the calls. `calibrate init --from` writes a draft."
    )
    yield Lines(lines)


def _what_was_read(suggestion: Suggestion) -> str:
    if not (inputs := suggestion.inputs):
        return "the config alone" if all(not each.samples for each in suggestion.advice) else "the declared workload"
    nouns = {"checkins": "check-in", "sessions": "session", "tool_calls": "tool call", "calls": "timed call"}
    read = listed([counted(inputs[name], noun) for name, noun in nouns.items() if inputs[name]]) or "loop events alone"
    return f"{read} ({counted(inputs['skipped'], 'bad row')} skipped)" if inputs["skipped"] else read


def _fields(record: object, *names: str) -> dict[str, Any]:
    return {name: getattr(record, name) for name in names}


def _entry(advice: Advice, suggestion: Suggestion) -> dict[str, Any]:
    entry = _fields(advice, "action", "value", "best", "low", "high", "status", "samples", "reason", "gain", "cost")
    if (name := suggestion.name_of(advice.key)) != advice.key:
        entry["variable"] = name
    return entry | {"current": value_of(suggestion.settings, advice.key)}


def _holds(evidence: GateEvidence) -> list[tuple[float, float, float]]:
    def row(gate: float) -> tuple[float, float, float]:
        holds = Holds(evidence.attended, gate)
        return gate, holds.open_share, holds.quantile()

    return list(map(row, sorted({*_LANDMARK_GATES, evidence.current, evidence.proposed})))


def _details(suggestion: Suggestion, holds: list[tuple[float, float, float]]) -> Iterator[Block]:
    if suggestion.advice:
        rows = [_row(advice, suggestion) for advice in suggestion.advice]
        yield Heading("Every setting")
        yield Table(("setting", "action", "current", "advised", "fitted", "safe range", "samples", "status"), rows)
        yield Heading("Why")
        keys_by_reason: dict[str, list[str]] = {}
        for advice in suggestion.advice:
            keys_by_reason.setdefault(advice.reason, []).append(suggestion.name_of(advice.key))
        yield Bullets([f"{', '.join(keys)}: {reason}" for reason, keys in keys_by_reason.items()])
    if evidence := suggestion.gate.evidence:
        gaps = counted(len(evidence.attended), "gap")
        yield Heading(f"How long each gate holds a nudge, over all {gaps} pooled")
        marks = (("current", evidence.current), ("proposed", evidence.proposed))
        rows = [
            (spoken(gate), percent(share), spoken(hold), ", ".join(name for name, value in marks if value == gate))
            for gate, share, hold in holds
        ]
        yield Table(("gate.timeout", "open", "p95 hold", ""), rows)
        yield Text(f"The range goes by {evidence.judged_by}.")
    if suggestion.proof:
        yield Heading(f"Proof: advice from the earlier {percent(EARLIER_SHARE)} of the log alone, replayed on the rest")
        rows = [
            (line.what, spoken_metric(line.metric, line.current), spoken_metric(line.metric, line.proposed))
            for line in suggestion.proof
        ]
        yield Table(("", "current", "proposed"), rows)
        yield Text(f"The earlier part proposed {spelled(suggestion.proof_values) or 'no change'}.")
    if suggestion.looks:
        yield Heading("To look at")
        yield Bullets([f"{look.subject}: {look.message}" for look in suggestion.looks])
    if suggestion.uninformed:
        yield Heading("These logs say nothing about")
        yield Bullets([f"{', '.join(keys)}: give {log}" for log, keys in suggestion.uninformed.items()])


def _row(advice: Advice, suggestion: Suggestion) -> tuple[str, ...]:
    key = advice.key

    def end(value: float) -> str:
        return (
            shown(key, float(round(value, 2 if value < 10 else 0)))
            if key_named(key).about.is_duration
            else f"{round(value, 2):g}"
        )

    if advice.low is None:
        safe = "-"
    elif advice.high is None:
        safe = f"over {end(advice.low)}"
    else:
        safe = f"{end(advice.low)} to {end(advice.high)}"
    proposed = "none" if advice.value is None else shown(key, advice.value)
    if advice.status == "lower_bound":
        proposed = f"at least {proposed}"
    current = shown(key, value_of(suggestion.settings, advice.key))
    fitted = "-" if advice.best is None else shown(key, advice.best)
    return (
        suggestion.name_of(key),
        advice.action,
        current,
        proposed,
        fitted,
        safe,
        f"{advice.samples:,}",
        _STATUS[advice.status],
    )
