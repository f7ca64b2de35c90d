"""The events of our own store, through its index, so that the cost follows the period that is asked for."""

import sqlite3
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import pairwise
from typing import Any

Event = tuple[Any, str, Any, int]
"""Its time, type and data, and how many like it there are."""

_FROM = "FROM events INDEXED BY events_by_type WHERE event_type = ?"
_BETWEEN = f"{_FROM} AND timestamp >= ? AND timestamp < ?"
_EACH = "SELECT timestamp, event_type, data, 1"
_ALIKE = "CASE WHEN json_valid(data) THEN json_remove(data, '$.session_id', '$.duration_s') ELSE data END"
_END_OF_TIME = "9"


def is_our_store(database: sqlite3.Connection) -> bool:
    """Then its times are in UTC, and sort as text."""
    has_the_index = database.execute("SELECT 1 FROM sqlite_master WHERE name = 'events_by_type'").fetchone()
    return bool(has_the_index and database.execute("PRAGMA user_version").fetchone()[0])


def _second(time: float) -> str:
    """It sorts before every time in that second."""
    return datetime.fromtimestamp(max(time, 0) // 1, UTC).strftime("%Y-%m-%dT%H:%M:%S")


def events_since(database: sqlite3.Connection, types: Sequence[str], since: float) -> Iterator[Event]:
    for kind in types:
        yield from database.execute(f"{_EACH} {_BETWEEN}", (kind, _second(since), _END_OF_TIME))


def tallied_events(database: sqlite3.Connection, edges: Sequence[float]) -> Iterator[Event]:
    """The loops and sessions from the first of these times to the last, and the latest session of all.

    Between two edges, sessions that differ only in id and duration come as one. In the second of an edge none does.
    """
    seconds = sorted({edge // 1 for edge in edges})
    first, past_the_last = _second(seconds[0]), _second(seconds[-1] + 1)
    yield from database.execute(f"{_EACH} {_BETWEEN}", ("loop_detected", first, past_the_last))
    for second in seconds:
        yield from database.execute(f"{_EACH} {_BETWEEN}", ("session_end", _second(second), _second(second + 1)))
    for start, end in pairwise(seconds):
        tally = f"SELECT max(timestamp), event_type, {_ALIKE} AS alike, count(*) {_BETWEEN} GROUP BY alike"
        yield from database.execute(tally, ("session_end", _second(start + 1), _second(end)))
    latest = database.execute(f"{_EACH} {_FROM} ORDER BY timestamp DESC LIMIT 1", ("session_end",)).fetchone()
    if latest and not first <= latest[0] < past_the_last:
        yield latest


def unended_runs(database: sqlite3.Connection) -> int:
    return int(database.execute("SELECT count(*) FROM state WHERE key GLOB 'run:*'").fetchone()[0])
