"""Each preset against what its product's source says."""

import pytest

from calibrate.errors import InputError
from calibrate.model.sources import load_sources
from tests.support import jsonl
from tests.timers import agent, config_text, deployment, found, model, otlp, timers_in


@pytest.fixture
def timer(write):
    def read(keys, manifest=None, **env):
        files = [write("a.toml", config_text({"t": keys}, env={name: f"timers.t.{name}" for name in env}))]
        files += [write("a.yaml", manifest)] if manifest else []
        files += [write("a.env", "".join(f"{name}={value}\n" for name, value in env.items()))] if env else []
        return load_sources(files).only(None).config.settings.timers["t"]

    return read


@pytest.mark.parametrize("zero", ["0", "0s", "0.0"])
def test_jetstream_takes_no_ack_wait_for_the_servers_own(timer, zero):
    assert timer({"preset": "jetstream", "timeout": 600}, timeout=zero).timeout == 30
    assert timer({"timeout": zero, "preset": "jetstream"}).timeout == 30


@pytest.mark.parametrize("preset", ["langchain-openai", "langchain-anthropic"])
def test_an_sdk_under_langchain_has_no_limit_and_keeps_its_retries(timer, preset):
    assert (timer({"preset": preset}).timeout, timer({"preset": preset}).most_attempts) == (None, 3)


def test_langchain_is_drafted_from_its_spans(cli, write, tmp_path):
    call = model(0, 1, gen_ai__provider__name="openai") | {"name": "ChatOpenAI"}
    cli("init", "--from", write("a.jsonl", jsonl([otlp(call, agent(0, 2))])))
    assert 'preset = "langchain-openai"' in (tmp_path / "fleet.toml").read_text()


def test_probes_run_one_after_another(timer):
    probe = "livenessProbe: { periodSeconds: 5, timeoutSeconds: 20, failureThreshold: 3 },"
    assert timer({"preset": "kubernetes-liveness"}, deployment(container=probe)).timeout == 65


def hook(command, **env):
    lifecycle = f"lifecycle: {{ preStop: {{ exec: {{ command: [sh, -c, '{command}'] }} }} }},"
    return deployment(env, pod="terminationGracePeriodSeconds: 200,", container=lifecycle)


@pytest.mark.parametrize(
    ("command", "seconds"),
    [
        ("sleep $DRAIN", 45),
        ('sleep "${DRAIN}"', 45),
        ("sleep ${OTHER:-7}", 7),
        ("sleep 10; sleep 20", 30),
        ("/bin/sleep 10 && sleep 5s", 15),
        ("sleep 5;/bin/sleep 3", 8),
        ("sleep 1.5m", 90),
        ("sleep 1m 5", 65),
        ("sleep $UNSET", None),
        ("while pgrep worker; do sleep 1; done", None),
    ],
)
def test_the_sleep_of_pre_stop(check_timers, command, seconds):
    result = check_timers({"pod": {"preset": "kubernetes-grace", "takes": 1}}, manifest=hook(command, DRAIN=45))
    assert timers_in(result)["pod"]["timeout_s"] == (seconds and 200 - seconds)
    assert ("pre_stop" in found(result, "warning")) == (seconds is None)


@pytest.mark.parametrize(
    ("keys", "seconds", "is_asked"),
    [({}, 20, True), ({"drains_in_pre_stop": True}, 200, False), ({"drains_in_pre_stop": False}, 20, False)],
)
def test_a_hook_that_signals_and_then_sleeps_is_asked_about(check_timers, keys, seconds, is_asked):
    result = check_timers({"pod": {"preset": "kubernetes-grace", **keys}}, manifest=hook("kill -TERM 1; sleep 180"))
    assert (timers_in(result)["pod"]["timeout_s"], "pre_stop" in found(result)) == (seconds, is_asked)


def test_a_command_joined_to_the_path_of_sleep_is_not_taken_for_part_of_it(check_timers):
    result = check_timers({"pod": {"preset": "kubernetes-grace"}}, manifest=hook("/app/drain;/bin/sleep 180"))
    assert (timers_in(result)["pod"]["timeout_s"], "pre_stop" in found(result)) == (20, True)


def test_temporal_takes_no_negative_count(timer):
    assert timer({"preset": "temporal"}, attempts=0).attempts == "unlimited"
    with pytest.raises(InputError, match="a whole number from 1"):
        timer({"preset": "temporal"}, attempts=-1)


@pytest.mark.parametrize(("backoff", "longest"), [(None, 100), ({"first": 5}, 500), ({"first": 5, "max": 20}, 20)])
def test_temporals_longest_pause_goes_by_its_first(timer, backoff, longest):
    assert timer({"preset": "temporal"} | ({"backoff": backoff} if backoff else {})).backoff.max == longest


def test_a_job_with_a_limit_for_each_index(timer):
    assert timer({"preset": "kubernetes-job"}, deployment(kind="Job", spec="backoffLimitPerIndex: 1,")).retries == 1
