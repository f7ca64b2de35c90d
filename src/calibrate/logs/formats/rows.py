"""Turning the rows of any table into check-ins, sessions, tool calls or calls."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from calibrate.errors import InputError
from calibrate.logs.cells import DECIMAL_COMMAS, Ambiguous, Cells, NamedCells, duration_in, is_blank, outcome_of
from calibrate.logs.checkins import is_a_glance
from calibrate.logs.columns import Layout
from calibrate.logs.formats.call_rows import call_outcome
from calibrate.logs.formats.tool_rows import tool_call_in
from calibrate.logs.lines import MAX_DEPTH
from calibrate.logs.plain_times import plain_times
from calibrate.logs.tables import UNRECOGNISED, Collector, Session
from calibrate.logs.timed_calls import TimedCall
from calibrate.logs.times import Times
from calibrate.supervision.session import TIMEOUT_CODES
from calibrate.text import quoted

COMMENT_MARKS = ("# ", "```")
Columns = Sequence[Sequence[str]]
Row = tuple[str, Cells | ValueError]
Rows = Callable[[], Iterable[Row]]
"""Gives each row with its place, afresh at each call. A row that cannot be split is an error."""


def read_rows(
    path: Path,
    layout: Layout,
    rows: Rows,
    into: Collector,
    separator: str = ",",
    left_over: Iterable[Row] | None = None,
) -> None:
    """All the `rows`, or only those that are `left_over` once others were taken many at a time."""

    def column() -> Iterator[tuple[str, object]]:
        return ((place, reader.stamp(cells)) for place, cells in rows() if not isinstance(cells, ValueError))

    if separator == ";" and layout.kind in ("sessions", "calls") and "duration_s" in layout.columns:
        separator = DECIMAL_COMMAS if _has_decimal_commas(rows, layout.columns["duration_s"]) else separator
    reader = RowReader(layout, Times(into.options.zone, into.options.date_order, column), into, separator)
    readers = {"checkins": reader.checkin, "sessions": reader.session, "tool_calls": reader.tool_call}
    read = readers.get(layout.kind or "") or partial(reader.call, path.name.partition(".")[0])
    for place, cells in left_over or rows():
        try:
            if isinstance(cells, ValueError):
                raise cells
            read(cells)
        except Ambiguous as error:
            raise InputError(f"{place}: {error}") from None
        except ValueError as error:
            into.skip(place, error)
    reader.join_calls()
    into.require_mostly_good(path)


def take_checkins(layout: Layout, into: Collector, columns: Columns) -> bool:
    """A column at a time, for speed. False, with nothing taken, unless each row is a check-in with a plain time."""
    if layout.kind != "checkins" or "date" in layout.columns:
        return False
    if layout.columns["timestamp"] and any(cell.startswith(COMMENT_MARKS) for cell in set(columns[0])):
        return False
    named = {name: columns[position] for name, position in layout.columns.items()}
    if (times := plain_times(named["timestamp"], into.options.zone)) is None:
        return False
    blank = [""] * len(times)
    into.checkins(times, named.get("agent", blank), named.get("kind", blank))
    return True


def _has_decimal_commas(rows: Rows, position: int) -> bool:
    """Semicolons go with either style of number. Among whole numbers under 1000, "1.800" could be in both."""
    doubt, whole, has_no_marks = None, False, False
    for place, cells in rows():
        text = "" if isinstance(cells, ValueError) or position >= len(cells) else str(cells[position]).strip()
        if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text):
            doubt = doubt or f"{place}: the mark in {quoted(text)} could be for decimals or for thousands"
        elif re.fullmatch(r"\d{1,3}", text):
            whole = True
        elif re.fullmatch(r"\d{4,}|\d+[.,]\d+", text):
            if not text.isdigit():
                return "," in text
            has_no_marks = True
    if doubt and whole and not has_no_marks:
        raise InputError(f"{doubt}; save the durations without thousands separators, or all with their decimals")
    return False


def _is_within(inner: TimedCall | None, call: TimedCall) -> bool:
    """A chain of parents that is too long to follow counts as a cycle."""
    for _ in range(MAX_DEPTH):
        if inner is None or inner is call:
            return inner is call
        inner = inner.parent
    return True


class RowReader:
    def __init__(self, layout: Layout, times: Times, into: Collector, separator: str = ",") -> None:
        self._columns, self._unit_s = layout.columns, layout.duration_unit_s
        self._times = times
        self._into = into
        self._separator = separator
        self._first_output_unit_s = layout.first_output_unit_s
        self._calls_by_id: dict[str, TimedCall] = {}
        self._parents: list[tuple[TimedCall, str]] = []

    def stamp(self, cells: Cells) -> object:
        """The row's time, from one column or from a date and a time of day."""
        row = NamedCells(self._columns, cells)
        stamp = row.value("timestamp")
        if "date" in self._columns and re.match(r"\s*\d\d?:\d\d", str(stamp)):
            return f"{row.text('date')} {stamp}"
        return stamp

    def checkin(self, cells: Cells) -> None:
        if is_blank(stamp := self.stamp(cells)):
            raise ValueError("the timestamp is missing")
        row = NamedCells(self._columns, cells)
        self._into.checkin(self._times.parse(stamp), row.text("agent"), is_a_glance(row.text("kind")))

    def session(self, cells: Cells, count: int = 1) -> None:
        row = NamedCells(self._columns, cells)
        backend = ":".join(filter(None, (row.text("harness"), row.text("backend"))))
        time = self._time(self.stamp(cells))
        duration = duration_in(row.value("duration_s"), self._unit_s, self._separator)
        if duration is None and time:
            end = self._time(row.value("end"))
            duration = end - time if end and end > time else None
        outcome, name = self._outcome(row, count), row.text("name")
        labels = backend, row.text("run_type"), row.text("task")
        session = Session(outcome, time, *labels, duration, bool(name), count=count, file=self._into.file)
        self._into.sessions.append(session)
        if name:
            self._into.calls.append(TimedCall(name, duration, time, call_outcome(row) or "success"))

    def call(self, default_name: str, cells: Cells) -> None:
        row = NamedCells(self._columns, cells)
        if (outcome := call_outcome(row)) is None:
            raise ValueError(f"the outcome {quoted(row.text('outcome'))} is not one that we know")
        if outcome == "success" and is_blank(row.value("duration_s")):
            raise ValueError("the duration is missing")
        duration = duration_in(row.value("duration_s"), self._unit_s, self._separator)
        first_output = duration_in(row.value("first_output_s"), self._first_output_unit_s, self._separator)
        kind = "tool" if row.text("tool") else "model" if row.text("backend") else ""
        name = row.text("tool") or row.text("backend") or row.text("name") or default_name
        call = TimedCall(name, duration, self._time(self.stamp(cells)), outcome, first_output, kind, row.text("name"))
        self._into.calls.append(call)
        if row.text("id"):
            self._calls_by_id[row.text("id")] = call
        if row.text("parent"):
            self._parents.append((call, row.text("parent")))

    def join_calls(self) -> None:
        """A call that has calls inside it, and none around it, is a job."""
        for call, parent in self._parents:
            outer = self._calls_by_id.get(parent)
            if outer and not _is_within(outer, call):
                call.parent = outer
        for call, parent in self._parents:
            if call.parent and not call.parent.parent:
                call.parent.session = parent

    def tool_call(self, cells: Cells) -> None:
        row = NamedCells(self._columns, cells)
        call = tool_call_in(row)
        if not (call.session and call.tool):
            raise ValueError(f"the {'tool' if call.session else 'session'} is missing")
        call.timestamp = self._time(self.stamp(cells))
        call.end = self._time(row.value("end"))
        self._into.tool_calls.append(call)

    def _time(self, value: object) -> float | None:
        return None if is_blank(value) else self._times.parse(value)

    def _outcome(self, row: NamedCells, count: int) -> str:
        word = row.text("outcome")
        code = row.text("exit_code").removesuffix(".0")
        if code in map(str, TIMEOUT_CODES) and outcome_of(word) != "stopped":
            return "timeout"
        if outcome_of(row.text("failure_reason")) == "timeout" or row.flag("timed_out"):
            return "timeout"
        if not word and row.text("success"):
            return "success" if row.flag("success") else "failure"
        if not word and not code and row.text("timed_out"):
            return "unknown"
        if not word and code:
            return "success" if code == "0" else "failure"
        if (outcome := outcome_of(word)) is None:
            self._into.unknown_outcomes[word] += count
        return outcome or UNRECOGNISED
