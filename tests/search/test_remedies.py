"""One set of values, each legal and sensible, or else a change of design."""

import shutil

import pytest

from calibrate.search.timers import Search
from tests.support import EXAMPLES
from tests.timers import case_of, compose, config_text, deployment, found, lognormal, nested, remedies, uniform

SDK = {"preset": "openai"}


def values_for(timers):
    return {
        key.removeprefix("timers.").removesuffix(".timeout"): value
        for key, value in Search(case_of(timers)).remedies().values.items()
    }


def test_the_worker_gets_one_value_for_each_variable_and_suggest_gives_the_same(cli, tmp_path):
    shutil.copytree(EXAMPLES / "worker", tmp_path, dirs_exist_ok=True)
    checked = cli("check", "--format", "json").json
    places = [[each[key] for key in ("variable", "file", "line", "value")] for each in checked["remedies"]]
    assert places == [
        ["NATS_ACK_WAIT", "worker.yaml", 18, 720],
        ["terminationGracePeriodSeconds", "worker.yaml", 13, 720],
    ]
    assert [each["severity"] for each in checked["findings"]] == ["error", "error", "note"]
    assert cli("suggest", "--format", "json").json["remedies"] == checked["remedies"]


def test_a_written_limit_is_kept_and_the_proxy_around_it_is_raised():
    values = values_for(nested(proxy={"preset": "nginx"}, model=SDK | {"timeout": 300}))
    assert list(values) == ["proxy"] and values["proxy"] > 3 * 300


def test_a_limit_that_is_too_short_moves_with_the_lease_around_it():
    values = values_for(
        nested(queue={"preset": "sqs", "timeout": 300}, job={"timeout": 240, "takes": uniform(100, 290)})
    )
    assert 290 < values["job"] < values["queue"]


def test_where_the_work_fits_a_default_that_leaves_hangs_no_retry_comes_down():
    values = values_for(nested(job={"timeout": 300}, model=SDK | {"takes": lognormal(3, 0.5), "hangs": 0.01}))
    assert list(values) == ["model"] and values["model"] < 30


@pytest.mark.parametrize(("preset", "longest"), [("alb", 4000), ("sqs", 43_200), ("github-actions", 21_600)])
def test_a_remedy_is_within_its_products_range_or_else_a_change_of_design(check_timers, cli, preset, longest):
    def check(takes):
        return check_timers({"outer": {"preset": preset, "timeout": 60, "takes": takes}})

    assert remedies(check(0.95 * longest)) == {"timers.outer.timeout": longest}
    result = check(1.1 * longest)
    assert (result.code, remedies(result)) == (1, {}) and "No value will do" in found(result)["healthy_jobs"]["message"]
    advised = cli("suggest", "--config", "a.toml", "--format", "json").json
    assert (advised["settings"]["timers.outer.timeout"]["action"], advised["look"][0]["kind"]) == ("none", "design")


def test_minutes_stay_whole():
    assert values_for({"job": {"preset": "github-actions", "timeout": 60, "takes": 100}}) == {"job": 120}


@pytest.mark.parametrize("job", [{"takes": uniform("2h", "20h")}, {"timeout": "24h"}])
def test_no_grace_period_is_stretched_over_hours(check_timers, job):
    timers = nested(stop={"preset": "compose-grace"}, queue={"preset": "sqs", "heartbeat": 5, "timeout": 120}, job=job)
    result = check_timers(timers, manifest=compose(app={}))
    (error,) = found(result, "error").values()
    assert remedies(result) == {} and "Ack a job only when it is done" in error["message"]


def test_an_inner_limit_is_not_raised_past_what_the_proxy_can_ever_give():
    assert values_for(nested(proxy={"preset": "alb"}, model={"timeout": 30, "takes": 5000})) == {}


def test_the_remedy_for_a_field_is_the_number_to_write_there(check_timers):
    manifest = deployment(container="lifecycle: { preStop: { sleep: { seconds: 20 } } },")
    assert remedies(check_timers({"pod": {"preset": "kubernetes-grace", "takes": 24}}, manifest=manifest)) == {
        "timers.pod.timeout": 49
    }


def test_containers_that_share_a_line_get_one_value_that_suits_them_all(check_timers, write):
    write("shared.env", "LEASE=30\n")
    services = {f"w{n}": {"env_file": "shared.env", "environment": {"LIMIT": n}} for n in (100, 1000, 300)}
    env = {"LEASE": "timers.queue.timeout", "LIMIT": "timers.job.timeout"}
    result = check_timers(nested(queue={"preset": "sqs"}, job={}), manifest=compose(**services), env=env)
    assert [(each["file"], each["value"]) for each in result.json["remedies"]] == [("shared.env", 1200)]
    assert [each["containers"] for each in result.json["findings"] if each["severity"] == "error"] == [list(services)]


def test_identical_containers_are_one_finding_and_each_line_has_its_remedy(check_timers):
    manifest = "services:\n" + "".join(f"  w{n}: {{ environment: {{ LIMIT: 5 }} }}\n" for n in range(20))
    result = check_timers({"job": {"takes": 9}}, manifest=manifest, env={"LIMIT": "timers.job.timeout"})
    assert len(result.json["findings"]) == 1
    assert [each["line"] for each in result.json["remedies"]] == list(range(2, 22))


@pytest.mark.parametrize(
    ("text", "key"),
    [
        (config_text({"model": SDK | {"timeout": 30, "takes": lognormal(20, 0.5)}}), "timers.model.timeout"),
        ('[session]\ndeadline = 300\n[workload]\nrun = { dist = "lognormal", median = 245 }', "session.deadline"),
    ],
)
def test_advice_from_a_declared_workload_is_that_of_check(cli, write, text, key):
    write("fleet.toml", text)
    advice = cli("suggest", "--format", "json").json["settings"][key]
    assert (advice["action"], advice["value"]) == ("change", remedies(cli("check", "--format", "json"))[key])


@pytest.mark.parametrize("wait", ["0.3s", "30s", "off"])
def test_advice_on_the_wait_for_a_builder_of_context(cli, write, wait):
    search = {"optional": True, "timeout": wait, "takes": lognormal(0.4, 0.5), "hangs": 0.01}
    write("fleet.toml", config_text(nested(turn={}, context={"order": "parallel"}, search=search)))
    advice = cli("suggest", "--format", "json").json["settings"]
    assert 0.95 < advice["timers.search.timeout"]["value"] < 1.3  # 4% of its calls need over 0.96 s.
    assert "timers.context.timeout" not in advice


def test_percentiles_that_end_too_soon_give_only_a_lower_bound_and_lower_nothing(cli, write):
    def advice(timeout):
        write(
            "fleet.toml",
            config_text({"call": {"timeout": timeout, "takes": {"dist": "percentiles", "p50": 4, "p95": 30}}}),
        )
        return cli("suggest", "--format", "json").json["settings"]["timers.call.timeout"]

    assert advice(10)["status"] == "lower_bound" and advice(10)["value"] >= 70
    assert advice(600)["action"] == "keep"


def test_no_retries_are_credited_to_celery(cli, write):
    write(
        "fleet.toml",
        config_text(nested(queue={"preset": "celery"}, model=SDK | {"retries": 0, "takes": 2, "errors": 0.13})),
    )
    advice = cli("suggest", "--format", "json").json["settings"]["timers.model.retries"]
    assert advice["value"] == 2 and "fail 13% of jobs today" in advice["gain"]


def test_all_remedies_for_our_own_settings_pass_together(cli, write):
    old = write(
        "old.toml", "gate.timeout = 900\nwatchdog.reminder_interval = 900\nturn.deadline = 60\nstore.retention = '2d'"
    )
    values = remedies(cli("check", old, "--format", "json"))
    new = write("new.toml", "".join(f"{key} = {value}\n" for key, value in values.items()))
    assert len(values) == 4 and cli("check", new, "--baseline", old, "--strict").code == 0


def test_two_timers_that_one_line_sets_get_one_value_which_is_written(cli, write):
    env = {"LEASE": "timers.queue.timeout", "LIMIT": "timers.job.timeout"}
    timers = nested(queue={"preset": "sqs", "attempts": 2}, job={"takes": uniform(50, 200)})
    write("fleet.toml", config_text(timers, env=env, check={"sources": ["compose.yaml"]}))
    write("compose.yaml", compose(app={"environment": dict.fromkeys(env, "${T:-60}")}))
    dot_env = write(".env", "T=60\n")
    (remedy,) = cli("check", "--format", "json").json["remedies"]
    assert cli("suggest", "--write", ".env").code == 0
    assert (dot_env.read_text(), cli("check").code) == (f"{remedy['variable']}={remedy['written']}\n", 0)


def test_a_first_choice_that_never_finishes_is_found_and_no_limit_is_fitted_to_its_fallback(cli, write):
    first, second = {"timeout": 2, "takes": uniform(20, 60)}, {"inside": "job", "timeout": 30, "takes": 3}
    write("fleet.toml", config_text(nested(job={"timeout": 200, "order": "fallback"}, first=first, second=second)))
    assert found(cli("check", "--format", "json"))["short_fallback"]["setting"] == "timers.first.timeout"
    advice = cli("suggest", "--format", "json").json["settings"]
    assert 60 < advice["timers.first.timeout"]["value"] < advice["timers.job.timeout"]["value"]


def test_jobs_that_are_cut_off_at_every_delivery_are_not_counted_as_run_twice():
    harm = case_of(nested(queue={"preset": "sqs", "timeout": 900}, job={"timeout": 30, "takes": 50})).harm
    assert (harm.cut_off, harm.duplicated) == (1, 0)
