"""The simulator against queueing theory and the published incident. Tolerances are four standard errors."""

from math import exp, sqrt
from statistics import fmean, stdev

import pytest

from calibrate.sim.scenario.file import scenario_from
from calibrate.sim.trial import run_trial
from tests.support import settings_with

EXPONENTIAL = {"dist": "exponential", "mean": 600}
REGULAR = {"dist": "uniform", "low": "8m", "high": "12m"}


def assert_within_sampling_error(values, expected):
    error = stdev(values) / sqrt(len(values))
    assert error < 0.03 * expected, "too few runs to tell anything"
    assert abs(fmean(values) - expected) <= 4 * error


def gate_trial(checkins, gate, seeds=20):
    world = {"agents": 1, "checkins": checkins, "tasks": "900d"}
    scenario = scenario_from({"duration": "40d", "seeds": seeds, "world": world})
    return run_trial(scenario, settings_with(gate__timeout=gate, gate__max_hold=None, watchdog__reminder_interval=None))


@pytest.mark.parametrize(("gate", "share"), [(900, 0), (120, 0.8)])
def test_fixed_gaps_leave_the_gate_open_for_what_is_left_of_each(gate, share):
    assert gate_trial(600, gate, seeds=1).metrics["gate_open_share"] == pytest.approx(share, abs=1e-9)


@pytest.mark.parametrize("gate", [900, 120])
def test_exponential_gaps_match_the_closed_forms(gate):
    trial = gate_trial(EXPONENTIAL, gate)
    assert_within_sampling_error([*trial.values("gate_open_share").values()], exp(-gate / 600))
    assert_within_sampling_error([*trial.values("gate_hold_mean_s").values()], 600 * (exp(gate / 600) - 1) - gate)


def test_uniform_gaps_match_the_general_formula():
    assert_within_sampling_error([*gate_trial(REGULAR, 600).values("gate_open_share").values()], 30 / 600)


def incident(faults, checkins=REGULAR):
    settings = settings_with(
        gate__max_hold=None,
        gate__timeout=900 if "A" in faults else 120,
        gate__priority_bypass="B" not in faults,
        nats__password_env=("NATS_PASS",) if "C" in faults else ("NATS_PASS", "NATS_PASSWORD"),
    )
    broken = [{"kind": "env_var"}, {"kind": "sender_ignores_errors"}] if "C" in faults else []
    return run_trial(scenario_from({"seeds": 10, "world": {"checkins": checkins}, "faults": broken}), settings).metrics


@pytest.mark.parametrize("faults", ["AB", "AC", "ABC"])
def test_these_faults_stall_the_fleet(faults):
    assert incident(faults)["tasks_started_share"] < 0.05


@pytest.mark.parametrize("faults", ["", "A", "B", "C", "BC"])
def test_these_do_not(faults):
    assert incident(faults)["tasks_started_share"] > 0.9


def test_with_exponential_gaps_the_incident_is_a_slowdown():
    metrics = incident("ABC", EXPONENTIAL)
    assert metrics["tasks_started_share"] > 0.5
    assert 10 * 60 < metrics["task_wait_mean_s"] < 60 * 60


def test_a_stall_never_looks_like_a_short_wait():
    assert incident("AB")["task_wait_mean_s"] == pytest.approx(4 * 3600, rel=0.1)


@pytest.mark.parametrize(
    ("codex_share", "hang", "slow", "expected"),
    [
        (0.483, 0.1497, (0.3196, 0.0206), {":codex": 0.34, ":opus": 0.05, ":monitoring": 0.29, "": 0.19}),
        (0.294, 0.0765, (0.1977, 0.0149), {":codex": 0.21, ":opus": 0.03, ":monitoring": 0.14, "": 0.083}),
    ],
    ids=["24 hours", "7 days"],
)
def test_traffic_gives_the_published_timeout_rates(codex_share, hang, slow, expected):
    traffic = {
        "backends": [
            {"name": "codex", "share": codex_share, "timeout_rate": slow[0]},
            {"name": "opus", "share": 1 - codex_share, "timeout_rate": slow[1]},
        ],
        "run_types": [{"name": "monitoring", "share": 0.2, "hang_rate": hang}, {"name": "work", "share": 0.8}],
        "sessions": {"dist": "exponential", "mean": "1m"},
        "routing": False,
    }
    scenario = scenario_from({"duration": "3d", "seeds": 15, "world": {"agents": 0, "traffic": traffic}})
    trial = run_trial(scenario, settings_with(health__window=3600))
    for name, rate in expected.items():
        assert_within_sampling_error([*trial.values(f"timeout_rate{name}").values()], rate)
