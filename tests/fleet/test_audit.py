"""Each row of an audit passes for code that copes, and fails for code with that one fault."""

import asyncio
import functools
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import openai
import pytest
import requests
from pytest_calibrate.fleet import ToolUse
from pytest_calibrate.fleet.audit import ROWS

from calibrate.errors import InputError
from tests.fleet.clients import asker, post

URL, CHAT = "https://model.invalid", {"model": "m", "messages": []}


def careful(deadline_s=300, checks_the_end=True, on_a_failure=None, shields=False, **options):
    client = openai.AsyncOpenAI(base_url=URL, api_key="none", **{"timeout": 120, **options})

    async def ask():
        chunks = [chunk.choices[0] async for chunk in await client.chat.completions.create(**CHAT, stream=True)]
        if checks_the_end and chunks[-1].finish_reason is None:
            raise EOFError
        return "".join(chunk.delta.content or "" for chunk in chunks)

    async def job():
        try:
            return await asyncio.wait_for(asyncio.shield(ask()) if shields else ask(), deadline_s)
        except Exception:
            if on_a_failure is None:
                raise
            return on_a_failure

    return job


def failing_rows(fleet_audit, job, **options):
    return [name for name, row in fleet_audit(job, allow=ROWS, **options).rows.items() if not row["ok"]]


def test_careful_code_passes_every_row(fleet_audit):
    rows = fleet_audit(careful(), within="10m").rows
    assert [name for name, row in rows.items() if row["ok"] and row["applies"]] == list(ROWS)
    assert (rows["hang"]["seconds"], rows["hang"]["requests"]) == (pytest.approx(300), 3)


@pytest.mark.parametrize(
    ("flaw", "rows"),
    [
        ({"deadline_s": None}, ["keep_alives"]),
        ({"deadline_s": None, "timeout": None}, ["hang", "keep_alives", "stream_stalls", "connection_hung"]),
        ({"deadline_s": None, "timeout": openai.Timeout(120, connect=None)}, ["keep_alives", "connection_hung"]),
        ({"timeout": 30}, ["slow"]),
        ({"max_retries": 0}, ["blip"]),
        ({"max_retries": 10}, ["outage"]),
        ({"checks_the_end": False}, ["stream_cut"]),
        ({"shields": True}, ["cancel"]),
        ({"on_a_failure": "Sorry."}, []),
        ({"on_a_failure": "Sorry.", "timeout": 30, "max_retries": 0}, ["slow", "blip"]),
    ],
    ids=str,
)
def test_a_flaw_fails_its_own_rows_and_no_other(fleet_audit, flaw, rows):
    assert failing_rows(fleet_audit, careful(**flaw)) == rows


def test_the_limits_are_the_tests_own(fleet_audit):
    assert failing_rows(fleet_audit, careful(timeout=30, max_retries=10), slowest="20s", most_requests=11) == []
    assert failing_rows(fleet_audit, careful(), within="4m") == ["hang", "keep_alives", "connection_hung"]


def test_a_retry_with_no_pause_ignores_retry_after(fleet_audit):
    def job():
        with suppress(OSError):
            return post(timeout=100)
        return post(timeout=100)

    assert failing_rows(fleet_audit, job) == ["keep_alives", "rate_limit"]


def test_requests_that_are_sent_together_do_not_ignore_it(fleet_audit):
    job = careful()
    assert failing_rows(fleet_audit, lambda: asyncio.gather(job(), job(), job())) == []


def test_a_thread_that_goes_on_after_the_jobs_deadline_fails_cancel(fleet_audit):
    pool = ThreadPoolExecutor()
    rows = fleet_audit(lambda: pool.submit(lambda: (post("a"), post("b"))).result(200), allow=ROWS).rows
    assert rows["cancel"]["what"] == "sends 1 request after its end or its cancel (at call 1 of 2)"


def test_each_call_of_a_job_is_struck(fleet_audit):
    first, second = careful(), careful(deadline_s=None, timeout=None)

    async def job():
        await first()
        await second()

    rows = fleet_audit(job, allow=ROWS).rows
    assert [rows[name]["what"][-16:] for name in ("hang", "connection_hung")] == ["(at call 2 of 2)"] * 2


def test_the_failure_is_a_table_that_says_how_to_accept_it(fleet_audit):
    with pytest.raises(pytest.fail.Exception) as failure:
        fleet_audit(careful(timeout=30, max_retries=0), allow=["blip"])
    lines = [" ".join(line.split()) for line in str(failure.value).splitlines()]
    assert "slow FAILS fails with APITimeoutError after 30 s and 1 request" in lines
    assert "blip allowed fails with InternalServerError after 0 s and 1 request" in lines
    assert lines[-1] == "To accept these, pass allow=['blip', 'slow']"


def test_a_row_that_does_not_apply_says_so(fleet_audit):
    row = fleet_audit(post, allow=ROWS).rows["stream_cut"]
    assert (row["ok"], row["applies"], row["what"]) == (True, False, "does not apply: the job streams nothing")


def test_it_takes_the_tests_replies_and_transport(fleet_backend, fleet_audit):
    ask = asker(fleet_backend(replies=[ToolUse("read")]), timeout=100)

    async def job():
        assert (await ask())[1] == [("read", {})]

    assert failing_rows(fleet_audit, job) == ["keep_alives"]


def test_a_fallback_with_a_backend_of_its_own_stays_healthy(fleet_backend, fleet_audit):
    def job():
        with suppress(OSError):
            return post(timeout=100)
        return post(url="https://spare.invalid/chat/completions")

    fleet_backend(hosts=["spare.invalid"])
    assert failing_rows(fleet_audit, job) == ["keep_alives"]


def test_a_tool_is_struck_only_if_the_job_calls_no_model(fleet_audit):
    def tool():
        requests.get("https://tool.invalid/search").raise_for_status()

    async def job():
        await asyncio.to_thread(tool)
        await careful()()

    assert failing_rows(fleet_audit, job, other=lambda request: {}) == []
    assert "hang" in failing_rows(fleet_audit, tool, other=lambda request: {})


def test_a_cache_does_not_pass_for_coping(fleet_audit):
    rows = fleet_audit(functools.cache(post), allow=ROWS).rows
    assert not rows["hang"]["ok"] and "cache" in rows["hang"]["what"]


@pytest.mark.parametrize(
    ("job", "options", "message"),
    [
        (lambda: time.sleep(1), {}, "no request"),
        (lambda: post()["missing"], {}, "(?s)even without a fault.*TypeError"),
        (post, {"allow": ["hangs"]}, "hang"),
        (post, {"within": "soon"}, "within"),
    ],
)
def test_an_audit_that_would_show_nothing_is_an_error(fleet_audit, job, options, message):
    with pytest.raises(InputError, match=message):
        fleet_audit(job, **options)
