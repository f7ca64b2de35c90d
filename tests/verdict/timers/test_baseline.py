import pytest

from tests.timers import config_text, deployment, lognormal, nested

SERVICE = nested(
    queue={"preset": "jetstream"},
    job={},
    model={"preset": "openai", "calls": 4, "takes": lognormal(4, 0.6), "hangs": 0.01},
    tool={"inside": "job", "takes": lognormal(1, 0.5)},
    ask={"inside": "job", "preset": "approval", "takes": 20},
)
VALUES = {"ACK_WAIT": 900, "DEADLINE": 600, "LLM_TIMEOUT": 60, "RETRIES": 2, "TOOL_LIMIT": 30, "APPROVAL": 300}
KEYS = ("queue.timeout", "job.timeout", "model.timeout", "model.retries", "tool.timeout", "ask.timeout")
ENV = {name: f"timers.{key}" for name, key in zip(VALUES, KEYS, strict=True)}


@pytest.fixture
def change(cli, write):
    def run(new, old=None, *options, timers=SERVICE):
        write("a.toml", config_text(timers, env=ENV))
        write("old.yaml", deployment(VALUES | (old or {})))
        write("new.yaml", deployment(VALUES | (old or {}) | new))
        return cli("check", "a.toml", "new.yaml", "--baseline", "old.yaml", *options, "--format", "json")

    return run


def errors(result):
    return " ".join(each["message"] for each in result.json["findings"] if each["severity"] == "error")


@pytest.mark.parametrize(
    "new",
    [
        {"RETRIES": 50},
        {"ACK_WAIT": 30},
        {"TOOL_LIMIT": 3600},
        {"APPROVAL": 86400},
        {"RETRIES": 0, "LLM_TIMEOUT": 600},
        {"LLM_TIMEOUT": 8},
    ],
    ids=str,
)
def test_a_harmful_change_fails_and_is_named(change, new):
    result = change(new)
    assert result.code == 1
    assert any(f"{name}={value}" in errors(result) for name, value in new.items())


@pytest.mark.parametrize(
    "new", [{}, {"RETRIES": 3}, {"ACK_WAIT": 1200}, {"LLM_TIMEOUT": 45}, {"DEADLINE": 700}], ids=str
)
def test_a_harmless_change_passes(change, new):
    assert errors(change(new, None, "--strict")) == ""


def test_a_raise_that_saves_healthy_jobs_may_double_the_worst_case_and_no_other(cli, write):
    def check(old, new):
        old, new = (
            write(f"{name}.toml", config_text({"model": {"preset": "openai", "timeout": timeout, "takes": 128}}))
            for name, timeout in (("old", old), ("new", new))
        )
        return cli("check", new, "--baseline", old)

    assert (check(30, 180).code, check(30, 3600).code) == (0, 0)
    assert "worst case of a job goes from 9 min 2 s to 20 min" in check(180, 400).text


def test_new_only_lets_an_old_error_stand(change):
    old = {"LLM_TIMEOUT": 8}
    assert (change({}, old).code, change({}, old, "--new-only").code) == (1, 0)
    assert change({"LLM_TIMEOUT": 3}, old, "--new-only").code == 1


@pytest.mark.parametrize("timers", [{"model": {"timeout": 30, "takes": 1}}, {"other": {}}])
def test_to_change_the_work_or_drop_a_timer_is_never_silent(cli, write, timers):
    old = write("old.toml", config_text({"model": {"timeout": 30, "takes": 20}}))
    assert "timers.model" in errors(
        cli("check", write("new.toml", config_text(timers)), "--baseline", old, "--strict", "--format", "json")
    )


def test_a_baseline_of_variables_alone_is_judged_by_the_same_standard(cli, write):
    config = config_text(
        {"a": {"takes": 1}}, env={"V": "timers.a.timeout"}, workload={"jobs": 5}, objectives={"max_cut_off": 0.02}
    )
    assert (
        cli(
            "check", write("a.toml", config), write("a.env", "V=5"), "--baseline", write("b.env", "V=5"), "--strict"
        ).code
        == 0
    )


def test_the_remedy_for_a_new_flaw_is_the_old_value(change):
    assert "It passes with TOOL_LIMIT=30." in errors(change({"TOOL_LIMIT": 3600}))
