"""Turning the rows of any table into check-ins, sessions or tool calls."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from calibrate.config.durations import parse_duration
from calibrate.errors import InputError
from calibrate.logs.checkins import GLANCES
from calibrate.logs.columns import Layout, normal
from calibrate.logs.tables import UNRECOGNISED, Collector, Session, ToolCall, fingerprint
from calibrate.logs.times import Times
from calibrate.supervision.session import TIMEOUT_CODES
from calibrate.text import quoted

Cells = Sequence[object]
Rows = Callable[[], Iterable[tuple[str, Cells | ValueError]]]
"""Gives each row with its place, afresh at each call. A row that cannot be split is an error."""

_BLANKS = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "null", "none"})
_FALSE = _BLANKS | {"false", "f", "no", "n", "0", "0.0", "off"}
_OUTCOMES = {
    word: outcome
    for outcome, words in {
        "success": "success successful succeeded ok pass passed complete completed done resolved productive",
        "failure": "failure fail failed error errored crashed violated_policy",
        "timeout": "timeout timeouts time_out timed_out timedout deadline_exceeded killed sigterm sigkill",
        "noop": "noop",
        "stopped": "stopped cancelled canceled",
        "unknown": "unknown",
    }.items()
    for word in words.split()
}


def read_rows(path: Path, layout: Layout, rows: Rows, into: Collector, separator: str = ",") -> None:
    def column() -> Iterator[tuple[str, object]]:
        return ((place, reader.stamp(cells)) for place, cells in rows() if not isinstance(cells, ValueError))

    if separator == ";" and layout.kind == "sessions" and "duration_s" in layout.columns:
        _refuse_doubtful_marks(rows, layout.columns["duration_s"])
    reader = RowReader(layout, Times(into.options.zone, into.options.date_order, column), into, separator)
    read = {"checkins": reader.checkin, "sessions": reader.session, "tool_calls": reader.tool_call}[layout.kind or ""]
    for place, cells in rows():
        try:
            if isinstance(cells, ValueError):
                raise cells
            read(cells)
        except ValueError as error:
            into.skip(place, error)
    into.require_mostly_good(path)


def _refuse_doubtful_marks(rows: Rows, position: int) -> None:
    """Semicolons go with either style of number. Among whole numbers under 1000, "1.800" could be in both."""
    doubt, whole = None, False
    for place, cells in rows():
        text = "" if isinstance(cells, ValueError) or position >= len(cells) else str(cells[position]).strip()
        if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text):
            doubt = doubt or f"{place}: the mark in {quoted(text)} could be for decimals or for thousands"
        elif re.fullmatch(r"\d{1,3}", text):
            whole = True
        elif re.fullmatch(r"\d{4,}|\d+[.,]\d+", text):
            return
    if doubt and whole:
        raise InputError(f"{doubt}; save the durations without thousands separators, or all with their decimals")


def note_missing_columns(path: Path, layout: Layout, into: Collector) -> None:
    into.named |= layout.named
    if layout.kind == "checkins" and "outcome" in layout.columns:
        into.note(f"{path} is read as a human's check-ins; if its rows are sessions, add --column outcome=status")
    if layout.kind == "checkins" and "agent" not in layout.columns:
        into.note(f"{path} has no agent column: if it merges several terminals, they look like one busy one")
    if layout.kind == "tool_calls" and "result" not in layout.columns:
        into.note(f"{path} has no result column: a repeated call counts as a repeat even if its result changed")


@lru_cache(maxsize=1024)
def outcome_of(word: str) -> str | None:
    return _OUTCOMES.get(plain := normal(word)) or ("timeout" if re.search(r"(?<!no_)timed?_?out", plain) else None)


class RowReader:
    def __init__(self, layout: Layout, times: Times, into: Collector, separator: str = ",") -> None:
        self._columns, self._unit_s = layout.columns, layout.duration_unit_s
        self._times, self._into, self._separator = times, into, separator

    def stamp(self, cells: Cells) -> object:
        """The row's time, from one column or from a date and a time of day."""
        stamp = self._cell(cells, "timestamp")
        if "date" in self._columns and re.match(r"\s*\d\d?:\d\d", str(stamp)):
            return f"{self._name(cells, 'date')} {stamp}"
        return stamp

    def checkin(self, cells: Cells) -> None:
        if _is_blank(stamp := self.stamp(cells)):
            raise ValueError("the timestamp is missing")
        glance = self._name(cells, "kind").lower() in GLANCES
        self._into.checkin(self._times.parse(stamp), self._name(cells, "agent"), glance)

    def session(self, cells: Cells) -> None:
        backend = ":".join(filter(None, (self._name(cells, "harness"), self._name(cells, "backend"))))
        time, duration = self._time(self.stamp(cells)), self._duration(self._cell(cells, "duration_s"))
        if duration is None and time and (end := self._time(self._cell(cells, "end"))) and end > time:
            duration = end - time
        names = backend, self._name(cells, "run_type"), self._name(cells, "task")
        self._into.sessions.append(Session(self._outcome(cells), time, *names, duration))

    def tool_call(self, cells: Cells) -> None:
        session, tool = self._name(cells, "session"), self._name(cells, "tool")
        if not (session and tool):
            raise ValueError(f"the {'tool' if session else 'session'} is missing")
        call = ToolCall(
            session,
            tool,
            fingerprint(self._cell(cells, "args")),
            fingerprint(self._cell(cells, "result"), mask=True),
            self._flag(cells, "error") or outcome_of(self._name(cells, "call_status")) in ("failure", "timeout"),
            fingerprint(self._cell(cells, "text"), mask=True),
            self._name(cells, "turn"),
            self._name(cells, "round"),
            self._time(self.stamp(cells)),
            self._time(self._cell(cells, "end")),
            outcome_of(self._name(cells, "outcome")) or "",
        )
        self._into.tool_calls.append(call)

    def _cell(self, cells: Cells, name: str) -> object:
        position = self._columns.get(name)
        return cells[position] if position is not None and position < len(cells) else None

    def _name(self, cells: Cells, name: str) -> str:
        cell = self._cell(cells, name)
        return "" if cell is None else str(cell).strip()

    def _flag(self, cells: Cells, name: str) -> bool:
        return str(self._cell(cells, name) or "").strip().lower() not in _FALSE

    def _time(self, value: object) -> float | None:
        return None if _is_blank(value) else self._times.parse(value)

    def _outcome(self, cells: Cells) -> str:
        word, code = self._name(cells, "outcome"), self._name(cells, "exit_code").removesuffix(".0")
        if code in map(str, TIMEOUT_CODES) and outcome_of(word) != "stopped":
            return "timeout"
        if outcome_of(self._name(cells, "failure_reason")) == "timeout" or self._flag(cells, "timed_out"):
            return "timeout"
        if not word and self._name(cells, "success"):
            return "success" if self._flag(cells, "success") else "failure"
        if not word and not code and self._name(cells, "timed_out"):
            return "unknown"
        if not word and code:
            return "success" if code == "0" else "failure"
        if (outcome := outcome_of(word)) is None:
            self._into.unknown_outcomes[word] += 1
        return outcome or UNRECOGNISED

    def _duration(self, value: object) -> float | None:
        """None for a blank, and for 0, which logs write when they do not know."""
        if _is_blank(value):
            return None
        if not isinstance(value, str):
            return parse_duration(value, self._unit_s) or None
        text = re.sub(r"(?<=\d)[\s'\u2019](?=\d{3}\b)", "", value.strip())
        if clock := re.fullmatch(r"(\d+):(\d\d):(\d\d(?:\.\d+)?)", text):
            text = f"{clock[1]}h{clock[2]}m{clock[3]}s"
        elif re.fullmatch(r"\d+(\.\d+)?[eE][+-]?\d+", text):
            return parse_duration(float(text), self._unit_s) or None
        elif re.fullmatch(r"[1-9]\d{0,2},\d{3}", text) and self._separator not in ",;":
            raise ValueError(f"the comma in {quoted(text)} could mark decimals or thousands")
        elif re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?", text) and (self._separator != ";" or "." in text):
            text = text.replace(",", "")
        elif "," in text:
            text = text.replace(".", "").replace(",", ".")
        return parse_duration(text, self._unit_s) or None


def _is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and value.strip().lower() in _BLANKS)
