"""The real SDKs against the simulated service."""

import asyncio
from math import log, sqrt
from statistics import NormalDist

import pytest
from pytest_calibrate.fleet import Reply, ToolUse

from calibrate.errors import InputError
from tests.fleet.clients import PROTOCOLS, asker, openai_client
from tests.timers import lognormal, metrics_of

pytestmark = pytest.mark.filterwarnings("ignore::pytest_calibrate.fleet.FleetWarning")
every_protocol = pytest.mark.parametrize("protocol", PROTOCOLS)


@every_protocol
@pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])
def test_text_and_calls_arrive_after_the_time_that_they_take(fleet_backend, fleet_run, protocol, streamed):
    reply = Reply("Zoë looks.", (ToolUse("read", {"path": "a b"}), ToolUse("list")))
    ask, answers = asker(fleet_backend(takes="40s", silence="5s", replies=[reply]), protocol, streamed), []

    async def job():
        answers.append(await ask())

    result = fleet_run(job, jobs=1)
    assert answers == [("Zoë looks.", [("read", {"path": "a b"}), ("list", {})])], result.errors
    assert result.metrics["time_mean_s"] == pytest.approx(40)


@pytest.mark.parametrize(("protocol", "preset"), [("chat", "openai"), ("messages", "anthropic")])
def test_failures_and_requests_match_the_closed_form_and_the_model(fleet_backend, fleet_run, protocol, preset):
    work, jobs = {"takes": lognormal(20, 1.0), "hangs": 0.1}, 1500
    backend = fleet_backend(**work)
    real = fleet_run(asker(backend, protocol, timeout=30), jobs=jobs).metrics
    model = metrics_of({"model": {"preset": preset, "timeout": 30, **work}}, jobs=20_000)

    slow = 1 - NormalDist().cdf(log(30 / 20))  # Such a call fails all three attempts.
    failed, attempts = slow + (1 - slow) * 0.1**3, 3 * slow + (1 - slow) * (1 + 0.1 + 0.1**2)
    error = 3 * sqrt(failed * (1 - failed) / jobs)
    for expected in (failed, model["failed_share:model"]):
        assert real["failed_share"] == pytest.approx(expected, abs=error)
    for expected in (attempts, model["attempts_mean:model"]):
        assert backend.requests / jobs == real["attempts_mean"] == pytest.approx(expected, abs=2 * error)
    for metric in ("time_mean_s", "time_p95_s", "hang_cost_s", "cut_off_share"):
        assert real[metric] == pytest.approx(model[f"{metric}:model"], rel=0.1), metric


@every_protocol
def test_a_timeout_limits_each_silence_of_a_stream_and_not_its_length(fleet_backend, fleet_run, protocol):
    def failed(silence):
        ask = asker(fleet_backend(takes="5m", silence=silence), protocol, streamed=True, timeout=30)
        return fleet_run(ask, jobs=2).metrics["failed_share"]

    assert (failed("29s"), failed("31s")) == (0, 1)


@every_protocol
def test_a_stream_that_stalls_is_not_retried(fleet_backend, fleet_run, protocol):
    backend = fleet_backend(faults=[{"kind": "stream_stalls"}])
    result = fleet_run(asker(backend, protocol, streamed=True, timeout=30), jobs=1)
    assert (backend.requests, result.metrics["failed_share"], result.metrics["time_max_s"]) == (1, 1, 31)


@every_protocol
@pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])
def test_keep_alives_defeat_the_timeout(fleet_backend, fleet_run, protocol, streamed):
    backend = fleet_backend(faults=[{"kind": "keep_alives", "every": "10s"}])
    result = fleet_run(asker(backend, protocol, streamed, timeout=30), jobs=1, give_up_after="1h")
    assert result.problems == ["1 job never ended"]


@every_protocol
def test_the_sdk_obeys_retry_after(fleet_backend, fleet_run, protocol):
    backend = fleet_backend(faults=[{"kind": "call_fails", "lasts": "10s", "retry_after": "45s"}])
    result = fleet_run(asker(backend, protocol), jobs=1)
    assert (backend.requests, result.metrics["time_max_s"]) == (2, pytest.approx(46))
    assert "gets a 429" in result.explanation


def test_an_outage_fails_the_jobs_that_meet_it(fleet_backend, fleet_run):
    backend = fleet_backend(faults=[{"kind": "model_outage", "at": "95s", "lasts": "1m"}])
    result = fleet_run(asker(backend), jobs=10)
    assert [error.status_code for error in result.errors] == [503, 503]


def test_calls_wait_for_a_worker_and_a_slow_spell(fleet_backend, fleet_run):
    backend = fleet_backend(takes="10s", workers=1, faults=[{"kind": "call_slow", "lasts": "5s", "factor": 3}])
    assert fleet_run(asker(backend), jobs=3, every="1s").metrics["time_max_s"] == pytest.approx(30 + 10 + 10 - 2)


def test_a_log_gives_the_workload(fleet_backend, fleet_run, write):
    log = write("calls.csv", "timestamp,model,duration_s\n" + "".join(f"{1.7e9 + 60 * n},m,7\n" for n in range(40)))
    result = fleet_run(asker(fleet_backend(takes=log)), jobs=3, every=log)
    assert result.metrics["time_mean_s"] == pytest.approx(7)
    assert result.digest == fleet_run(asker(fleet_backend(takes="7s")), jobs=3, every="60s").digest


def test_two_attempts_at_once_are_a_duplicate(fleet_backend, fleet_run):
    ask = asker(fleet_backend())

    async def again():
        await asyncio.sleep(0.5)
        await ask()

    assert fleet_run(lambda: asyncio.gather(ask(), again()), jobs=2).metrics["duplicated_share"] == 1


def test_equal_requests_that_start_together_each_take_their_own_time(fleet_backend, fleet_run):
    ask = asker(fleet_backend(takes={"dist": "uniform", "low": 1, "high": 7}))
    metrics = fleet_run(lambda: asyncio.gather(*(ask() for _ in range(5))), jobs=50).metrics
    assert (metrics["time_mean_s"], metrics["attempts_mean"]) == (pytest.approx(6, abs=0.4), 1)


def test_a_mistake_in_the_replies_is_not_taken_for_a_failure_of_the_service(fleet_backend, fleet_run):
    client = openai_client(fleet_backend(replies=lambda request: request.results[3]))
    with pytest.raises(IndexError):
        fleet_run(lambda: client.responses.create(model="m", input="hello"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"takes": "soon"}, "takes"),
        ({"hangs": 2}, "shares"),
        ({"errors": "5%"}, "shares"),
        ({"faults": {"kind": "call_hung"}}, "lists"),
        ({"replies": [ToolUse("a", "{}")]}, "are a dict"),
        ({"takes": __file__}, "as a Path"),
        ({"faults": [{"kind": "call_hang"}]}, "call_hung"),
        ({"faults": [{"kind": "call_hung", "last": "1m"}]}, "last"),
        ({"replies": [3]}, "not a text"),
        ({"takes": {"dist": "observed", "log": "missing.csv"}}, "missing.csv"),
    ],
)
def test_bad_input_is_named(fleet_backend, options, message):
    with pytest.raises(InputError, match=message):
        fleet_backend(**options)
