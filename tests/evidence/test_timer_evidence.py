"""What the logs show of each timer's work."""

import gzip
from random import Random

import numpy as np
import pytest

from calibrate.evidence.timers.hidden_hangs import hidden_hangs
from calibrate.supervision.worst_case import WorstCase
from tests.support import EXAMPLES, jsonl, lognormal, sessions_csv
from tests.timers import agent, case_of, config_text, found, model, nested, otlp, remedies, tool, traces

SDK = {"preset": "openai"}


def killed_traces(jobs, limit, median, calls=6):
    """A job that is killed leaves the calls that had ended, and no span of its own."""
    random, rows = Random(0), []
    for job in range(jobs):
        start = now = 100.0 * job
        spans = []
        for number in range(calls):
            took = median * random.lognormvariate(0, 0.6)
            if (now := now + took) - start <= limit:
                spans.append(model(now - took, took, id=f"m{number}", trace=f"t{job}"))
        rows.append(otlp(*spans, *[agent(start, now - start, trace=f"t{job}")] * (now - start <= limit)))
    return jsonl(rows)


@pytest.mark.parametrize(
    "timers",
    [
        nested(job={"timeout": 60}, model={}),
        {"job": {"timeout": 60}},
        {"job": {"timeout": 60, "match": "invoke_agent*"}},
        nested(job={"timeout": 60}, run={}, model={}),
    ],
)
def test_jobs_that_were_killed_are_cut_off_runs(cli, write, check_timers, timers):
    log = write("log.jsonl", killed_traces(1500, limit=60, median=7.5))
    result = check_timers(timers, "--logs", log)
    assert (result.code, list(remedies(result))) == (1, ["timers.job.timeout"])
    longer = remedies(result)["timers.job.timeout"]
    advice = cli("suggest", log, "--config", "a.toml", "--format", "json").json["settings"]["timers.job.timeout"]
    assert (advice["action"], advice["value"]) == ("change", longer) and longer >= 100
    assert check_timers(timers | {"job": timers["job"] | {"timeout": longer}}, "--logs", log).code == 0


def test_jobs_that_still_ran_when_the_log_ended_were_not_killed(write):
    running = jsonl(otlp(model(399_000 + n / 10, 2, trace=f"late{n}")) for n in range(20))
    case = case_of(nested(job={"timeout": 60}, model={}), write("log", traces(400) + running))
    assert (case.evidence.logged["job"].slow, case.evidence.logged["job"].hangs) == ([], 0)


def test_jobs_that_were_killed_in_a_long_silence_are_no_silent_pass(write, check_timers):
    killed = jsonl(otlp(model(1000 * n + 500, 2, trace=f"k{n}")) for n in range(100))
    result = check_timers(nested(job={"timeout": 60}, model={}), "--logs", write("log", traces(400) + killed))
    assert found(result)["in_doubt"]["setting"] == "timers.job.timeout"


def slow_calls(wait_s):
    random = Random(0)
    took = [2 * random.lognormvariate(0, 0.5) + wait_s * (random.random() < 0.03) for _ in range(3000)]
    return "name,duration_s\n" + "".join(f"model,{each:.3f}\n" for each in took)


@pytest.mark.parametrize("wait_s", [60, 60.44, 30.44])
def test_a_hang_is_inferred_only_at_a_timeout_that_was_in_force(write, cli, check_timers, wait_s):
    log = write("log.csv", slow_calls(wait_s))
    assert case_of({"model": SDK}, log).evidence.logged["model"].hangs == 0
    assert check_timers({"model": SDK}, "--logs", log).code == 0
    advice = cli("suggest", log, "--config", "a.toml", "--format", "json").json["settings"]["timers.model.timeout"]
    assert advice["value"] > wait_s
    assert check_timers({"model": SDK | {"timeout": 0.75 * wait_s}}, "--logs", log).code == 1


def test_the_timeout_in_force_is_the_configs_or_the_baselines_or_the_one_on_record(write, check_timers):
    log, lowered = write("log.csv", slow_calls(60.44)), SDK | {"timeout": 20}
    assert case_of({"model": SDK | {"timeout": 60}}, log).evidence.logged["model"].hidden_timeout == 60
    assert 'logged_under = "60s"' in found(check_timers({"model": lowered}, "--logs", log))["healthy_jobs"]["message"]
    assert check_timers({"model": lowered | {"logged_under": 60}}, "--logs", log).code == 0
    old = write("old.toml", config_text({"model": SDK | {"timeout": 60}}))
    assert check_timers({"model": lowered}, "--logs", log, "--baseline", old).code == 0


def test_a_lower_limit_that_was_written_to_an_env_file_passes_on_the_same_logs(cli, write):
    sections = {"env": {"V": "timers.model.timeout"}, "check": {"sources": ["a.env"], "logs": ["log.csv"]}}
    write("fleet.toml", config_text({"model": SDK}, **sections))
    write("log.csv", slow_calls(60.44))
    env = write("a.env", "V=60\n")
    assert cli("suggest", "--write", "a.env").code == 0
    assert float(env.read_text().removeprefix("V=")) < 20 and cli("check").code == 0


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("slow_sigma", [0.1, 0.4])
def test_a_second_kind_of_slow_work_is_not_taken_for_hangs(seed, slow_sigma):
    random = np.random.default_rng(seed)
    took = np.append(random.lognormal(0.5, 0.5, 2000), 60 * random.lognormal(0, slow_sigma, 60))
    assert hidden_hangs(took, [], case_of({"model": SDK | {"timeout": 30}}).tree["model"]) is None


def overlapping(spans_of, jobs=400):
    return jsonl(otlp(*spans_of(100 * job, f"t{job}")) for job in range(jobs))


def test_a_model_call_and_a_tool_call_that_overlap_do_not_add_up(write, check_timers):
    def spans(at, trace):
        return model(at, 9, trace=trace), tool(at + 1, 8.5, trace=trace), agent(at, 10, trace=trace)

    timers, log = nested(job={"timeout": 15}, model={}, tool={"inside": "job"}), write("log", overlapping(spans))
    assert case_of(timers, log).needs["job"].quantile(1) == pytest.approx(10)
    assert check_timers(timers, "--logs", log).code == 0


def test_calls_that_follow_one_another_beside_a_long_one_keep_their_places(write):
    def spans(at, trace):
        tools = [tool(at + 3 * n, 3, id=f"t{n}", trace=trace) for n in range(4)]
        return model(at, 7, trace=trace), *tools, model(at + 12, 2, id="last", trace=trace), agent(at, 14, trace=trace)

    case = case_of(nested(job={}, model={}, tool={"inside": "job"}), write("log", overlapping(spans)))
    assert case.needs["job"].quantile(1) == pytest.approx(14)
    assert [case.tree.most_calls(name) for name in ("model", "tool")] == [2, 4]


def test_calls_side_by_side_each_make_their_requests(write):
    case = case_of(nested(job={}, model=SDK | {"timeout": 30}), write("log", traces(100, calls=8, at_once=True)))
    assert (WorstCase(case.tree).most_attempts("job"), WorstCase(case.tree).call_s("job")) == (24, 91.5)


def test_a_fallback_that_a_logged_job_did_not_need_is_there_when_it_is(write):
    timers = nested(job={"order": "fallback"}, model={"timeout": 0.01}, spare={"inside": "job", "takes": 5})
    case = case_of(timers, write("log", traces(100, calls=1)))
    assert (case.harm.share, case.needs["job"].quantile(0)) == (0, pytest.approx(5.01))


@pytest.mark.parametrize("as_traces", [False, True])
def test_a_large_easy_file_of_calls_does_not_hide_a_small_hard_one(write, check_timers, as_traces):
    def log(name, count, median):
        took = lognormal(count, median=median, sigma=0.1)
        if as_traces:
            return write(name, jsonl(otlp(model(n, s, parent="", trace=f"{name}{n}")) for n, s in enumerate(took)))
        return write(name, "name,duration_s\n" + "".join(f"model,{each:.2f}\n" for each in took))

    logs = ["--logs", log("easy", 6000, 60), "--logs", log("hard", 40, 900)]
    assert check_timers({"model": {"timeout": 300}}, *logs).code == 1


def test_a_timer_and_our_own_deadline_are_fitted_alike(cli, write):
    log = write("runs.csv", sessions_csv(lognormal(2000)))
    write("fleet.toml", config_text({"job": {"timeout": 300}}, session={"deadline": 300}))
    advice = cli("suggest", log, "--format", "json").json["settings"]
    assert advice["timers.job.timeout"]["value"] == advice["session.deadline"]["value"]


def test_seven_tenths_of_the_workers_traces_give_values_near_those_of_all(cli, write):
    lines = gzip.decompress((EXAMPLES / "worker/synthetic-traces.jsonl.gz").read_bytes()).decode().splitlines(True)

    def values(count):
        log = write("log.jsonl", "".join(lines[:count]))
        advice = cli("suggest", log, "--config", EXAMPLES / "worker/fleet.toml", "--format", "json").json["settings"]
        return {key: each["value"] for key, each in advice.items()}

    assert values(len(lines) * 7 // 10) == pytest.approx(values(len(lines)), rel=0.25)


def test_where_the_earlier_part_gives_another_value_it_says_so(cli, write):
    took = [*lognormal(700, median=5, sigma=0.3), *lognormal(300, median=5, sigma=1.2)]
    write("fleet.toml", config_text({"model": {"timeout": 600}}))
    log = write("log.csv", "name,duration_s\n" + "".join(f"model,{each:.2f}\n" for each in took))
    assert "thin" in [look["kind"] for look in cli("suggest", log, "--format", "json").json["look"]]
