"""An SQLite database with a table `events(timestamp, event_type, data)`, opened read-only."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from calibrate.errors import InputError, NotALog
from calibrate.logs.calls import ToolCall
from calibrate.logs.columns import layout_of
from calibrate.logs.formats.rows import RowReader
from calibrate.logs.formats.sqlite_file import open_to_read
from calibrate.logs.formats.store_events import Event, events_since, is_our_store, tallied_events, unended_runs
from calibrate.logs.lines import MAX_LINE, parse_object
from calibrate.logs.tables import Collector, Loop
from calibrate.logs.times import Times
from calibrate.model.durations import HOUR, parse_duration
from calibrate.text import counted

_TYPES = ("session_start", "session_end", "loop_detected", "checkin", "tool_call")
_LONGEST_TURN_S = 6 * HOUR  # So much more is read, to know the turns and sessions that began before the period.
_QUERY = f"SELECT timestamp, lower(event_type), data, 1 FROM events WHERE lower(event_type) IN {_TYPES}"


def read_events(path: Path, into: Collector) -> None:
    try:
        with closing(open_to_read(path)) as database:
            database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_LINE)
            columns = {row[1].lower() for row in database.execute("PRAGMA table_info(events)")}
            if not columns >= {"timestamp", "event_type", "data"}:
                raise NotALog(f"{path}: has no table events(timestamp, event_type, data)")
            _Events(path, database, into).read()
    except sqlite3.Error as error:
        raise InputError(f"{path}: SQLite cannot read it: {error}") from None
    if into.skipped_here or (into.options.since is None and not into.options.tally_between):
        into.require_mostly_good(path)
    into.read_as = "events"


class _Events:
    def __init__(self, path: Path, database: sqlite3.Connection, into: Collector) -> None:
        self._path = path
        self._database = database
        self._into = into
        self._is_tallied = bool(into.options.tally_between) and is_our_store(database)
        self._times = Times(into.options.zone, into.options.date_order, lambda: (row[:2] for row in self._rows()))
        self._reader = cache(self._new_reader)
        self._calls: list[ToolCall] = []
        # Starts and ends: when, the index of the session that ended (None for a start), and its identity.
        self._edges: list[tuple[float, int | None, object]] = []

    def read(self) -> None:
        for place, stamp, kind, data, count in self._rows():
            try:
                self._event(self._times.parse(stamp), kind, parse_object(data or "{}", place), count)
            except (ValueError, TypeError) as error:
                self._into.skip(place, error)
        unended = unended_runs(self._database) if self._is_tallied else self._pair()
        if unended:
            self._into.note(
                f"{self._path}: {counted(unended, 'session')} started and never ended: still running, or killed "
                "without a trace; they are in no rate"
            )
        outcomes = {
            identity: self._into.sessions[ended].outcome for _, ended, identity in self._edges if ended is not None
        }
        for call in self._calls:
            call.outcome = call.outcome or outcomes.get(call.session, "")

    def _rows(self) -> Iterator[tuple[str, Any, str, Any, int]]:
        for number, (stamp, kind, data, count) in enumerate(self._wanted(), 1):
            yield f"{self._path}: event {number} ({kind})", stamp, kind, data, count

    def _wanted(self) -> Iterator[Event]:
        options = self._into.options
        if self._is_tallied:
            return tallied_events(self._database, options.tally_between)
        if options.since is not None and is_our_store(self._database):
            return events_since(self._database, _TYPES, options.since - _LONGEST_TURN_S)
        return self._database.execute(_QUERY)

    def _new_reader(self, names: tuple[str, ...]) -> RowReader:
        layout = layout_of(names, self._into.options.columns)
        self._into.named |= layout.named
        return RowReader(layout, self._times, self._into)

    def _event(self, time: float, kind: str, data: dict[str, Any], count: int) -> None:
        row = {**data, "timestamp": data.get("started_at", time) if kind == "tool_call" else time}
        reader = self._reader(tuple(row))
        cells = list(row.values())
        if kind == "checkin":
            reader.checkin(cells)
        elif kind == "tool_call":
            reader.tool_call(cells)
            self._calls.append(self._into.tool_calls[-1])
        elif kind == "loop_detected":
            units = {"cooldown_s": 1.0, "cooldown_seconds": 1.0, "cooldown_hours": HOUR}
            given = (parse_duration(data[key], unit) for key, unit in units.items() if data.get(key) is not None)
            self._into.loops.append(Loop(time, str(data.get("severity", "unknown")).lower(), next(given, None)))
        elif kind == "session_end":
            reader.session(cells, count)
            self._edges.append((time, len(self._into.sessions) - 1, _identity(data)))
        else:
            self._edges.append((time, None, _identity(data)))

    def _pair(self) -> int:
        """An end belongs to the start with its id. With no ids, only where one such session was running.

        Returns the number of starts that have no end.
        """
        running: dict[object, list[float]] = {}
        crowded: set[object] = set()
        for time, ended, identity in sorted(self._edges, key=lambda edge: edge[0]):
            starts = running.setdefault(identity, [])
            if ended is None:
                starts.append(time)
                if len(starts) > 1 and not isinstance(identity, str):
                    crowded.add(identity)
            elif starts:
                start = starts.pop()
                session = self._into.sessions[ended]
                if session.duration_s is None and identity not in crowded:
                    self._into.sessions[ended] = replace(session, duration_s=time - start)
                if not starts:
                    crowded.discard(identity)
        return sum(map(len, running.values()))


def _identity(data: dict[str, Any]) -> str | tuple[str, str]:
    """A session's id, or else its backend and run type."""
    given = next((str(data[key]) for key in ("session_id", "session", "run_id", "id") if key in data), None)
    return given or (str(data.get("backend")), str(data.get("run_type")))
