import time
from contextlib import closing

import pytest

from calibrate.config import Settings
from calibrate.live.alerts.outbox import Alerts
from calibrate.live.health import StoredHealth
from calibrate.live.store.database import Store, event
from calibrate.live.store.journal import Journal
from calibrate.model.durations import HOUR
from calibrate.supervision.events import TICK
from calibrate.supervision.health import Health, SessionWanted
from calibrate.supervision.rates import SessionEnded
from tests.support import START, run_until

WANTED = SessionWanted("slow")


def script(gap):
    """25 timeouts within the hour, and then a success after each gap."""
    return [(60.0 * n, "timeout") for n in range(25)] + [(HOUR + gap * n, "success") for n in range(1, 25)]


def avoided_with_no_daemon(path, sessions, monkeypatch):
    """As `calibrate run` does it: each session starts a health check of its own, from the store."""
    avoided = []
    with closing(Store(path)) as store:
        for at, outcome in sessions:
            monkeypatch.setattr(time, "time", lambda at=at: START + at)
            journal = Journal(store)
            health = StoredHealth(Settings(), journal, Alerts({}, journal.add, print), START + at, recorded=False)
            avoided.append("critical" in str(health.route(WANTED, START + at)) or bool(store.states("avoiding")))
            store.write(event("session_end", backend="slow", outcome=outcome))
    return avoided


def avoided_by_one_long_life(sessions):
    health, avoided = Health(Settings().health, Settings().loops, 0), []
    for at, outcome in sessions:
        run_until(health, at)
        health.wake_at = at
        health.handle(TICK, at)
        avoided.append(bool(health.saved()["avoiding"]))
        health.handle(SessionEnded(at, outcome, "slow"), at)
    return avoided


@pytest.mark.parametrize("gap_h", [2, 30])
def test_with_no_daemon_a_backend_recovers_when_it_would_under_one(tmp_path, monkeypatch, gap_h):
    sessions = script(gap_h * HOUR)
    avoided = avoided_with_no_daemon(tmp_path / "events.db", sessions, monkeypatch)
    assert avoided == avoided_by_one_long_life(sessions)
    assert avoided[25:] == [True] * 15 + [False] * 9  # Until 5 of its last 20 are timeouts.
