"""Recognising a table from the names of its columns."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from calibrate.model.durations import UNITS

# Best first.
SYNONYMS = {
    "timestamp": "timestamp ts datetime date_time time_stamp time at when created_at started_at start_time start "
    "event_time logged_at checkin checkin_time check_in epoch unix_time ended_at finished_at",
    "date": "date day",
    "agent": "agent agent_id agent_name pod pane terminal",
    "kind": "kind event event_type type action activity",
    "outcome": "outcome status",
    "backend": "backend model provider",
    "harness": "harness",
    "run_type": "run_type runtype session_type",
    "task": "task category task_type task_name",
    "duration_s": "duration duration_s elapsed runtime wall_time seconds latency end_to_end_latency e2e_latency "
    "total_latency response_time request_duration",
    "exit_code": "exit_code returncode",
    "failure_reason": "failure_reason reason end_reason exit_reason",
    "timed_out": "timed_out timedout is_timeout",
    "success": "success succeeded ok",
    "session": "session session_id sessionid run run_id conversation trace_id",
    "tool": "tool tool_name function",
    "args": "args arguments input tool_input parameters params",
    "result": "result output observation tool_result",
    "error": "error is_error failed",
    "text": "text",
    "turn": "turn turn_id",
    "round": "round round_id",
    "end": "end end_time ended_at finished_at",
    "name": "name call call_name span_name operation endpoint",
    "first_output_s": "first_output ttft time_to_first_token time_to_first_chunk first_token",
    "error_code": "error_code status_code http_status error_type",
    "id": "id span_id call_id",
    "parent": "parent parent_id parent_span_id",
}
_OF_CALLS_ALONE = ("first_output_s", "error_code", "id", "parent")
_NAMES = {ours: theirs.split() for ours, theirs in SYNONYMS.items()}


@dataclass(frozen=True)
class Layout:
    """`columns` maps our names to positions.

    `kind` is checkins, sessions, tool_calls or calls, or None with a `problem`.
    """

    columns: Mapping[str, int]
    kind: str | None
    problem: str = ""
    duration_unit_s: float = 1.0
    named: frozenset[str] = frozenset()  # Those that the user named.
    first_output_unit_s: float = 1.0


def normal(name: object) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", unicodedata.normalize("NFKC", str(name)))
    return re.sub(r"[\W_]+", "_", spaced.lower()).strip("_")


def layout_of(header: Sequence[object], overrides: Mapping[str, str]) -> Layout:
    names = [normal(name) for name in header]
    columns = {ours: names.index(normal(theirs)) for ours, theirs in overrides.items() if normal(theirs) in names}
    named = frozenset(columns)
    _add_synonyms(columns, names)
    _reassign_ambiguous(columns, names)
    unit = _unit(columns, names, "duration_s")
    has_status = "outcome" in columns and names[columns["outcome"]] == "status" and "outcome" not in named
    kind, missing = _kind(columns, has_status)
    if _holds_calls(columns, kind, missing):
        return Layout(columns, "calls", "", unit, named, _unit(columns, names, "first_output_s"))
    if not (kind == "sessions" and "duration_s" in columns and "backend" not in columns):
        columns.pop("name", None)
    columns = {ours: position for ours, position in columns.items() if ours not in _OF_CALLS_ALONE}
    if kind == "tool_calls" and has_status:
        columns["call_status"] = columns.pop("outcome")
    if kind == "checkins" and _is_application_log(columns, names):
        return Layout({"timestamp": 0}, None, "this looks like an application's log, not like a human's check-ins")
    if kind == "checkins" and "agent" not in columns and "session" in columns:
        columns["agent"] = columns["session"]
    if not columns:
        return Layout(columns, None, "nothing in it is named as a timestamp, an outcome or a tool; see --column")
    if missing:
        problem = f"no {missing} column; name it with --column {missing}=YOURS"
        return Layout(columns, None, f"this looks like {kind.replace('_', ' ')}, but has {problem}")
    return Layout(columns, kind, duration_unit_s=unit, named=named)


def _unit(columns: Mapping[str, int], names: Sequence[str], ours: str) -> float:
    return UNITS.get(names[columns[ours]].rpartition("_")[2], 1.0) if ours in columns else 1.0


def _holds_calls(columns: Mapping[str, int], otherwise: str, missing: str | None) -> bool:
    """Durations that make no table of another kind, or that have a column which only calls have."""
    if "duration_s" not in columns:
        return False
    if otherwise == "sessions":
        return bool(missing or "first_output_s" in columns or {"name", "parent"} <= columns.keys())
    return bool(missing) and "args" not in columns


def _stem(name: str) -> str:
    """The name without the unit, or UTC, that follows it. Empty if neither does."""
    stem, _, suffix = name.rpartition("_")
    return stem if suffix in UNITS or suffix == "utc" else ""


def _add_synonyms(columns: dict[str, int], names: Sequence[str]) -> None:
    """Give each of our names that has no column yet the free one that matches its best synonym."""
    positions: dict[str, list[int]] = {}
    for position, name in enumerate(names):
        for spelling in (name, _stem(name)):
            positions.setdefault(spelling, []).append(position)
    for ours, synonyms in _NAMES.items():
        matches = [position for synonym in synonyms for position in positions.get(synonym, ())]
        free = [position for position in matches if position not in columns.values()]
        if free:
            columns.setdefault(ours, free[0])


def _reassign_ambiguous(columns: dict[str, int], names: Sequence[str]) -> None:
    """What some columns mean depends on which others there are."""
    if "date" in columns and "timestamp" not in columns:
        columns["timestamp"] = columns.pop("date")
    if "backend" in columns and names[columns["backend"]] != "model":
        columns.pop("harness", None)
    if "outcome" not in columns and "tool" not in columns and "result" in columns:
        columns["outcome"] = columns.pop("result")


def _is_application_log(columns: Mapping[str, int], names: Sequence[str]) -> bool:
    has_messages = "level" in names and ("msg" in names or "message" in names)
    return has_messages and "agent" not in columns and "kind" not in columns


def _kind(columns: Mapping[str, int], has_status: bool) -> tuple[str, str | None]:
    """The kind of table, and a column that it must have and lacks."""
    about_runs = columns.keys() & {"backend", "run_type", "duration_s", "exit_code"}
    about_people = columns.keys() & {"agent", "kind"}
    if "tool" in columns or {"session", "args"} <= columns.keys():
        kind, needs = "tool_calls", ["session", "tool", "args"]
    elif "outcome" in columns and (about_runs or not about_people or not has_status):
        kind, needs = "sessions", []
    elif about_runs and not about_people:
        implies_outcome = columns.keys() & {"exit_code", "success", "timed_out"}
        kind = "sessions"
        needs = [] if implies_outcome else ["outcome"]
    else:
        kind, needs = "checkins", ["timestamp"]
    return kind, next((name for name in needs if name not in columns), None)
