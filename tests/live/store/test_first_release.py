"""A store that the first release wrote opens whole. Add to these; never change the dump."""

import json
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest
from pytest_calibrate.rig import until

from calibrate import config
from calibrate.history.record import decode, encode
from calibrate.live.alerts.outbox import Alerts
from calibrate.live.health import StoredHealth
from calibrate.live.store.database import Store
from calibrate.live.store.journal import Journal
from calibrate.logs.reader import read_logs
from calibrate.supervision.health import Health, SessionWanted
from calibrate.supervision.session import SessionGuard
from calibrate.supervision.watchdog import Watchdog
from tests.live.conftest import Fleet

NO_SUCH_PROCESS = 2**22 + 1


@pytest.fixture
def old(live_rig):
    live_rig.store.parent.mkdir()
    with closing(sqlite3.connect(live_rig.store)) as database, database:
        database.executescript(Path(__file__).with_name("written-by-98dcb86.sql").read_text())
        database.execute(
            "UPDATE state SET value = json_set(value, '$.pid', ?) WHERE key LIKE 'alert:%'", [NO_SUCH_PROCESS]
        )
    return Fleet(live_rig)


def test_it_is_read_as_a_log(old):
    logs = read_logs([old.store])
    assert (logs.counts, len(logs.loops)) == (
        {"checkins": 1, "sessions": 7, "tool_calls": 9, "calls": 0, "skipped": 0},
        1,
    )


def component_of(start):
    if start["type"] == "Watchdog":
        return Watchdog(
            config.GateSettings(**start["gate"]), config.WatchdogSettings(**start["watchdog"]), start["now"]
        )
    if start["type"] == "Health":
        return Health(config.HealthSettings(**start["health"]), config.LoopSettings(**start["loops"]), start["now"])
    session, progress = config.SessionSettings(**start["session"]), config.ProgressSettings(**start["progress"])
    return SessionGuard(session, progress, start["now"], start["backend"])


def test_its_recorded_lives_replay_to_the_same_decisions(old):
    components = {start["root"]: component_of(start) for start in old.events("root_started")}
    inputs = old.events("root_input")
    replayed = [encode(components[row["root"]].handle(decode(row["event"]), row["now"])) for row in inputs]
    assert replayed == [row["decisions"] for row in inputs]
    assert len(inputs) == 56


def test_its_cooldowns_and_its_avoided_backend_still_hold(old, monkeypatch):
    now, said = old.state("daemon")["now"] + 60, []
    monkeypatch.setattr(time, "time", lambda: now)
    with closing(Store(old.store)) as store:
        journal = Journal(store)
        health = StoredHealth(config.Settings(), journal, Alerts({}, journal.add, said.append), now, recorded=False)
        route = health.route(SessionWanted("slow", "lint"), now)
    assert (route.backend, said) == ("quick", [])
    assert "looped on lint" in route.guidance[-1]


def test_a_new_daemon_takes_over_its_stall_its_alert_and_its_task(old):
    old.tmux.agent("qa")
    old.tmux("copy-mode", "-t", "=qa:")
    old.configure(alerts={"webhook_url": old.chat.url})
    for _ in range(2):
        daemon = old.watch(panes=["qa"])
        assert old.pane("qa")["stalled"]
        until(lambda: not old.state("alert:qa: stalled"))
        daemon.kill(), daemon.wait()
    assert "qa: stalled: a task has waited" in json.dumps(old.chat.requests)
    old.tmux("copy-mode", "-q", "-t", "=qa:")
    old.watch(panes=["qa"])
    until(lambda: sorted(old.handled()) == ["done", "open"])
    assert old.tmux.received("qa") == ["Task open: Review it"]
