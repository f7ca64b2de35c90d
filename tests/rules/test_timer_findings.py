import re

import pytest

from tests.support import checkins_csv
from tests.timers import config_text, deployment, found, lognormal, nested, traces


def sums(result):
    return {name: (t["worst_case_s"], t["most_attempts"]) for name, t in result.json["containers"][0]["timers"].items()}


@pytest.mark.parametrize(("timeout", "code"), [(30, 1), (180, 0)])
def test_a_request_limit_against_a_slow_first_token(check_timers, timeout, code):
    assert check_timers({"model": {"preset": "openai", "timeout": timeout, "takes": 128}}).code == code


def test_the_request_timeout_is_blamed_in_the_users_names_and_not_the_deadline(check_timers):
    timers = nested(job={"timeout": 720}, model={"preset": "openai", "takes": 277})
    result = check_timers(
        timers, manifest=deployment({"LLM_TIMEOUT": 120}), env={"LLM_TIMEOUT": "timers.model.timeout"}
    )
    (error,) = found(result, "error").values()
    assert (error["setting"], error["source"]) == ("timers.model.timeout", "pod.yaml:7 (LLM_TIMEOUT)")
    assert "100% of healthy jobs are cut off. LLM_TIMEOUT=120, but" in error["message"]
    assert error["message"].endswith("It passes with LLM_TIMEOUT=340.")


def test_retries_multiply(check_timers):
    result = check_timers(nested(framework={"attempts": 4}, model={"preset": "openai", "timeout": 10}))
    assert "4 x 3 = 12 requests" in found(result, "warning")["retries_multiply"]["message"]
    assert sums(result) == {"framework": (126, 12), "model": (31.5, 3)}


def test_the_sums_of_the_defaults(check_timers):
    assert sums(check_timers({"model": {"preset": "openai"}, "queue": {"preset": "jetstream"}})) == {
        "model": (1801.5, 3),
        "queue": (None, None),
    }
    pods = nested(pods={"preset": "kubernetes-job"}, run={"timeout": 100})
    assert sums(check_timers(pods, manifest=deployment(kind="Job")))["pods"] == (7 * 100 + 630, 7)


@pytest.mark.parametrize(("deadline", "is_found"), [(1800, True), (1801, False)])
def test_the_last_retry_can_never_start(check_timers, deadline, is_found):
    result = check_timers(nested(job={"timeout": deadline}, model={"timeout": 900, "attempts": 3}))
    assert (result.code, "the last retry of model can never start" in result.out) == (0, is_found)


@pytest.mark.parametrize(("hangs", "severity"), [(0.01, "error"), (0, "warning")])
@pytest.mark.parametrize("outer", [{"timeout": 600}, {"preset": "nginx"}])
def test_retries_that_a_hang_never_gets(check_timers, outer, hangs, severity):
    finding = found(check_timers(nested(outer=outer, model={"preset": "openai", "takes": 5, "hangs": hangs})))[
        "no_room"
    ]
    assert finding["severity"] == severity and "never retried" in finding["message"]


def test_a_blocked_loop_runs_a_job_twice_and_a_longer_lease_was_tried(check_timers):
    message = found(check_timers({"queue": {"preset": "jetstream", "takes": 5}}), "warning")["loop_blocked"]["message"]
    assert "runs twice" in message and message.endswith("It passes with timers.queue.timeout = 50s.")


def test_a_blocked_loop_kills_a_pod_with_the_default_probe(check_timers):
    timers = nested(probe={"preset": "kubernetes-liveness"}, job={"takes": 60, "timeout": 600})
    message = found(check_timers(timers, manifest=deployment(container="livenessProbe: { exec: {} },")))[
        "loop_blocked"
    ]["message"]
    assert "is killed" in message and "It passes with livenessProbe.failureThreshold: 5" in message
    assert not found(check_timers(timers, manifest=deployment(container="livenessProbe: { failureThreshold: 5 },")))


@pytest.mark.parametrize(("turn", "rule"), [({"takes": 1800}, "rollout"), ({"timeout": 1800}, "too_short")])
def test_a_short_grace_period_fails_by_the_work_or_else_by_the_sum(check_timers, turn, rule):
    timers = nested(pod={"preset": "kubernetes-grace"}, turn=turn)
    assert list(found(check_timers(timers, manifest=deployment()), "error")) == [rule]
    assert check_timers(timers, manifest=deployment(pod="terminationGracePeriodSeconds: 1800,")).code == 0


def test_a_lease_is_held_to_the_sum_which_is_shown_unless_it_has_a_heartbeat(check_timers):
    model = {"preset": "openai", "timeout": 20, "calls": 2}
    message = found(check_timers(nested(queue={"preset": "sqs"}, model=model)), "error")["too_short"]["message"]
    assert "2 min 3 s" in message and "2 calls x (3 attempts x timers.model.timeout = 20s + 1.5 s of pauses)" in message
    assert "too_short" in found(check_timers(nested(queue={"preset": "sqs"}, model=model | {"takes": 1})), "warning")
    assert "too_short" not in found(check_timers(nested(queue={"preset": "sqs", "heartbeat": 5}, model=model)))


def test_a_duplicate_inside_a_pod_harms_the_job(check_timers):
    timers = nested(pod={"kind": "grace", "timeout": 600}, queue={"preset": "jetstream"}, job={"takes": 45})
    assert found(check_timers(timers), "error")["healthy_jobs"]["setting"] == "timers.queue.timeout"


def test_an_idle_limit_does_not_bound_a_stream_that_sends_keep_alives(check_timers):
    model = {"preset": "anthropic", "timeout": 60}
    assert "keep-alives" in found(check_timers({"model": model}), "warning")["unbounded_hang"]["message"]
    assert not found(check_timers(nested(job={"timeout": 600}, model=model)))


@pytest.mark.parametrize(
    ("preset", "value", "is_wrong"),
    [("mcp", 60, True), ("mcp", 1800, True), ("mcp", 5000, False), ("openai", 60000, True), ("celery", 36000, False)],
)
def test_the_wrong_unit(check_timers, preset, value, is_wrong):
    result = check_timers({"t": {"preset": preset}}, manifest=deployment({"V": value}), env={"V": "timers.t.timeout"})
    assert ("units" in found(result, "warning")) == is_wrong


@pytest.mark.parametrize(("timeout", "code"), [("15s", 1), ("11m", 0)])
def test_an_approval_waits_for_a_human_who_looks_every_ten_minutes(check_timers, write, timeout, code):
    timers = {"ask": {"preset": "approval", "timeout": timeout}}
    assert check_timers(timers, workload={"checkins": "10m"}).code == code
    assert check_timers(timers, "--logs", write("looks.csv", checkins_csv([600] * 40))).code == code


@pytest.mark.parametrize(("calls", "code"), [(1, 0), (20, 1)])
def test_the_allowance_belongs_to_the_job(check_timers, calls, code):
    assert check_timers(nested(job={}, model={"timeout": 150, "takes": lognormal(10, 1), "calls": calls})).code == code


def test_workers_are_judged_only_with_a_gap_between_jobs(check_timers):
    timers = nested(job={"timeout": 60}, pool={"workers": 2, "takes": 10})
    assert [each["name"] for each in check_timers(timers).json["unjudged"]] == ["timers.pool.workers"]
    assert check_timers(timers, workload={"jobs": 10}).code == 0
    assert (
        "It passes with timers.pool.workers = "
        in found(check_timers(timers, workload={"jobs": 2}), "error")["healthy_jobs"]["message"]
    )


def test_what_is_not_known_is_listed(check_timers):
    unjudged = check_timers(nested(pod={"preset": "kubernetes-grace"}, model={"preset": "openai"})).json["unjudged"]
    assert [each["name"] for each in unjudged] == ["timers.pod.timeout", "timers.model.timeout"]


def test_a_field_that_a_timer_took_is_not_listed_as_unjudged(check_timers):
    manifest = deployment({"OTHER_TIMEOUT": 5}, pod="terminationGracePeriodSeconds: 60,")
    result = check_timers({"pod": {"preset": "kubernetes-grace", "takes": 5}}, manifest=manifest).json
    assert ([each["name"] for each in result["unjudged"]], result["nothing_taken_from"]) == (["OTHER_TIMEOUT"], [])


def test_logs_replace_the_declared_work_and_count_the_time_between_calls(check_timers, write):
    timers = nested(job={"timeout": 30}, model={"preset": "openai", "timeout": 12, "takes": 500})
    assert check_timers(timers, "--logs", write("quick.jsonl", traces(400))).code == 0
    slow = found(check_timers(timers, "--logs", write("slow.jsonl", traces(400, between=10))), "error")["healthy_jobs"]
    assert (slow["setting"], slow["workload"]) == ("timers.job.timeout", "observed")


def test_calls_side_by_side_do_not_add_up(check_timers, write):
    log = write("a.jsonl", traces(400, calls=10, at_once=True))
    assert check_timers(nested(job={"timeout": 15}, model={}), "--logs", log).code == 0


def test_logs_that_match_no_timer_are_no_silent_pass(check_timers, write):
    result = check_timers({"backend": {"timeout": 1}}, "--logs", write("a.jsonl", traces(50)))
    assert "no call that matches backend" in found(result, "warning")["unmatched"]["message"]


def test_a_waiver_names_a_rule_or_a_variable(check_timers):
    timers, env = {"model": {"takes": 50}}, {"V": "timers.model.timeout"}
    for name in ("healthy_jobs", "V"):
        result = check_timers(timers, manifest=deployment({"V": 5}), env=env, waive={name: "known"})
        assert (result.code, found(result, "warning")) == (0, {})


def test_the_report_draws_the_tree(cli, write):
    write("fleet.toml", config_text(nested(job={"timeout": 60}, model={"timeout": 20, "takes": 5, "calls": 2})))
    assert (
        "job total 60s 10 s 1 40 s 2 └─ model total 20s 5 s 1 20 s 1" in cli("check", "--all", "--html", "a.html").text
    )


def test_a_small_number_of_milliseconds_that_suits_the_work_is_in_the_right_unit(check_timers):
    result = check_timers(
        {"t": {"preset": "mcp", "takes": 0.05}}, manifest=deployment({"V": 150}), env={"V": "timers.t.timeout"}
    )
    assert found(result) == {}


def test_a_remedy_adds_the_sleep_of_pre_stop_back(check_timers):
    manifest = deployment(container="lifecycle: { preStop: { sleep: { seconds: 20 } } },")
    message = found(check_timers({"pod": {"preset": "kubernetes-grace", "takes": 24}}, manifest=manifest))["rollout"][
        "message"
    ]
    assert "It passes with terminationGracePeriodSeconds: 49 (of which preStop sleeps 20)" in message


@pytest.mark.parametrize(("takes", "remedy"), [(2, "timers.model.timeout = 2.4s"), (200, "timers.job.timeout = 2400s")])
def test_a_timeout_that_cannot_fire_is_shortened_unless_the_work_needs_it(check_timers, takes, remedy):
    result = check_timers(nested(job={"timeout": 300}, model={"preset": "openai", "takes": takes}))
    assert found(result)["no_room"]["message"].endswith(f"It passes with {remedy}.")


def test_a_lone_star_takes_only_the_calls_that_are_left(check_timers, write):
    log = write("a.csv", "name,duration_s\n" + "gpt,20\ntool,1\n" * 400)
    timers = {"model": {"match": "*", "timeout": 60}, "tool": {"timeout": 5}}
    assert found(check_timers(timers, "--logs", log)) == {}


def test_an_inner_limit_does_not_bound_a_hang_of_the_job_itself(check_timers):
    result = check_timers(nested(job={"hangs": 0.01}, model={"timeout": 30}))
    assert sums(result)["job"] == (None, 1) and "unbounded_hang" in found(result)


def test_a_lesser_cause_is_not_blamed_for_the_harm_of_a_greater_one(check_timers):
    model = {"preset": "openai", "timeout": 120, "calls": 6, "takes": lognormal(8, 1.0)}
    result = check_timers(nested(queue={"preset": "jetstream", "timeout": 60}, model=model))
    said = {each["setting"]: each["message"] for each in result.json["findings"] if each["rule"] == "healthy_jobs"}
    shares = {key: float(re.search(r"([\d.]+)% of healthy jobs", message)[1]) for key, message in said.items()}
    assert shares["timers.model.timeout"] < 3 and shares["timers.queue.timeout"] > 50
    assert "run twice" not in said["timers.model.timeout"]
