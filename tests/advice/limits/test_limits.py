import csv
from random import Random

import numpy as np
import pytest

from calibrate.config import load
from calibrate.evidence.hangs import diagnose
from calibrate.evidence.survival import kaplan_meier, samples_needed, tolerance_bound
from calibrate.logs.tables import Session
from tests.support import START, calls_jsonl, jsonl, lognormal, sessions_csv


@pytest.fixture
def advise(cli, write):
    return lambda text, *more: cli("suggest", write("log", text), "--format", "json", *more).json["settings"]


def test_kaplan_meier_by_hand():
    curve = kaplan_meier(np.array([1.0, 2, 3, 4]), np.array([False, True, False, False]))
    assert [curve.after(time) for time in (0, 1, 2, 3, 4)] == pytest.approx([1, 0.75, 0.75, 0.375, 0])


def test_kaplan_meier_gives_the_published_gehan_table(data):
    weeks, observed = np.loadtxt(data / "sessions/gehan-6mp.csv", delimiter=",", skiprows=1, unpack=True)
    published = np.loadtxt(data / "sessions/gehan-6mp-published.csv", delimiter=",", skiprows=1)
    curve = kaplan_meier(weeks, observed == 0)
    assert curve.times.tolist() == published[:, 0].tolist()
    assert curve.survival == pytest.approx(published[:, 3], abs=0.0005)


def test_the_bound_needs_459_runs_and_then_keeps_its_confidence():
    random = np.random.default_rng(0)
    assert samples_needed(0.01) == 459
    assert tolerance_bound(random.random(458), np.zeros(458, bool), 0.01) is None
    bounds = [tolerance_bound(random.random(1500), np.zeros(1500, bool), 0.01) for _ in range(200)]
    assert sum(bound < 0.99 for bound in bounds) <= 6


@pytest.mark.parametrize(("count", "status"), [(10, "insufficient"), (100, "lower_bound"), (1000, "measured")])
def test_the_status_follows_the_amount_of_data(advise, count, status):
    assert advise(sessions_csv(lognormal(count)))["session.deadline"]["status"] == status


def test_slow_runs_and_hung_ones_are_told_apart(advise):
    hung = [1e6 if n % 10 == 0 else duration / 10 for n, duration in enumerate(lognormal(600))]
    advice = advise(sessions_csv(lognormal(600), 300, "slow") + sessions_csv(hung, 300, "hung").partition("\n")[2])
    assert "look slow, not hung" in advice["session.backend_deadlines.slow"]["reason"]
    assert "probably hung" in advice["session.backend_deadlines.hung"]["reason"]
    assert advice["session.deadline"]["status"] == "lower_bound"
    assert advice["session.deadline"]["value"] > 300


def test_failures_that_pile_up_at_a_limit_were_cut_off(advise):
    assert (
        advise(sessions_csv(lognormal(900), 300).replace("timeout", "failure"))["session.deadline"]["status"]
        == "lower_bound"
    )


def test_a_lower_bound_never_switches_a_deadline_on(advise, write):
    advise(sessions_csv(lognormal(600), 300, gap=1), "--write", target := write("out.toml", "[gate]\ntimeout = 60\n"))
    assert "deadline" not in target.read_text()


def test_real_runs_cut_off_at_300_s_give_a_lower_bound_above_that(advise, data):
    with (data / "sessions/gemini-swebench.csv").open() as file:
        advice = advise(sessions_csv([float(row["duration_s"]) for row in csv.DictReader(file)], 300))[
            "session.deadline"
        ]
    assert advice["status"] == "lower_bound"
    assert advice["value"] > 300


def test_the_real_evals_name_the_backends_that_a_longer_limit_would_not_help(advise, data):
    advice = advise((data / "sessions/gptme-evals.csv").read_text())["session.deadline"]
    assert "openai/gpt-4o-mini" in advice["reason"].partition("By backend, nothing suggests")[2]


def test_a_noisier_baseline_gets_a_higher_threshold(advise):
    quiet, noisy = (advise(sessions_csv(lognormal(3000), limit))["health.backend_warning"] for limit in (900, 520))
    assert quiet["status"] == noisy["status"] == "measured"
    assert 0.02 < quiet["best"] < noisy["best"] > 0.1


def test_the_idle_warning_is_per_turn_and_leaves_out_waits_for_the_human(advise):
    random, rows = Random(0), []
    for turn in range(600):
        at = START + 7200 * turn
        for tool, lasts in (("read", 1), ("AskUserQuestion", 3000), ("edit", 1)):
            at += random.uniform(1, 200)
            rows.append(
                {"session": "s", "turn": turn, "tool": tool, "args": turn, "timestamp": at, "end": (at := at + lasts)}
            )
    advice = advise(jsonl(rows))
    assert advice["session.idle_warning"]["status"] == "measured"
    assert 200 <= advice["session.idle_warning"]["best"] <= 250
    assert advice["turn.deadline"]["value"] < 600


def test_all_that_real_logs_advise_passes_the_check(cli, data):
    logs = [
        data / name for name in ("checkins/entire.csv", "tool-calls/entire.jsonl.gz", "sessions/gemini-swebench.csv")
    ]
    assert cli("suggest", *logs, "--write", "out.toml").code == 0
    result = cli("check", "out.toml", *(word for log in logs for word in ("--logs", log)))
    assert result.code == 0, result.out


def joined(*logs):
    return logs[0] + "".join(log.partition("\n")[2] for log in logs[1:])


@pytest.fixture
def next_deadline(cli, write):
    """Logs these runs under the deadline in fleet.toml, writes the advice there, and gives the new deadline."""

    def run(durations):
        log = write("runs.csv", sessions_csv(durations, load("fleet.toml").session.deadline))
        assert cli("suggest", log, "--write", "fleet.toml").code == 0
        return load("fleet.toml").session.deadline

    return run


def test_hangs_never_raise_the_deadline(next_deadline, write):
    write("fleet.toml", "session.deadline = 1800")
    for seed in range(8):
        random = Random(seed)
        assert next_deadline([1e9 if n % 200 == 0 else random.uniform(60, 1200) for n in range(500)]) == 1800


def test_hangs_just_past_a_slow_kind_of_run_are_not_taken_for_more_of_it():
    random = np.random.default_rng(1)
    missed = 0
    for _ in range(100):
        needs = random.lognormal(0, 0.4, 600) * np.where(random.random(600) < 0.05, 600, 100)
        needs[:50] = np.inf
        runs = [Session("success" if need < 1200 else "timeout", duration_s=min(need, 1200)) for need in needs]
        missed += diagnose(runs, 0.01).hung.sum() < 45
    assert missed <= 3


def test_slow_runs_that_were_cut_off_reach_a_safe_deadline_and_stay_there(next_deadline, write):
    write("fleet.toml", "session.deadline = 300")
    deadlines = [next_deadline(lognormal(1000, seed)) for seed in range(6)]
    assert all(990 < deadline < 3000 for deadline in deadlines[2:])  # The true p99 is 990 s.
    assert len(set(deadlines[2:])) == 1


def test_hangs_that_were_killed_by_hand_are_reported_and_not_fitted(cli, write):
    killed = sessions_csv([Random(n).uniform(7200, 40_000) for n in range(30)]).replace("success", "failure")
    result = cli("suggest", write("runs.csv", joined(sessions_csv(lognormal(970)), killed)), "--format", "json").json
    assert 990 < result["settings"]["session.deadline"]["value"] < 2000
    assert [look["message"][:15] for look in result["look"] if look["kind"] == "hangs"] == ["3% of runs hang"]


@pytest.mark.parametrize(
    ("current", "action"), [('"off"', "optional"), (500, "change"), (1800, "keep"), (9000, "change")]
)
def test_the_action_goes_by_the_current_value(advise, write, current, action):
    write("fleet.toml", f"session.deadline = {current}")
    advice = advise(sessions_csv(lognormal(2000)))["session.deadline"]
    assert (advice["action"], advice["value"]) == (action, current if action == "keep" else advice["best"])
    assert 990 < advice["best"] < 1600
    assert bool(advice["gain"]) == bool(advice["cost"]) == (action != "keep")


def test_one_backends_runs_do_not_change_what_is_said_of_another(advise):
    hung = sessions_csv([1e6 if n % 10 == 0 else each for n, each in enumerate(lognormal(600, median=20))], 300, "a")
    quick, slow = (sessions_csv(lognormal(500, median=median), backend="b") for median in (10, 900))
    first, second = (advise(joined(hung, other))["session.backend_deadlines.a"] for other in (quick, slow))
    assert "probably hung" in first["reason"]
    assert (first["reason"], first["best"]) == (second["reason"], second["best"])


def test_a_few_timeouts_among_many_runs_get_a_true_reason(advise):
    durations = sorted(lognormal(700))
    reason = advise(sessions_csv(lognormal(700), (durations[-7] + durations[-6]) / 2))["session.deadline"]["reason"]
    assert "459" not in reason
    assert "cut off" in reason or "hung" in reason


@pytest.mark.parametrize(("before", "after"), [(80, 245), (900, 245)])
def test_under_drift_the_recent_runs_count_and_that_is_said(advise, before, after):
    advice = advise(sessions_csv(lognormal(1200, 1, before) + lognormal(800, 2, after)))["session.deadline"]
    assert 990 < advice["best"] < 2000
    assert "no longer look like" in advice["reason"]


def test_the_proof_is_blind_to_the_later_runs(cli, write):
    earlier = lognormal(1400)
    same, slower = (
        cli("suggest", write("runs.csv", sessions_csv(earlier + lognormal(600, 1, median))), "--format", "json").json
        for median in (245, 900)
    )
    assert same["proof_values"] == slower["proof_values"] != {}
    assert ["proof" in [look["kind"] for look in each["look"]] for each in (same, slower)] == [False, True]


def test_a_tool_that_polls_is_named_and_the_repeat_limit_stays(advise):
    advice = advise(calls_jsonl(turns=100, rounds=9, silence=10, tool="ci_status"))
    assert (advice["progress.polling_tools"]["action"], advice["progress.polling_tools"]["value"]) == (
        "change",
        ["ci_status"],
    )
    assert advice["progress.identical_repetition"]["value"] == 5


def test_changes_only_switches_nothing_on(advise, write):
    target = write("out.toml", "gate.timeout = 60\n")
    advise(sessions_csv(lognormal(900)), "--write", target, "--changes-only")
    assert load(target).session.deadline is None
    advise(sessions_csv(lognormal(900)), "--write", target)
    assert load(target).session.deadline > 990


def test_the_summary_of_the_real_logs_fits_a_screen_and_names_the_hangs_first(cli, data):
    logs = [data / name for name in ("checkins/entire.csv", "sessions/gptme-evals.csv", "tool-calls/entire.jsonl.gz")]
    lines = cli("suggest", *logs).out.splitlines()
    assert len(lines) <= 30
    for backend in ("llama-3.1-70b", "llama-3.1-405b", "gpt-4o-mini"):
        assert backend in " ".join(lines[:15])
