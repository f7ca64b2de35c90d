"""The invariants that every live test is held to can fail on a live history."""

import pytest
from pytest_calibrate.rig import until

from calibrate.live.store import tasks
from calibrate.live.store.database import Store
from tests.live.conftest import Fleet


@pytest.fixture
def unchecked(live_rig):
    live_rig.tmux.agent("cto")
    return Fleet(live_rig)


def test_a_task_that_is_marked_handled_and_never_arrived_is_found(unchecked):
    unchecked.send("arrives")
    daemon = unchecked.watch()
    until(unchecked.handled)
    daemon.kill(), daemon.wait()
    unchecked.send("vanishes", "--id", "lost")
    assert unchecked.violations() == {}
    Store(unchecked.store).write(tasks.handled("cto", "lost"))
    (violation,) = unchecked.violations()["confirmed_tasks_lost"]
    assert violation.what.startswith("lost was confirmed")


def test_a_paste_into_a_draft_is_found(unchecked):
    unchecked.configure(watch={"prompt_pattern": "^\u276f.*"})  # It takes any draft for part of the prompt.
    unchecked.tmux("send-keys", "-t", "=cto:", "half a line")
    until(lambda: "half a line" in unchecked.tmux.screen("cto"))
    unchecked.send("urgent")
    unchecked.watch()
    assert until(lambda: unchecked.violations().get("unsafe_keys"))[0].what.endswith("state draft")
