"""The real SDKs and tenacity against a server on loopback, beside what their presets predict."""

import time

import anthropic
import httpx
import openai
import pytest
import tenacity

from calibrate.model.loaded_tree import LoadedTree
from calibrate.model.timers.presets import PRESETS
from calibrate.sim.scenario.file import scenario_from
from calibrate.supervision.worst_case import WorstCase, pauses_s
from tests.conformance.model_server import HANG, ModelServer, Reply
from tests.timers import metrics_of, nested

TIMEOUT_S = 0.5
SDKS = {"openai": openai.OpenAI, "anthropic": anthropic.Anthropic}
OVERHEAD_S = 0.7  # What a busy machine may add. It is less than one more attempt and its pause.
each_sdk = pytest.mark.parametrize("sdk", SDKS)


def asker(sdk, server, stream=False, **options):
    client = SDKS[sdk](api_key="none", base_url=server.url, timeout=TIMEOUT_S, **options)
    create = client.chat.completions.create if sdk == "openai" else client.messages.create

    def ask():
        answer = create(model="m", max_tokens=1, messages=[{"role": "user", "content": ""}], stream=stream)
        return list(answer) if stream else answer

    return ask


def failure_of(ask, server):
    """The requests that it made, and the time from the first until it failed."""
    with pytest.raises(Exception, match=r"(?i)timed? ?out|429|RetryError"):
        ask()
    return len(server.arrivals), time.monotonic() - server.arrivals[0]


def tree_of(timers):
    return LoadedTree.declared(scenario_from({"world": {"jobs": 1}, "timers": timers}).own_timers)


@each_sdk
def test_the_defaults_are_the_sdks(sdk):
    client, values = SDKS[sdk](api_key="none", base_url="http://127.0.0.1:1"), PRESETS[sdk].values
    assert (client.timeout.read, client.max_retries) == (values["timeout"], values["retries"])


def test_the_default_of_httpx():
    assert httpx.Client().timeout.read == PRESETS["httpx"].values["timeout"]


@each_sdk
@pytest.mark.parametrize("retries", [0, 2])
def test_a_silent_server_gets_the_attempts_and_takes_the_time_of_the_worst_case(sdk, retries):
    timers = {"model": {"preset": sdk, "timeout": TIMEOUT_S, "retries": retries}}
    with ModelServer(lambda _: HANG) as server:
        requests, took = failure_of(asker(sdk, server, max_retries=retries), server)
    tree = tree_of(timers)
    jitter = pauses_s(tree["model"], retries) - pauses_s(tree["model"], retries, chance=1)
    assert (
        requests
        == WorstCase(tree).most_attempts("model")
        == metrics_of(timers, {"kind": "call_hung"})["attempts_mean:model"]
    )
    assert -jitter - 0.1 < took - WorstCase(tree).call_s("model") < OVERHEAD_S


@each_sdk
def test_retry_after_replaces_the_pause(sdk):
    with ModelServer(lambda _: Reply(status=429, retry_after=1.5)) as server:
        requests, took = failure_of(asker(sdk, server), server)
    predicted = metrics_of({"model": {"preset": sdk}}, {"kind": "call_fails", "retry_after": 1.5})
    assert requests == predicted["attempts_mean:model"]
    assert -0.1 < took - predicted["time_mean_s:model"] < OVERHEAD_S


def test_openai_gives_up_on_a_long_retry_after():
    with ModelServer(lambda _: Reply(status=429, retry_after=121)) as server:
        requests, _ = failure_of(asker("openai", server), server)
    predicted = metrics_of({"model": {"preset": "openai"}}, {"kind": "call_fails", "retry_after": 121})
    assert requests == predicted["attempts_mean:model"] == 1


@each_sdk
def test_keep_alives_outlast_the_timeout_and_a_stream_that_then_stalls_is_not_retried(sdk):
    with ModelServer(lambda _: Reply(after_s=60, keep_alives=15)) as server:
        requests, took = failure_of(asker(sdk, server, stream=True), server)
    assert took > 3 * TIMEOUT_S
    timers = nested(job={"timeout": 100}, model={"preset": sdk, "timeout": TIMEOUT_S})
    predicted = metrics_of(timers, {"kind": "keep_alives", "every": 0.1})
    assert (predicted["attempts_mean:model"], predicted["hang_cost_s:model"]) == (requests, 100)


def test_tenacity_multiplies_the_sdks_attempts():
    timers = nested(
        outer={"preset": "tenacity", "attempts": 3, "backoff": {"first": 0.4, "factor": 2, "max": 0.6}},
        model={"preset": "openai", "timeout": TIMEOUT_S, "retries": 1},
    )
    retrying = tenacity.retry(
        stop=tenacity.stop_after_attempt(3), wait=tenacity.wait_exponential(multiplier=0.4, max=0.6)
    )
    with ModelServer(lambda _: HANG) as server:
        requests, took = failure_of(retrying(asker("openai", server, max_retries=1)), server)
    worst = WorstCase(tree_of(timers))
    assert requests == worst.most_attempts("outer") == 6
    assert -3 * 0.125 - 0.1 < took - worst.call_s("outer") < 2 * OVERHEAD_S


def test_a_bare_tenacity_retries_without_limit_or_pause():
    pauses, answers = [], iter([None] * 500 + ["done"])
    assert tenacity.retry(sleep=pauses.append)(lambda: next(answers).upper())() == "DONE"
    predicted = metrics_of({"call": {"preset": "tenacity"}}, {"kind": "call_fails", "lasts": 0.4995})
    assert (predicted["attempts_mean:call"], predicted["failed_share:call"]) == (len(pauses) + 1, sum(pauses))
