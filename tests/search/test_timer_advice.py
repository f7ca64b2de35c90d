import shutil
import tomllib

import numpy as np
import pytest

from tests.support import EXAMPLES
from tests.timers import config_text, deployment, nested, traces

MODEL = "timers.model.timeout"


def sdk(timeout, **more):
    return {"preset": "openai", "timeout": timeout, **more}


@pytest.fixture
def suggest(cli, write):
    def run(timers, log, *options):
        write("fleet.toml", config_text(timers))
        return cli("suggest", log if not isinstance(log, str) else write("log", log), *options, "--format", "json").json

    return run


def test_the_pydantic_ai_traces(suggest, cli, data):
    log = data / "traces/pydantic-ai-synthetic.jsonl.gz"
    result = suggest(nested(job={"timeout": 6}, model=sdk(2), tool={"inside": "job", "timeout": 1}), log)
    assert 1.0 <= result["settings"][MODEL]["value"] < 2
    assert [result["settings"]["timers.job.timeout"][key] for key in ("action", "value")] == ["keep", 6]
    looks = {look["subject"]: look["message"] for look in result["look"]}
    assert "hidden inside calls" in looks["model"] and looks["loops"].startswith("16 jobs loop")


@pytest.mark.parametrize(
    ("timers", "log", "direction"),
    [
        (nested(job={"timeout": 600}, model=sdk(60)), traces(800, timeout=60, hangs=0.02), -1),
        (nested(job={"timeout": 25}, model=sdk(5)), traces(800, timeout=5, hangs=0.02), +1),
        (nested(job={"timeout": 200}, model=sdk(30)), traces(100, median=128), +1),
    ],
    ids=["hangs", "slow calls", "nothing finishes"],
)
def test_what_is_written_passes_the_check_against_the_old_config_and_is_then_kept(
    suggest, cli, write, timers, log, direction
):
    advice = suggest(timers, log, "--write", "fleet.toml")["settings"][MODEL]
    assert np.sign(advice["value"] - advice["current"]) == direction
    old = write("old.toml", config_text(timers))
    assert cli("check", "old.toml", "--logs", "log").code == (direction > 0)
    assert cli("check", "--baseline", old, "--logs", "log").code == 0
    assert cli("suggest", "log", "--format", "json").json["settings"][MODEL]["action"] != "change"


def test_hangs_that_end_at_the_timeout_never_raise_it(suggest):
    random = np.random.default_rng(0)
    rows = [f"model,{took:.2f},ok" for took in random.lognormal(1, 0.5, 2000)] + ["model,60,timeout"] * 60
    assert suggest({"model": sdk(60)}, "name,duration_s,outcome\n" + "\n".join(rows))["settings"][MODEL]["value"] < 20


def test_a_limit_is_not_fitted_tightly_where_a_queue_would_repeat_its_cut_offs_for_ever(suggest):
    log = traces(800, timeout=60, hangs=0.02)
    alone = suggest(nested(job={}, model=sdk(60)), log)["settings"][MODEL]["value"]
    queued = suggest(nested(queue={"preset": "sqs", "timeout": 900}, job={}, model=sdk(60)), log)["settings"][MODEL]
    assert queued["value"] > 1.7 * alone


def test_a_streams_idle_limit_is_never_lowered_below_its_whole_length(suggest):
    log = "model,ttft,latency\n" + "".join(f"gpt,{1 + n % 7 / 10},{40 + n % 20}\n" for n in range(1000))
    assert 59 < suggest({"model": sdk(600)}, log)["settings"][MODEL]["value"] < 100
    assert suggest({"model": sdk(10)}, log)["settings"][MODEL]["action"] == "keep"


def test_retries_are_raised_until_errors_fail_few_jobs(suggest):
    log = "model,latency,error_code\n" + ("gpt,2,\n" * 9 + "gpt,0,429\n") * 100
    assert suggest({"model": sdk(4, retries=0)}, log)["settings"]["timers.model.retries"]["value"] == 2


@pytest.mark.parametrize(
    ("name", "reason"), [("model", "The log has 15 healthy calls"), ("other", "No logged call matches")]
)
def test_thin_data_gives_no_value_and_the_true_reason(suggest, name, reason):
    advice = suggest({name: sdk(60)}, traces(5))["settings"][f"timers.{name}.timeout"]
    assert advice["value"] is None and advice["reason"].startswith(reason)


def test_with_no_timers_it_shows_a_draft_and_never_writes_it(cli, write, tmp_path):
    result = cli(
        "suggest", write("log", traces(400)), "--write", "out.toml", "--html", "a.html", "--format", "json"
    ).json
    assert tomllib.loads(result["draft"])["timers"]["model"]["inside"] == "job"
    assert result["settings"][MODEL]["action"] == "optional"
    assert "timers" not in "".join(path.read_text() for path in tmp_path.glob("out.toml"))


def test_it_speaks_of_and_writes_the_users_variable_in_its_unit(cli, write):
    timers = nested(job={}, model={"preset": "claude-code", "retries": 2})
    write("fleet.toml", config_text(timers, env={"IDLE_MS": "timers.model.timeout"}, check={"sources": ["prod.env"]}))
    env = write("prod.env", "# Ours.\nIDLE_MS=300000\n")
    assert "CHANGE IDLE_MS 300000 -> 10000" in (text := cli("suggest", write("log", traces(800))).text)
    assert "Apply with --write prod.env" in text
    cli("suggest", "log", "--write", "prod.env")
    assert env.read_text() == "# Ours.\nIDLE_MS=10000\n"


@pytest.mark.parametrize(
    ("manifest", "old", "new"),
    [
        (deployment({"OTHER": 300, "V": 300}), 'V, value: "300"', 'V, value: "10"'),
        ("services:\r\n  a:\r\n    environment:\r\n      - V=300  # Ours.\r\n", "V=300", "V=10"),
        ("services:\n  a:\n    environment: { V: 300 }\n", "300", "10"),
        ("services:\n  a:\n    environment: { V: '${W:-300}' }\n", "", ""),
    ],
)
def test_it_changes_nothing_else_in_a_manifest(cli, write, manifest, old, new):
    timers = nested(job={}, model={"preset": "openai"})
    write("fleet.toml", config_text(timers, env={"V": MODEL}, check={"sources": ["a.yaml"]}))
    path = write("a.yaml", manifest)
    result = cli("suggest", write("log", traces(800)), "--write", "a.yaml")
    assert path.read_bytes().decode() == manifest.replace(old, new)
    assert (result.code, "a.yaml:3: set V=10 by hand" in result.err) == ((0, False) if old else (2, True))


def test_the_example_fails_and_passes_after_the_advice(cli, tmp_path):
    shutil.copytree(EXAMPLES / "worker", tmp_path, dirs_exist_ok=True)
    assert cli("check").code == 1
    refused = cli("suggest", "--write", "fleet.toml")
    assert (refused.code, "worker.yaml:13: terminationGracePeriodSeconds" in refused.err) == (2, True)
    assert (tmp_path / "fleet.toml").read_bytes() == (EXAMPLES / "worker/fleet.toml").read_bytes()
    assert cli("suggest", "--write", "worker.yaml").code == 0
    assert cli("check").out.startswith("PASS  0 errors, 0 warnings")
