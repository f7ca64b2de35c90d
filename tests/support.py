"""Small synthetic logs, and other things that many tests need."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from random import Random

from calibrate.config.keys import DEFAULTS, with_values

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"
START = 1_773_651_600  # 2026-03-16T09:00:00Z
MOST_TICKS = 100_000
INCIDENT_TOML = '[gate]\ntimeout = "900s"\npriority_bypass = false\nmax_hold = "off"\n'


def settings_with(**values):
    """`gate__timeout=900` stands for `gate.timeout`."""
    return with_values(DEFAULTS, {key.replace("__", "."): value for key, value in values.items()})


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def times(gaps):
    now = START
    return [now, *(now := now + gap for gap in gaps)]


def uniform_gaps(low, high, count, seed=0):
    random = Random(seed)
    return [round(random.uniform(low, high)) for _ in range(count)]


def checkins_csv(gaps, agent="cto"):
    return "timestamp,agent\n" + "".join(f"{iso(at)},{agent}\n" for at in times(gaps))


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def events_database(path, events):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE events (timestamp, event_type, data)")
        database.executemany(
            "INSERT INTO events VALUES (?, ?, ?)", [(iso(at), kind, json.dumps(d)) for at, kind, d in events]
        )
    return path


def of(kind, decisions):
    return [decision for decision in decisions if isinstance(decision, kind)]


def run_until(root, end):
    """Tick a root whenever it asks, and give its decisions with their times."""
    from calibrate.supervision.events import TICK

    decisions = []
    for _ in range(MOST_TICKS):
        if (now := root.wake_at) > end:
            return decisions
        decisions += [(now, decision) for decision in root.handle(TICK, now)]
    raise AssertionError(f"still asks for a tick at {now}, after {MOST_TICKS} of them")
