"""Whether a table really is what its columns suggest. Many a file has a time, or a status, and is no log of ours."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from calibrate.errors import NotALog
from calibrate.logs.cells import Cells, NamedCells, is_blank, outcome_of
from calibrate.logs.checkins import GLANCES
from calibrate.logs.columns import Layout, normal
from calibrate.logs.tables import Collector
from calibrate.logs.times import is_time

SAMPLE = 200
_SPOKEN = {"checkins": "check-ins", "sessions": "sessions", "tool_calls": "tool calls", "calls": "calls"}
_OF_SESSIONS = {"outcome", "backend", "harness", "run_type", "task", "duration_s", "session", "end"}
_OF_SESSIONS |= {"exit_code", "failure_reason", "timed_out", "success"}
_OF_CALLS = {"backend", "tool", "name", "first_output_s", "error_code", "parent", "outcome"}
_MEASUREMENT = re.compile(r"(^|_)(cpu|mem|memory|rss|disk|load|percent|pct|bytes|mb|usage|value|metric|restarts)(_|$)")
_PERCENTILE = re.compile(r"(^|_)p(50|9[059]9?)(_|$)|^9[059]$")
_PRICE = re.compile(r"(^|_)(cost|usd|price|amount)(_|$)")
_OTHER_SOURCES = (
    ("an application's log", {"level", "severity", "levelname"}, {"msg", "message"}),
    ("a web server's log", {"method", "request_method"}, {"path", "url", "uri"}),
)
_SPEAKERS = {"role", "type", "kind", "event", "event_type", "source", "author", "sender", "speaker", "actor", "from"}
_MACHINE = re.compile(
    r"(assistant|model|gemini|ai|llm|bot)(_\w+)?|agent(_message|_step)?|tool|observation"
    r"|(tool|function)_(use|call|result|output|response|execution)\w*"
)
_HUMAN = {
    *GLANCES,
    "typing",
    "type",
    "typed",
    "key",
    "keypress",
    "input",
    "prompt",
    "reply",
    "checkin",
    "user",
    "human",
}
_OF_TRANSCRIPTS = {"parts", "messages", "tool_calls", "completion", "response", "observation", "thought", "payload"}
_OF_TRANSCRIPTS |= {"span_id", "trace_id", "resource_spans", "resource_logs", "resource_metrics"}
_TEXTS = {"content", "message", "text"}
_DEEPEST = 4


def admit(path: Path, layout: Layout, header: Sequence[object], sample: Sequence[Cells], into: Collector) -> None:
    """Raises `NotALog` for a table that is not to be read. `sample` has its first rows."""
    names = [normal(name) for name in header]
    rows = [NamedCells(layout.columns, cells) for cells in sample]
    if layout.kind == "checkins" and _is_a_transcript(layout, names, rows):
        raise NotALog(
            f"{path}: looks like a trace or a transcript in a form that we do not know, whose rows are not all a "
            "human's; for check-ins, export the times of the human's messages alone"
        )
    if layout.kind in ("checkins", "sessions") and (percentile := next(filter(_PERCENTILE.search, names), None)):
        raise NotALog(
            f"{path}: its column {percentile[:40]} shows that each row sums up many calls; give the calls themselves, "
            "a histogram, or the summary of a load test, such as Locust's _stats.csv"
        )
    doubts = {"checkins": _about_checkins, "sessions": _about_sessions, "calls": _about_calls}
    if layout.kind in doubts and (
        doubt := doubts[layout.kind](layout, names, rows) or _about_its_source(layout, names)
    ):
        if into.is_in_a_folder:
            raise NotALog(f"{path}: {doubt}; to have it read, name it directly")
        into.warn(f"is read as {_SPOKEN[layout.kind]}, but {doubt}")
    into.read_as = _SPOKEN[layout.kind or ""]
    _note_missing_columns(path, layout, into)


def _is_a_transcript(layout: Layout, names: Sequence[str], rows: Sequence[NamedCells]) -> bool:
    fields = [field for row in rows for pair in zip(names, row.cells, strict=False) for field in _fields(*pair)]
    if any(name in _SPEAKERS and _MACHINE.fullmatch(normal(value)[:40]) for name, value in fields):
        return True
    if "kind" in layout.columns and all(normal(row.text("kind")) in _HUMAN for row in rows):
        return False
    present = {name for name, _ in fields}
    has_no_agent = layout.columns.get("agent") in (None, layout.columns.get("session"))
    is_typed_text = "kind" in layout.columns and has_no_agent and present & _TEXTS
    return bool(present & _OF_TRANSCRIPTS or is_typed_text)


def _fields(name: str, value: object, depth: int = 0) -> Iterator[tuple[str, object]]:
    """With those inside it, which JSON can have."""
    yield name, value if isinstance(value, str) and len(value) < 100 else ""
    if depth < _DEEPEST and isinstance(value, dict):
        for key, inner in value.items():
            yield from _fields(normal(key), inner, depth + 1)
    elif depth < _DEEPEST and isinstance(value, list) and value:
        yield from _fields(name, value[0], depth + 1)


def _about_its_source(layout: Layout, names: Sequence[str]) -> str | None:
    """Such logs have a pod, a status or a task too."""
    if "outcome" in names or layout.named or layout.kind == "calls":
        return None
    for source, first, second in _OTHER_SOURCES:
        if first.intersection(names) and second.intersection(names):
            return f"it looks like {source}"
    if "duration_s" not in layout.columns and (price := next(filter(_PRICE.search, names), None)):
        return f"its column {price[:40]} suggests a bill"
    return None


def _about_checkins(layout: Layout, names: Sequence[str], rows: Sequence[NamedCells]) -> str | None:
    times = {layout.columns.get(name) for name in ("timestamp", "date")}
    others = [name for position, name in enumerate(names) if name and position not in times]
    has_an_agent = layout.columns.get("agent") not in (None, layout.columns.get("session"))
    if layout.named & {"agent", "kind"}:
        return None
    if measured := next(filter(_MEASUREMENT.search, others), None):
        return f"its column {measured[:40]} suggests a machine's measurements"
    if others and not has_an_agent and "kind" not in layout.columns:
        return f"nothing shows a human in it: it has no agent or kind column, and has {others[0][:40]}"
    if not others and "date" not in layout.columns and _mostly_not([is_time(row.text("timestamp")) for row in rows]):
        return "most of its lines are not times"
    return None


def _about_sessions(layout: Layout, names: Sequence[str], rows: Sequence[NamedCells]) -> str | None:
    its_own = sorted(layout.columns.keys() & _OF_SESSIONS)
    outcome = names[layout.columns["outcome"]] if "outcome" in layout.columns else ""
    if outcome == "outcome" or "outcome" in layout.named:
        return None
    if len(its_own) < 2:
        column = names[layout.columns[its_own[0]]]
        return f"only its column {column} suggests sessions, with no outcome, backend or duration"
    words = [row.text("outcome") for row in rows if not is_blank(row.value("outcome"))]
    if words and not any(map(outcome_of, words)) and its_own == ["duration_s", "outcome"]:
        return f"its column {outcome} holds no word for an outcome that we know"
    return None


def _about_calls(layout: Layout, names: Sequence[str], rows: Sequence[NamedCells]) -> str | None:
    if layout.columns.keys() & _OF_CALLS or layout.named or len(names) == len(layout.columns):
        return None
    return f"only its column {names[layout.columns['duration_s']]} suggests calls, with no name, model or tool"


def _mostly_not(flags: Sequence[bool]) -> bool:
    return 2 * sum(flags) < len(flags)


def _note_missing_columns(path: Path, layout: Layout, into: Collector) -> None:
    into.named |= layout.named
    if layout.kind == "checkins" and "outcome" in layout.columns:
        into.note(f"{path} is read as a human's check-ins; if its rows are sessions, add --column outcome=status")
    if layout.kind == "checkins" and "agent" not in layout.columns:
        into.note(f"{path} has no agent column: if it merges several terminals, they look like one busy one")
    if layout.kind == "calls" and not layout.columns.keys() & {"outcome", "error_code", "error", "success"}:
        into.note(f"{path} is read as calls that all succeeded; if it has outcomes, add --column outcome=YOURS")
    if layout.kind == "tool_calls" and "result" not in layout.columns:
        into.note(f"{path} has no result column: a repeated call counts as a repeat even if its result changed")
