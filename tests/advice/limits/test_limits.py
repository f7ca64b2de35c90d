import csv
from random import Random

import numpy as np
import pytest

from calibrate.advice.stats.survival import kaplan_meier, samples_needed, tolerance_bound
from tests.support import START, iso, jsonl


def sessions_csv(durations, limit=1e9, backend="b", gap=600):
    rows = (
        f"{iso(START + gap * n)},{backend},{'timeout' if d > limit else 'success'},{min(d, limit):.1f}\n"
        for n, d in enumerate(durations)
    )
    return "timestamp,backend,outcome,duration_s\n" + "".join(rows)


def lognormal(count, seed=0):
    random = Random(seed)
    return [random.lognormvariate(5.5, 0.6) for _ in range(count)]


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
    assert advice["status"] == "lower_bound"
    assert "openai/gpt-4o-mini" in advice["reason"].partition("By backend, nothing suggests")[2]


def test_a_noisier_baseline_gets_a_higher_threshold(advise):
    quiet, noisy = (advise(sessions_csv(lognormal(3000), limit))["health.backend_warning"] for limit in (900, 520))
    assert quiet["status"] == noisy["status"] == "measured"
    assert 0.02 < quiet["value"] < noisy["value"] > 0.1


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
    assert 200 <= advice["session.idle_warning"]["value"] <= 250
    assert advice["turn.deadline"]["value"] < 600


def test_all_that_real_logs_advise_passes_the_check(cli, data):
    logs = [
        data / name for name in ("checkins/entire.csv", "tool-calls/entire.jsonl.gz", "sessions/gemini-swebench.csv")
    ]
    assert cli("suggest", *logs, "--write", "out.toml").code == 0
    result = cli("check", "out.toml", *(word for log in logs for word in ("--logs", log)))
    assert result.code == 0, result.out
