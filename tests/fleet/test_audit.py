"""Each row of an audit passes for code that copes, and fails for code with that one fault."""

import asyncio
import functools
import threading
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
    assert failing_rows(fleet_audit, lambda: asyncio.gather(job(), job(), job())) == ["cancel"]


def test_calls_that_go_on_after_the_first_has_failed_the_job_fail_cancel(fleet_audit):
    ask = careful()

    async def job(in_a_group):
        if not in_a_group:
            return await asyncio.gather(ask(), ask(), ask())
        async with asyncio.TaskGroup() as group:
            return [group.create_task(ask()) for _ in range(3)]

    assert "in an outage, sends" in fleet_audit(lambda: job(False), allow=ROWS).rows["cancel"]["what"]
    assert fleet_audit(lambda: job(True), allow=ROWS).rows["cancel"]["ok"]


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


@pytest.mark.parametrize(("timeout", "rows"), [(None, ["hang"]), (10, [])])
def test_beside_a_model_a_tool_only_hangs(fleet_audit, timeout, rows):
    async def job():
        answer = await asyncio.to_thread(requests.get, "https://tool.invalid/search", timeout=timeout)
        answer.raise_for_status()
        await careful()()

    found = fleet_audit(job, other=lambda request: {}, allow=ROWS).rows
    assert [name for name in ROWS if not found[name]["ok"]] == rows
    assert ("to tool.invalid" in found["hang"]["what"]) == bool(rows)


def test_a_tool_meets_every_fault_if_the_job_calls_no_model(fleet_audit):
    def tool():
        requests.get("https://tool.invalid/search").raise_for_status()

    assert {"hang", "blip"} <= set(failing_rows(fleet_audit, tool, other=lambda request: {}))


def test_heartbeats_do_not_use_up_the_requests_of_a_job(fleet_backend, fleet_audit, monkeypatch):
    def beat(stop):
        while not stop.wait(1):
            requests.post("https://lease.invalid/beat")

    async def job():
        threading.Thread(target=beat, args=[stop := threading.Event()]).start()
        try:
            await careful(deadline_s=15)()
        finally:
            stop.set()

    monkeypatch.setattr("pytest_calibrate.fleet.audit.MOST_REQUESTS", 10)
    fleet_backend(hosts=["lease.invalid"], takes="10ms", other=lambda request: {})
    assert fleet_audit(job, within="20s", allow=ROWS).rows["hang"]["ok"]


def test_a_lock_that_a_failure_leaks_is_not_taken_for_a_cache(fleet_audit):
    slot = threading.Semaphore()

    def job():
        slot.acquire()
        post(timeout=100)
        slot.release()

    assert "left behind: before any fault, it has not ended" in fleet_audit(job, allow=ROWS).rows["blip"]["what"]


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
