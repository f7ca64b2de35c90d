import pytest

from calibrate.config import HealthSettings, LoopSettings
from calibrate.supervision.events import TICK, Alert, Restored
from calibrate.supervision.health import Health, LoopRated, LoopSeen, SessionWanted
from calibrate.supervision.rates import SessionEnded, level_of
from tests.support import of, run_until

HOUR = 3600


def health(now=0, **backends):
    root = Health(HealthSettings(), LoopSettings(), now)
    for name, (sessions, timeouts) in backends.items():
        for n in range(sessions):
            root.handle(SessionEnded(0, "timeout" if n < timeouts else "success", name), now)
    return root


def alert_times(root, end):
    return [
        at / HOUR for at, decision in run_until(root, end) if isinstance(decision, Alert) and "backend" in decision.key
    ]


@pytest.mark.parametrize(
    ("sessions", "timeouts", "level"),
    [
        (8, 8, "critical"),
        (3, 1, "insufficient"),
        (3, 0, "insufficient"),
        (20, 3, "ok"),
        (20, 5, "warning"),
        (20, 6, "critical"),
    ],
)
def test_a_level_needs_a_rate_strictly_above_and_enough_evidence(sessions, timeouts, level):
    assert level_of("backend", sessions, timeouts, HealthSettings()) == level


def test_eight_of_eight_alert_and_one_of_three_does_not():
    assert (alert_times(health(a=(8, 8)), 0), alert_times(health(a=(3, 1)), 0)) == ([0], [])


def test_a_new_failure_does_not_move_the_end_of_a_cooldown():
    root = health(a=(30, 15))
    assert alert_times(root, 3 * HOUR) == [0]
    root.handle(SessionEnded(3 * HOUR, "timeout", "a"), 3 * HOUR)
    assert alert_times(root, 13 * HOUR) == [6, 12]


def test_a_cooldown_outlives_a_restart():
    first, restarted = health(a=(30, 15)), health(HOUR, a=(30, 15))
    first.handle(TICK, 0)
    restarted.handle(Restored(first.saved()), HOUR)
    assert alert_times(restarted, 7 * HOUR) == [6]


def test_sessions_go_round_a_critical_backend_but_for_probes():
    root = health(bad=(30, 15), good=(30, 1))
    root.handle(TICK, 0)
    routes = [root.handle(SessionWanted("bad"), at)[0] for at in (1, 1800, 1801)]
    assert [route.backend for route in routes] == ["good", "bad", "good"]
    assert routes[0].guidance[1] == "Prefer good."


def test_with_every_backend_critical_all_are_named_and_one_is_left_to_use():
    root = health(bad=(30, 15), worse=(30, 25))
    root.handle(TICK, 0)
    (route,) = root.handle(SessionWanted("worse"), 1)
    assert (route.backend, route.guidance) == (
        "bad",
        ("Every backend is critical: bad, worse. Use bad, the least bad.",),
    )


@pytest.mark.parametrize(
    ("repeats", "rated"), [(7, []), (8, [("mild", 1.5)]), (15, [("moderate", 3)]), (25, [("severe", 6)])]
)
def test_the_ladder_of_loops(repeats, rated):
    decisions = health().handle(LoopSeen("lint", repeats), 0)
    assert [(each.severity, each.cooldown_s / HOUR) for each in of(LoopRated, decisions)] == rated
