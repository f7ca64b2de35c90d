"""What happened on the rig, as the same `History` that a simulation gives, so that the same invariants apply.

What the components heard and decided comes from the store. What became of their keys comes from the stand-in agents.
"""

import json
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Any

from calibrate.history import facts
from calibrate.history.record import Entry, History, decode
from calibrate.model.settings import Settings
from calibrate.supervision.delivery import Confirmed
from calibrate.supervision.events import Alert, Tick
from calibrate.supervision.nudges import Handled, Nudge
from pytest_calibrate.rig.tmux import agent_log

Event = tuple[float, str, dict[str, Any]]


def live_history(folder: Path, store: Path, settings: Settings) -> History:
    with closing(sqlite3.connect(f"{store.as_uri()}?mode=ro", uri=True)) as database:
        database.execute("BEGIN")  # The daemon may be writing, and the tables must agree.
        rows = database.execute("SELECT timestamp, event_type, data FROM events ORDER BY rowid").fetchall()
        tasks = database.execute("SELECT agent, id, stored, text IS NOT NULL FROM tasks").fetchall()
        state = {key: json.loads(value) for key, value in database.execute("SELECT key, value FROM state")}
    events = [(datetime.fromisoformat(at).timestamp(), kind, json.loads(data)) for at, kind, data in rows]

    entries = [*_components(events), *_lives_of_the_daemon(events, state.get("daemon"))]
    entries += _alerts_delivered(entries, [key for key in state if key.startswith("alert:")])
    for agent in {data["root"] for _, kind, data in events if kind == "root_started" and data["type"] == "Watchdog"}:
        entries += _at_the_terminal(agent, folder, entries, settings)
    entries += [(stored, agent, Confirmed(task)) for agent, task, stored, _ in tasks]
    start, end = min((at for at, _, _ in entries), default=0), max((at for at, _, _ in entries), default=0)
    entries += [(end, agent, facts.StillQueued(task)) for agent, task, _, pending in tasks if pending]
    entries.sort(key=lambda entry: entry[0])
    return History([(at - start, actor, record) for at, actor, record in entries], settings, end - start)


def _components(events: list[Event]) -> Iterator[Entry]:
    """The health check also runs unrecorded, in each `calibrate run`, so of that the alerts alone are taken."""
    for at, kind, data in events:
        if kind == "root_input" and data["root"] != "(health)":
            records = map(decode, [data["event"], *data["decisions"]])
            yield from ((data["now"], data["root"], record) for record in records if not isinstance(record, Tick))
        elif kind == "alert" and data["key"].startswith("health: "):
            yield at, "health", Alert(data["key"].removeprefix("health: "), data["reason"], data["level"])


def _lives_of_the_daemon(events: list[Event], last_report: dict[str, Any] | None) -> Iterator[Entry]:
    """A daemon that is killed records nothing of it, so a life ends with the last thing that it did record."""
    watchdogs: set[str] = set()
    last_seen = 0.0
    for _, kind, data in events:
        if kind == "root_started" and data["type"] == "Watchdog":
            if data["root"] in watchdogs:
                yield last_seen, "supervisor", facts.SupervisorState("down")
                yield data["now"], "supervisor", facts.SupervisorState("running")
                watchdogs.clear()
            watchdogs.add(data["root"])
        if data.get("root") in watchdogs:
            last_seen = data["now"]
    if last_report:
        yield max(last_seen, last_report["now"]), "supervisor", facts.SupervisorState("down")


def _alerts_delivered(entries: list[Entry], still_kept: list[str]) -> list[Entry]:
    delivered: list[Entry] = []
    for at, actor, record in entries:
        if not isinstance(record, Alert):
            continue
        if not any(key.startswith(f"alert:{actor}") and key.endswith(f": {record.key}") for key in still_kept):
            delivered.append((at, "human", facts.HumanSaw(f"{actor}: {record.key}")))
    return delivered


def _at_the_terminal(agent: str, folder: Path, entries: list[Entry], settings: Settings) -> list[Entry]:
    own = [(at, record) for at, actor, record in entries if actor == agent]
    if not (folder / f"{agent}.jsonl").exists():  # Another program than the stand-in: only its watchdog can tell.
        return [(at, agent, facts.TaskStarted(each.task, 0)) for at, each in own if isinstance(each, Handled)]

    seen: list[Entry] = [(at, agent, facts.KeysSent(state)) for at, state in agent_log(folder, agent, ".harm")]
    nudges = [(at, record.task) for at, record in own if isinstance(record, Nudge)]
    for at, line in agent_log(folder, agent):
        earlier = [task for nudged_at, task in nudges if nudged_at <= at]
        task = earlier[-1] if earlier else None
        if task is None or ("{id}" in settings.watch.wakeup_text and task not in line):
            continue
        work = re.search(r"work ([\d.]+)", line)
        seen.append((at, agent, facts.TaskStarted(task, 0)))
        seen.append((at + float(work[1]) if work else at, agent, facts.TaskFinished(task)))
    return seen
