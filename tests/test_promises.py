"""What users hold from a release keeps working. Add to these; never change what is here."""

import sqlite3
from contextlib import closing

import calibrate.embed
from calibrate.config import load
from calibrate.live.store import tasks
from calibrate.live.store.database import Store
from calibrate.logs.reader import read_logs

STORE_FORMAT_1 = """
CREATE TABLE events (timestamp TEXT NOT NULL, event_type TEXT NOT NULL, data TEXT NOT NULL);
CREATE INDEX events_by_type ON events (event_type, timestamp);
CREATE TABLE tasks (agent TEXT NOT NULL, id TEXT NOT NULL, text TEXT, stored REAL NOT NULL, UNIQUE (agent, id));
CREATE INDEX pending_tasks ON tasks (agent) WHERE text IS NOT NULL;
CREATE TABLE state (key TEXT PRIMARY KEY, value TEXT NOT NULL);
PRAGMA user_version = 1;
INSERT INTO events VALUES ('2026-03-16T09:00:00.000Z', 'checkin', '{"agent": "cto", "kind": "glance"}'),
    ('2026-03-16T09:01:00.000Z', 'session_end', '{"session_id": "a", "outcome": "timeout", "duration_s": 9}');
INSERT INTO tasks VALUES ('cto', 'done', NULL, 1773651600), ('cto', 'open', 'Review it', 1773651601);
INSERT INTO state VALUES ('cooling:backend:a:critical', '1773673200.0');
"""


def test_a_store_of_format_1_opens_whole(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "events.db")) as database:
        database.executescript(STORE_FORMAT_1)
    with closing(Store(path)) as store:
        assert [task for _, task in tasks.pending(store, 0)] == [tasks.Task("cto", "open", "Review it")]
        assert "done" in tasks.Known(store, "cto")
        assert store.states("cooling:") == {"backend:a:critical": 1773673200}
    assert read_logs([path]).counts == {"checkins": 1, "sessions": 1, "tool_calls": 0, "calls": 0, "skipped": 0}


def test_a_scenario_and_a_config_of_format_1_run(cli, write):
    scenario = write(
        "s.toml",
        """
        format = 1
        duration = "8h"
        seeds = 3
        world = { agents = 2, work = { dist = "lognormal", median = "4m", sigma = 0.6 } }
        faults = [{ kind = "nats_down", at = "1h", lasts = "10m" }]
        incident = { gate = { timeout = "900s", priority_bypass = false, max_hold = "off" } }
        expect = { gate_open_share = { min = 0.5 } }
        """,
    )
    config = write("c.toml", '[gate]\ntimeout = "90s"\n[watch]\npanes = { cto = "work:1.0" }\n')
    assert load(config).watch.panes == {"cto": "work:1.0"}
    assert [cli("replay", scenario, *options).code for options in (["--config", config], ["--incident"])] == [0, 1]


def test_the_embedding_names():
    assert set(calibrate.embed.__all__) >= {
        "Call",
        "Cancelled",
        "Monitor",
        "Supervisor",
        "Turn",
        "Verdict",
        "checkpoint",
    }


def test_the_names_for_real_code():
    from pytest_calibrate import fleet

    from calibrate.embed import langchain, openai_agents, pydantic_ai

    assert "current_turn" in calibrate.embed.__all__
    assert {"Supervised"} <= set(langchain.__all__) & set(pydantic_ai.__all__)
    assert "Runner" in openai_agents.__all__
    assert {"FleetWarning", "Reply", "Request", "SimulationError", "ToolUse", "fault_schedules"} <= set(fleet.__all__)


def test_the_names_for_budgeted_context():
    assert {"GatheredContext", "gather_context", "gather_context_sync"} <= set(calibrate.embed.__all__)
