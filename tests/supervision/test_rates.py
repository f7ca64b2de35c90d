import pytest
from scipy.stats import binom

from calibrate.config import HealthSettings
from calibrate.supervision.rates import Rate, SessionEnded, best_backends, guidance, level_of, rates

SETTINGS = HealthSettings()


def rate(name, timeouts, level, group="backend"):
    return Rate(group, name, 100, timeouts, 100 - timeouts, level)


@pytest.mark.parametrize(
    ("sessions", "timeouts", "level"),
    [
        (0, 0, "insufficient"),
        (8, 8, "critical"),
        (3, 1, "insufficient"),
        (19, 0, "insufficient"),
        (20, 3, "ok"),
        (20, 5, "warning"),
        (20, 6, "critical"),
        (5000, 2000, "critical"),
    ],
)
def test_a_level_needs_a_rate_strictly_above_and_enough_evidence(sessions, timeouts, level):
    assert level_of("backend", sessions, timeouts, SETTINGS) == level


def test_a_small_sample_counts_when_chance_would_give_it_once_in_a_thousand():
    settings = HealthSettings(min_sessions=60)
    for sessions in range(1, 60):
        for timeouts in range(sessions + 1):
            rare = binom.sf(timeouts - 1, sessions, settings.backend_critical) < 0.001
            assert (level_of("backend", sessions, timeouts, settings) == "critical") == rare


@pytest.mark.parametrize(("timeouts", "level"), [(20, "ok"), (21, "warning"), (100, "warning")])
def test_the_fleet_has_a_threshold_of_its_own_and_is_never_critical(timeouts, level):
    assert level_of("overall", 100, timeouts, SETTINGS) == level


def test_each_named_group_has_a_row_and_the_worst_comes_first():
    sessions = [
        *[SessionEnded(0, "success", "a", "cron")] * 2,
        SessionEnded(0, "failure", "a"),
        SessionEnded(0, "timeout", "b", task="lint"),
    ]
    assert [(row.group, row.name, row.sessions, row.timeouts, row.completed) for row in rates(sessions, SETTINGS)] == [
        ("backend", "b", 1, 1, 0),
        ("backend", "a", 3, 0, 2),
        ("run_type", "cron", 2, 0, 2),
        ("task", "lint", 1, 1, 0),
        ("overall", "all", 4, 1, 2),
    ]


def test_a_row_reads_as_a_sentence():
    assert str(rate("cron", 30, "critical", "run_type")) == "run type cron timed out in 30 of 100 sessions (30%)"
    assert str(rate("all", 30, "warning", "overall")).startswith("the fleet timed out")
    assert str(rate("a", 30, "warning")).startswith("backend a timed out")


def test_a_task_never_alerts():
    rows = [rate("a", 1, "ok"), rate("a", 20, "warning"), rate("t", 90, "critical", "task")]
    assert [row.alerts for row in rows] == [False, True, False]


def test_the_best_backends_are_those_of_the_best_level_that_is_not_avoided():
    rows = [rate("w", 20, "warning"), rate("b", 9, "ok"), rate("a", 2, "ok"), rate("new", 0, "insufficient")]
    rows.append(rate("all", 0, "ok", "overall"))
    for avoided, best in [((), ["a", "b"]), (("a", "b"), ["new"]), (("a", "b", "new", "w"), ["a"])]:
        assert [row.name for row in best_backends(rows, avoided)] == best


def test_guidance_says_what_to_avoid_and_what_to_prefer():
    rows = [rate("bad", 50, "critical"), rate("w", 20, "warning"), rate("all", 35, "warning", "overall")]
    assert guidance(rows, ["bad", "old"]) == [
        "Avoid bad: backend bad timed out in 50 of 100 sessions (50%).",
        "Avoid old: it has not shown that it recovered.",
        "Prefer w, though at warning level.",
    ]


def test_with_no_sessions_left_an_avoided_backend_is_still_offered():
    assert guidance([], ["a", "b"]) == ["Every backend is critical: a, b. Use a, the least bad."]


def test_guidance_warns_of_five_critical_tasks_at_most():
    rows = [rate("fine", 1, "ok", "task"), *(rate(f"t{n}", 90, "critical", "task") for n in range(9))]
    assert [line.split()[3] for line in guidance(rows, [])] == ["t0", "t1", "t2", "t3", "t4"]
