"""Small synthetic logs, and other things that many tests need."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from random import Random

from calibrate.model.keys import DEFAULTS, with_values

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"
START = 1_773_651_600  # 2026-03-16T09:00:00Z
MOST_TICKS = 100_000
SECRET = "hunter2-very-secret"
OWN = 'supervisor = "own"\n'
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


def sessions_csv(durations, limit=1e9, backend="b", gap=600):
    rows = (
        f"{iso(START + gap * n)},{backend},{'timeout' if d > limit else 'success'},{min(d, limit):.1f}\n"
        for n, d in enumerate(durations)
    )
    return "timestamp,backend,outcome,duration_s\n" + "".join(rows)


def lognormal(count, seed=0, median=245, sigma=0.6):
    random = Random(seed)
    return [median * random.lognormvariate(0, sigma) for _ in range(count)]


def calls_jsonl(turns, rounds, silence, tool=None):
    """Runs of one turn each. A `tool` is polled, and has news in the last round; with none, every call is new."""
    random, rows = Random(0), []
    for turn in range(turns):
        at = START + 7200 * turn
        for number in range(rounds):
            at += silence * random.uniform(0.5, 1)
            call = {"tool": tool, "args": "job", "result": str(number == rounds - 1)}
            if tool is None:
                call = {"tool": "grep", "args": f"word {number}", "result": f"line {number}"}
            rows.append({"session": f"s{turn}", "timestamp": at, "end": at + 0.01, **call})
    return jsonl(rows)


def events_database(path, events):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE events (timestamp, event_type, data)")
        database.executemany(
            "INSERT INTO events VALUES (?, ?, ?)", [(iso(at), kind, json.dumps(d)) for at, kind, d in events]
        )
    return path


def findings(result, severity="error"):
    return {
        each["setting"]: f"{each['source']}: {each['message']}"
        for each in result.json["findings"]
        if each["severity"] == severity
    }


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
