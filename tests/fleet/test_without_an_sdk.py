"""This needs no development dependency, so `.ci/package` runs it on the oldest versions of the others."""

import time

import anyio
import httpx


def test_plain_httpx_meets_its_timeout_on_the_simulated_clock(fleet_backend, fleet_run):
    backend, times = fleet_backend(takes="6s"), []

    async def job():
        times.append(await anyio.to_thread.run_sync(time.time))
        async with httpx.AsyncClient(transport=backend.transport) as client:
            await client.post("https://model.test/v1/chat/completions", json={"messages": []})

    assert [type(error) for error in fleet_run(job, jobs=2, every="1h").errors] == [httpx.ReadTimeout] * 2
    assert times[1] - times[0] == 3600


def test_a_search_that_finds_nothing_has_tried_each_kind(fleet_search):
    tried = []
    fleet_search(tried.extend, kinds=["call_hung", "call_slow"], examples=3)
    assert [fault["kind"] for fault in tried[:2]] == ["call_hung", "call_slow"]
