"""What a user sees of a failure, in a pytest of their own."""

import re
import shlex

import pytest

from calibrate.errors import InputError
from tests.fleet.clients import asker

BAD_DAY = """
import httpx2, openai

def test_a_bad_day(fleet_backend, fleet_run):
    backend = fleet_backend(takes={"dist": "lognormal", "median": "20s", "sigma": 1.0}, hangs=0.02)
    client = openai.AsyncOpenAI(api_key="x", timeout=30, http_client=httpx2.AsyncClient(transport=backend.transport))

    async def job():
        await client.responses.create(model="m", input="hello")

    result = fleet_run(job, jobs=50, every={"dist": "exponential", "mean": "30s"})
    print("digest", result.digest)
    assert result.metrics["failed_share"] < 0.01
"""


def test_a_failure_shows_the_worst_job_and_a_line_that_replays_it_in_another_process(pytester, monkeypatch):
    def run(*arguments):
        printed = pytester.runpytest_subprocess(*arguments).stdout.str()
        return printed, re.search(r"^digest (\w+)", printed, re.M)[1]

    pytester.makepyfile(test_day=BAD_DAY)
    monkeypatch.setenv("PYTHONHASHSEED", "1")
    printed, digest = run("--fleet-seed", "7")
    assert re.search(r"The worst is job.*request 3 meets the client's timeout of 30 s.*APITimeoutError", printed, re.S)
    monkeypatch.setenv("PYTHONHASHSEED", "2")
    assert run(*shlex.split(re.search(r"Replay it: pytest (.*)", printed)[1]))[1] == digest
    assert run()[1] != digest


def test_the_search_shrinks_to_the_one_fault_that_matters(fleet_backend, fleet_run, fleet_search):
    def trial(faults):
        fleet_run(asker(fleet_backend(faults=faults), timeout=30), jobs=5, give_up_after="20m")

    smallest = re.escape("faults=[{'kind': 'keep_alives', 'at': 0, 'lasts': 1}]\n1 job never ended")
    with pytest.raises(pytest.fail.Exception, match=smallest):
        fleet_search(trial, within="2m")
    fleet_search(trial, within="2m", kinds=["call_hung", "call_fails"], examples=10)


def test_our_dependencies_leave_other_tests_alone(pytester):
    pytester.makepyfile("def test_plain(tmp_path): assert tmp_path.exists()")
    pytester.runpytest_subprocess("-p", "no:calibrate").assert_outcomes(passed=1)


def test_a_search_that_could_show_nothing_does_not_pass(fleet_backend, fleet_run, fleet_search):
    def broken(faults):
        fleet_run(lambda: asker(fleet_backend(faults=faults))(misspelled=1), jobs=2)

    def forgetful(faults):
        fleet_run(asker(fleet_backend()), jobs=2)

    with pytest.raises(pytest.fail.Exception, match="every job fails even without a fault"):
        fleet_search(broken)
    with pytest.raises(InputError, match="faults=faults"):
        fleet_search(forgetful)


def test_pytest_exits_after_a_job_that_swallows_everything(pytester):
    pytester.makepyfile("""
        import asyncio

        async def job():
            while True:
                try:
                    await asyncio.sleep(3600)
                except:
                    pass

        def test_it(fleet_run):
            assert fleet_run(job, jobs=1).problems == ["1 job never ended"]
    """)
    pytester.runpytest_subprocess(timeout=120).assert_outcomes(passed=1)
