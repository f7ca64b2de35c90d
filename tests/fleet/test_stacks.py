"""Real clients and frameworks, as their own manuals write them."""

import inspect

import pytest
from pytest_calibrate.fleet import ToolUse

from tests.fleet import stacks
from tests.fleet.stacks import STACKS

pytestmark = pytest.mark.filterwarnings("error::pytest_calibrate.fleet.FleetWarning")


def replies(request):
    if "look_up" in request.tools and not request.step and "shipped" not in str(request.body):
        return ToolUse("look_up", {"order": "A-17"})
    return ToolUse("final_answer", {"answer": "Shipped."}) if "final_answer" in request.tools else "Shipped."


def keeping_answers(job, answers):
    async def async_job():
        answers.append(await job())

    return async_job if inspect.iscoroutinefunction(job) else lambda: answers.append(job())


@pytest.mark.parametrize("name", STACKS)
def test_it_runs_twice_in_one_test_with_the_same_result(fleet_backend, fleet_run, nothing_leaves, name):
    backend, answers = fleet_backend(takes="20s", replies=replies), []
    calls = 2 if "langgraph" in name or name == "smolagents" else 1
    first, second = (fleet_run(keeping_answers(STACKS[name], answers), jobs=4, every="11s") for _ in range(2))
    assert answers == ["Shipped."] * 8, first.errors + second.errors
    assert (backend.requests, first.digest) == (8 * calls, second.digest)
    assert first.metrics["time_max_s"] == pytest.approx(20 * calls, abs=0.01)


@pytest.mark.parametrize("job", [stacks.with_a_router, stacks.with_an_async_router])
def test_a_router_falls_back_to_the_backend_of_the_other_host(fleet_backend, fleet_run, nothing_leaves, job):
    spare, answers = fleet_backend(hosts=[stacks.FALLBACK_HOST], replies=["From the spare."]), []
    main = fleet_backend(faults=[{"kind": "model_outage", "lasts": "50s"}], replies=["From the main."])
    for _ in range(2):
        fleet_run(keeping_answers(job, answers), jobs=2, every="5m")
    assert answers == ["From the spare.", "From the main."] * 2
    assert (main.requests, spare.requests) == (8, 2)
