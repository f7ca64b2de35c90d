"""Fitting has the outcome, so a job that succeeded is healthy work whatever the monitor would make of it."""

import pytest

from tests.support import START, jsonl
from tests.timers import agent, config_text, otlp, tool


def jobs(answer, is_a_loop, error=None):
    """One in ten is a batch of 330 s."""
    for job in range(1000):
        calls, trace = 6 if job % 10 else 110, f"t{job}"
        spans = [agent(1000 * job, 3 * calls, trace=trace, error=error if calls > 6 else None)]
        for n in range(calls):
            given = {"input__value": "again" if is_a_loop and calls > 6 else f"item {n}", "output__value": answer}
            spans.append(tool(1000 * job + 3 * n, 2.5, id=f"c{n}", trace=trace, **given))
        yield otlp(*spans)


@pytest.mark.parametrize(
    ("answer", "is_a_loop"), [('{"error": null, "status": "ok"}', False), ("Error: it exists", False), ("ok", True)]
)
def test_no_traced_job_that_succeeded_is_dropped(cli, write, answer, is_a_loop):
    write("log", jsonl(jobs(answer, is_a_loop)))
    write("fleet.toml", config_text({"job": {"timeout": 60}}, check={"logs": ["log"]}))
    assert cli("check").code == 1
    assert cli("suggest", "--format", "json").json["settings"]["timers.job.timeout"]["value"] > 330


def test_a_loop_that_failed_raises_no_limit(cli, write):
    write("fleet.toml", config_text({"job": {"timeout": 60}}))
    advice = cli("suggest", write("log", jsonl(jobs("ok", True, error="gave up"))), "--format", "json").json
    assert (advice["settings"]["timers.job.timeout"]["value"] <= 60, advice["look"][0]["kind"]) == (True, "loops")


@pytest.mark.parametrize(("outcome", "counts"), [("success", True), ("", False)])
def test_a_long_pause_is_no_hang_in_a_run_that_succeeded(cli, write, outcome, counts):
    rows = (
        {"session": run, "tool": "build", "args": n, "result": n, "outcome": outcome, "timestamp": at}
        for run in range(600)
        for n, at in enumerate([START + 9000 * run, START + 9000 * run + (20 if run % 10 else 2400)])
    )
    advice = cli("suggest", write("log", jsonl(rows)), "--format", "json").json["settings"]
    assert (advice["session.idle_warning"]["value"] > 2400) == counts
