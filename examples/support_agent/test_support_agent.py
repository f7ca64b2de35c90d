"""Searches for a bad day on which a customer is left waiting.

To read the finding:  pytest examples/support_agent --runxfail
"""

from pathlib import Path
from runpy import run_path

import pytest
from pytest_calibrate.fleet import ToolUse

answer = run_path(str(Path(__file__).with_name("support_agent.py")))["answer"]
REPLIES = [ToolUse("order_status", {"id": "A-17"}), "It shipped on Monday."]
TAKES = {"dist": "lognormal", "median": "4s", "sigma": 0.5}


@pytest.mark.parametrize(
    "deadline_s",
    [pytest.param(None, marks=pytest.mark.xfail(strict=True, raises=pytest.fail.Exception), id="with the bug"), 120],
)
def test_no_customer_waits_for_ten_minutes(fleet_backend, fleet_run, fleet_search, deadline_s):
    def day(faults):
        fleet_backend(takes=TAKES, silence="1s", replies=REPLIES, faults=faults)
        fleet_run(lambda: answer("Where is A-17?", deadline_s), jobs=5, every="1m", give_up_after="10m")

    fleet_search(day, within="5m", examples=25)


def test_the_fix_costs_no_answer_on_a_good_day(fleet_backend, fleet_run):
    fleet_backend(takes=TAKES, silence="1s", replies=REPLIES)

    async def job():
        assert await answer("Where is A-17?", deadline_s=120) == "It shipped on Monday."

    assert fleet_run(job, jobs=200).metrics["failed_share"] == 0
