import pytest

from calibrate.config import HealthSettings, LoopSettings
from calibrate.model.durations import spoken
from calibrate.supervision.events import TICK, Alert, Ignored, Paused, Restored
from calibrate.supervision.health import Avoiding, Cooling, Health, LoopRated, LoopSeen, Recall, SessionWanted
from calibrate.supervision.rates import SessionEnded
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


def avoiding_bad(now=0):
    root = health(now, bad=(30, 30), good=(30, 0))
    assert Avoiding(("bad",)) in root.handle(TICK, now)
    return root


def end(root, now, successes, timeouts=0):
    for outcome in ["timeout"] * timeouts + ["success"] * successes:
        root.handle(SessionEnded(now, outcome, "bad"), now)
    return of(Avoiding, root.handle(TICK, now))


def test_checks_come_once_an_interval():
    root = health(100, a=(30, 15))
    assert root.handle(TICK, 99) == []
    assert of(Alert, root.handle(Paused(50), 150))
    assert root.wake_at == 150 + HOUR


@pytest.mark.parametrize(("now", "alerts"), [(24 * HOUR - 1, True), (24 * HOUR, False), (50 * HOUR, False)])
def test_a_session_counts_for_one_window(now, alerts):
    assert bool(health(now, a=(30, 15)).handle(TICK, now)) == alerts


def test_an_alert_in_its_cooldown_says_how_long_that_lasts():
    root = health(a=(20, 4))
    assert root.handle(TICK, 0)[1] == Cooling("backend:a:warning", 6 * HOUR)
    assert root.handle(TICK, 4 * HOUR) == [Ignored("backend:a:warning is in its cooldown for another 2 h")]


def test_a_cooldown_that_is_over_is_not_saved():
    root = health()
    root.handle(LoopSeen("lint", 8), 0)
    root.handle(TICK, 1.5 * HOUR)
    assert root.saved() == {"avoiding": None}


def test_a_restart_never_shortens_a_cooldown_and_asks_for_the_sessions_that_it_needs():
    root = health()
    root.handle(Cooling("a", 900), 0)
    recall = root.handle(Restored({"cooling:a": 500, "cooling:b": 700, "avoiding": {"bad": 3}}), 30 * HOUR)
    assert recall == [Recall(since=6 * HOUR, backends=("bad",), latest=20)]
    assert root.saved() == {"cooling:a": 900, "cooling:b": 700, "avoiding": {"bad": 3}}


def test_a_backend_stays_avoided_from_when_it_was_last_tried():
    root = health()
    root.handle(Avoiding(("a",)), 5)
    root.handle(Avoiding(("a", "b")), 9)
    root.handle(Restored({}), 10)
    assert root.saved() == {"avoiding": {"a": 5, "b": 9}}


@pytest.mark.parametrize(
    ("successes", "timeouts", "recovers"),
    [(0, 0, False), (4, 8, False), (14, 0, False), (15, 0, True), (14, 6, False), (15, 5, True), (20, 20, False)],
)
def test_a_backend_recovers_on_a_full_sample_and_not_by_ageing(successes, timeouts, recovers):
    assert end(avoiding_bad(), 25 * HOUR, successes, timeouts) == ([Avoiding(())] if recovers else [])


def test_after_a_restart_a_few_good_sessions_are_no_recovery():
    root = health()
    root.handle(Restored({"avoiding": {"bad": 0}}), 0)
    assert end(root, HOUR, successes=19) == []
    assert end(root, 2 * HOUR, successes=1) == [Avoiding(())]


def test_a_route_says_why_and_marks_a_probe():
    root = avoiding_bad(100)
    wanted = [("good", 100), ("bad", 1899), ("bad", 2000), ("bad", 3799)]
    routes = [root.handle(SessionWanted(backend), now)[0] for backend, now in wanted]
    assert [(route.reason.split()[-1], route.probe) for route in routes] == [
        ("avoided", False),
        ("critical", False),
        ("recovered", True),
        ("critical", False),
    ]


def test_a_loop_alerts_once_and_steers_sessions_away_until_its_cooldown_ends():
    root = health()
    assert [type(decision) for decision in root.handle(LoopSeen("lint", 9), 0)] == [LoopRated, Alert, Cooling]
    assert root.handle(LoopSeen("lint", 30), 1)[0] == LoopRated("lint", "severe", 0)
    asked = [("lint", HOUR), ("docs", HOUR), ("lint", 1.5 * HOUR), ("lint", 2 * HOUR)]
    assert [root.handle(SessionWanted("a", subject), now)[0].guidance for subject, now in asked] == [
        (f"A recent session looped on lint: do other work for the next {spoken(1800)}.",),
        *[()] * 3,
    ]
