"""Real libraries on simulated time, beside their presets and beside what is read from a program's source."""

import asyncio
import runpy
from concurrent.futures import ThreadPoolExecutor
from math import inf, prod

import backoff
import pytest
import tenacity
from pytest_calibrate.fleet.audit import ROWS
from urllib3 import Retry

from calibrate.discovery.found import found_from
from calibrate.model.timers.presets import PRESETS
from calibrate.sources.deployed.parts import Limit
from calibrate.sources.origin import Origin
from calibrate.supervision.worst_case import pauses_s
from tests.conformance import libraries
from tests.conformance.libraries import CLIENTS, URL

pytestmark = pytest.mark.filterwarnings("ignore::pytest_calibrate.fleet.FleetWarning", "ignore::UserWarning")
HANG, OUTAGE = [{"kind": "call_hung"}], [{"kind": "model_outage"}]
A_DAY_S = 86400


def preset(name):
    return found_from(Limit(name, (name,), Origin(), "timeout")).timer


@pytest.fixture
def measure(fleet_backend, fleet_run):
    def run(job, faults, **options):
        fleet_backend(faults=faults)
        metrics = fleet_run(job, jobs=1, give_up_after=A_DAY_S, **options).metrics
        return metrics["requests"], inf if metrics["never_ended"] else metrics["time_max_s"]

    return run


def test_every_python_client_with_a_preset_is_tried():
    in_code = {name for name, each in PRESETS.items() if each.is_client and each.in_code}
    assert in_code == {*CLIENTS, "tenacity", "backoff"}


@pytest.mark.parametrize("name", CLIENTS)
def test_on_a_hang_a_client_takes_its_presets_worst_case(measure, name):
    timer = preset(name)
    requests, seconds = measure(CLIENTS[name](URL), HANG)
    if timer.timeout is None:
        assert (requests, seconds) == (1, inf)
    else:
        least, most = (timer.most_attempts * timer.timeout + pauses_s(timer, requests - 1, each) for each in (1, 0))
        assert requests == timer.most_attempts
        assert least <= seconds <= most + 1  # aiohttp rounds a long timeout up to a whole second.


@pytest.mark.parametrize("name", CLIENTS)
def test_in_an_outage_it_makes_its_presets_attempts_and_pauses(measure, name):
    timer, job = preset(name), CLIENTS[name](URL)
    runs = [measure(job, OUTAGE, seed=seed) for seed in range(5)]
    least, most = (pauses_s(timer, timer.most_attempts - 1, each) for each in (1, 0))
    assert {requests for requests, _ in runs} == {timer.most_attempts}
    assert all(least - 1e-5 <= seconds <= most + 1e-5 for _, seconds in runs), (least, most, runs)


@pytest.mark.parametrize("name", CLIENTS)
def test_it_obeys_retry_after_if_its_preset_says_so(measure, name):
    timer = preset(name)
    _, seconds = measure(CLIENTS[name](URL), [{"kind": "call_fails", "retry_after": 45, "lasts": 0.001}])
    assert (seconds >= 45) == (timer.most_attempts > 1 and timer.longest_retry_after >= 45)


def test_a_bare_tenacity_retries_for_ever_with_no_pause(fleet_backend, fleet_run):
    fleet_backend(faults=OUTAGE)
    metrics = fleet_run(tenacity.retry(libraries.with_urllib(URL)), jobs=1, most_requests=50).metrics
    timer = preset("tenacity")
    assert (timer.most_attempts, pauses_s(timer, 49)) == (inf, 0)
    assert (metrics["never_ended"], metrics["requests"], metrics["time_max_s"]) == (1, 50, 0)


def test_a_bare_backoff_retries_for_ever_with_growing_pauses(fleet_backend, fleet_run):
    fleet_backend(faults=OUTAGE)
    job, timer = backoff.on_exception(backoff.expo, OSError)(libraries.with_urllib(URL)), preset("backoff")
    metrics = fleet_run(job, jobs=200, most_requests=8).metrics
    assert (timer.most_attempts, metrics["never_ended"]) == (inf, 200)
    assert metrics["time_mean_s"] == pytest.approx(pauses_s(timer, 8, 0.5), rel=0.1)


def test_a_future_gives_up_and_its_work_goes_on_while_asyncio_cancels(fleet_backend, fleet_run):
    async def in_time():
        async with libraries.httpx.AsyncClient(timeout=None) as client:
            await asyncio.wait_for(client.post(f"{URL}/chat/completions", json=libraries.CHAT), 20)

    fleet_backend(faults=HANG)
    for job, goes_on in ((lambda: ThreadPoolExecutor().submit(libraries.with_urllib(URL)).result(20), 1), (in_time, 0)):
        metrics = fleet_run(job, jobs=1).metrics
        assert (metrics["time_max_s"], metrics["work_after_cancel"]) == (pytest.approx(20), goes_on)


START = f'import os\nURL = "{URL}"\nCHAT = dict(model="m", messages=[{{"role": "user", "content": "hello"}}])\n'
PROGRAMS = {
    "openai under tenacity": """
import openai, tenacity
client = openai.OpenAI(base_url=URL, api_key="none", timeout=30)

@tenacity.retry(stop=tenacity.stop_after_attempt(4))
def job():
    client.chat.completions.create(**CHAT)
""",
    "anthropic from a variable, under backoff": """
import anthropic, backoff
client = anthropic.Anthropic(base_url=URL, api_key="none", timeout=float(os.getenv("WAIT_S", "45")), max_retries=1)

@backoff.on_exception(backoff.constant, Exception, max_tries=3, interval=1)
def job():
    client.messages.create(max_tokens=9, **CHAT)
""",
    "a timeout on the call": """
from openai import AsyncOpenAI
client = AsyncOpenAI(base_url=URL, api_key="none", timeout=300, max_retries=4)

async def job():
    await client.chat.completions.create(timeout=20, **CHAT)
""",
    "langchain": """
from langchain_openai import ChatOpenAI
model = ChatOpenAI(model="m", base_url=URL, api_key="none", request_timeout=50, max_retries=1)

def job():
    model.invoke("hello")
""",
    "litellm": """
import litellm

def job():
    litellm.completion("openai/gpt-4o", CHAT["messages"], api_base=URL, api_key="none", timeout=40, num_retries=3)
""",
    "gemini in milliseconds": """
from google import genai
options = {"base_url": URL, "timeout": 25_000, "retry_options": {"attempts": 2}}
client = genai.Client(api_key="none", http_options=options)

def job():
    client.models.generate_content(model="m", contents="hello")
""",
    "boto3": """
import boto3
from botocore.config import Config
config = Config(read_timeout=100, retries={"max_attempts": 1})
keys = dict(aws_access_key_id="none", aws_secret_access_key="none")
client = boto3.client("bedrock-runtime", "us-east-1", endpoint_url=URL, config=config, **keys)

def job():
    client.converse(modelId="m", messages=[])
""",
    "requests with a pair": """
import requests

def job():
    requests.post(f"{URL}/v1/chat/completions", json=CHAT, timeout=(3, 70))
""",
    "aiohttp": """
import aiohttp

async def job():
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=80)) as session:
        await session.post(f"{URL}/v1/chat/completions", json=CHAT)
""",
}


@pytest.mark.parametrize("source", PROGRAMS.values(), ids=PROGRAMS)
def test_what_is_read_from_the_source_is_what_a_run_measures(cli, write, fleet_backend, fleet_run, source):
    program = write("app.py", START + source)
    timers = cli("timers", ".", "--format", "json").json["timers"]
    (limit_s,) = [timer["timeout_s"] for timer in timers if timer["timeout_s"]]
    fleet_backend(faults=HANG)
    metrics = fleet_run(runpy.run_path(str(program))["job"], jobs=1).metrics
    assert metrics["requests"] == prod(timer["attempts"] for timer in timers)
    assert metrics["hang_cost_s"] == pytest.approx(limit_s, abs=1e-3)


def rows_of(fleet_audit, job, **options):
    return fleet_audit(job, allow=ROWS, **options).rows


@pytest.mark.parametrize("name", ["openai", "anthropic", "langchain-openai", "google-genai"])
def test_a_stream_that_ends_early_is_accepted(fleet_audit, name):
    assert rows_of(fleet_audit, CLIENTS[name](URL, streamed=True))["stream_cut"]["what"].startswith("takes half")


@pytest.mark.parametrize("name", ["openai", "litellm"])
def test_dripped_bytes_defeat_a_timeout(fleet_audit, name):
    rows = rows_of(fleet_audit, CLIENTS[name](URL, timeout=30))
    assert (rows["hang"]["ok"], rows["keep_alives"]["ok"]) == (True, False)
    assert (rows["hang"]["requests"], rows["hang"]["seconds"]) == (3, pytest.approx(91.3, abs=0.3))


def test_litellm_retries_twice_over_and_the_second_time_with_no_pause(fleet_audit, fleet_backend, fleet_run):
    job = libraries.with_litellm(URL, num_retries=3)
    assert rows_of(fleet_audit, job)["outage"]["requests"] == 7
    fleet_backend(faults=OUTAGE)
    times = [line.split()[0] for line in fleet_run(job, jobs=1).explanation.splitlines() if "gets a 503" in line]
    assert len(set(times[:4])) == 4 and len(set(times[3:])) == 1


@pytest.mark.parametrize("make", [lambda url: libraries.with_google_genai(url, retry_options={}), libraries.with_boto3])
def test_retry_after_is_ignored(fleet_audit, make):
    assert rows_of(fleet_audit, make(URL))["rate_limit"]["what"].startswith("asks again after")


def test_requests_does_not_retry_a_post(fleet_audit):
    rows = rows_of(fleet_audit, libraries.with_requests(URL, Retry(3, status_forcelist=[503])))
    assert (rows["blip"]["ok"], rows["outage"]["requests"]) == (False, 1)


def test_boto3_sends_a_healthy_call_three_times(fleet_audit):
    row = rows_of(fleet_audit, libraries.with_boto3(URL))["slow"]
    assert (row["ok"], row["requests"], row["seconds"]) == (False, 3, pytest.approx(181, abs=2))


def test_aiohttp_gives_up_with_or_without_keep_alives(fleet_audit):
    rows = rows_of(fleet_audit, libraries.with_aiohttp(URL))
    assert [rows[name]["seconds"] for name in ("hang", "keep_alives")] == pytest.approx([300, 300], abs=1)
