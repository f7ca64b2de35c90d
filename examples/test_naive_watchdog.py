"""Putting your own watchdog through the scenarios. In your project, end such a test with `.require()`."""

from functools import partial

from examples.naive_watchdog import NaiveWatchdog

GLANCING_HUMAN = {
    "seeds": 3,
    "world": {"agents": 2, "checkins": {"dist": "uniform", "low": "8m", "high": "12m"}},
    "expect": {"task_wait_p95_s": {"max": "5m"}},
}


def test_the_gate_bug_is_caught(fleet_replay):
    replay = fleet_replay(GLANCING_HUMAN, watchdog=NaiveWatchdog)
    assert not replay.passed
    assert replay.metrics["tasks_started_share"] == 0
    assert "has never started" in replay.explanation


def test_a_short_gate_gets_through_the_incident(fleet_replay):
    fleet_replay("gate_incident", watchdog=partial(NaiveWatchdog, conversation_timeout=120)).require()
