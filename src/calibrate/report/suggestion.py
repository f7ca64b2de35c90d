"""The report of `calibrate suggest`."""

from collections.abc import Iterator
from typing import Any

from calibrate.advice.gate.advise import GateEvidence
from calibrate.advice.gate.hold import Holds
from calibrate.advice.result import EARLIER_SHARE, Advice
from calibrate.advice.suggest import Suggestion
from calibrate.config.durations import spoken
from calibrate.config.keys import key_named, shown, value_of
from calibrate.history.metrics.metric import spoken_metric
from calibrate.report.document import Block, Bullets, Heading, Report, Table, Text
from calibrate.text import counted, percent

_LANDMARK_GATES = (60.0, 120.0, 240.0, 300.0, 900.0)
_STATUS = {"measured": "measured", "lower_bound": "lower bound", "insufficient": "too little data"}


def suggestion_report(suggestion: Suggestion, notes: list[str]) -> Report:
    inputs = suggestion.inputs
    nouns = {"checkins": "check-in", "sessions": "session", "tool_calls": "tool call"}
    read = ", ".join(counted(inputs[name], noun) for name, noun in nouns.items() if inputs[name]) or "loop events alone"
    skipped = f" ({counted(inputs['skipped'], 'bad row')} skipped)" if inputs["skipped"] else ""
    holds = _holds(suggestion.gate.evidence) if suggestion.gate.evidence else []
    data = {
        "inputs": dict(inputs),
        "settings": {advice.key: _entry(advice, suggestion) for advice in suggestion.advice},
        "proof": [vars(line) for line in suggestion.proof],
        "gate_holds": [dict(zip(("gate", "open_share", "hold_p95_s"), row, strict=True)) for row in holds],
        "uninformed": {key: log for log, keys in suggestion.uninformed.items() for key in keys},
        "warnings": [*notes, *suggestion.warnings],
    }
    return Report(f"Advice from {read}{skipped}", list(_blocks(suggestion, holds)), data)


def _entry(advice: Advice, suggestion: Suggestion) -> dict[str, Any]:
    fields = ("value", "low", "high", "status", "samples", "reason")
    return {**{name: getattr(advice, name) for name in fields}, "current": value_of(suggestion.settings, advice.key)}


def _holds(evidence: GateEvidence) -> list[tuple[float, float, float]]:
    rows = []
    for gate in sorted({*_LANDMARK_GATES, evidence.current, evidence.proposed}):
        holds = Holds(evidence.attended, gate)
        rows.append((gate, holds.open_share, holds.quantile()))
    return rows


def _blocks(suggestion: Suggestion, holds: list[tuple[float, float, float]]) -> Iterator[Block]:
    if suggestion.advice:
        rows = [_row(advice, suggestion) for advice in suggestion.advice]
        yield Table(("setting", "current", "proposed", "safe range", "samples", "status"), rows)
        yield Heading("Why")
        keys_by_reason: dict[str, list[str]] = {}
        for advice in suggestion.advice:
            keys_by_reason.setdefault(advice.reason, []).append(advice.key)
        yield Bullets([f"{', '.join(keys)}: {reason}" for reason, keys in keys_by_reason.items()])
    if evidence := suggestion.gate.evidence:
        gaps = counted(len(evidence.attended), "gap")
        yield Heading(f"How long each gate holds a nudge, over all {gaps} pooled")
        marks = (("current", evidence.current), ("proposed", evidence.proposed))
        rows = [
            (spoken(gate), percent(share), f"{hold:,.0f} s", ", ".join(name for name, value in marks if value == gate))
            for gate, share, hold in holds
        ]
        yield Table(("gate.timeout", "open", "p95 hold", ""), rows)
        yield Text(f"The range and the proof go by {evidence.judged_by}.")
    if suggestion.proof:
        yield Heading(f"Proof, replayed on the later {percent(1 - EARLIER_SHARE)} of the log")
        rows = [
            (line.what, spoken_metric(line.metric, line.current), spoken_metric(line.metric, line.proposed))
            for line in suggestion.proof
        ]
        yield Table(("", "current", "proposed"), rows)
    if suggestion.warnings:
        yield Heading("Warnings")
        yield Bullets(suggestion.warnings)
    if suggestion.uninformed:
        yield Heading("These logs say nothing about")
        yield Bullets([f"{', '.join(keys)}: give {log}" for log, keys in suggestion.uninformed.items()])


def _row(advice: Advice, suggestion: Suggestion) -> tuple[str, ...]:
    key = advice.key

    def end(value: float) -> str:
        return shown(key, float(round(value))) if key_named(key).about.is_duration else f"{round(value, 2):g}"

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
    return advice.key, current, proposed, safe, f"{advice.samples:,}", _STATUS[advice.status]
