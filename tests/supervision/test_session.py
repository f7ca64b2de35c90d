import pytest

from calibrate.config import ProgressSettings, SessionSettings
from calibrate.supervision.events import Alert, Paused
from calibrate.supervision.session import (
    AwaitingHuman,
    Dump,
    Dumped,
    DumpFailed,
    Exited,
    Kill,
    SessionGuard,
    StopWanted,
    ToolEnded,
    ToolStarted,
)
from tests.support import of, run_until


def guard(backend="", **settings):
    return SessionGuard(SessionSettings(**settings), ProgressSettings(), 0, backend)


def test_silence_gives_one_warning_and_no_kill():
    assert [(at, alert.key) for at, alert in run_until(guard(), 86400)] == [(300, "idle")]


def test_a_long_tool_gives_one_notice_that_names_it():
    root = guard()
    root.handle(ToolStarted("1", "cargo"), 0)
    ((_, notice),) = run_until(root, 480)
    assert (notice.level, "cargo" in notice.reason) == ("notice", True)


def test_a_parent_is_not_idle_while_its_sub_agent_works():
    root = guard()
    root.handle(ToolStarted("parent", "Task"), 0)
    for at in range(100, 2000, 100):
        assert (
            run_until(root, at) + root.handle(ToolStarted("child", "read"), at) + root.handle(ToolEnded("child"), at)
            == []
        )


def test_waiting_for_the_human_is_not_idleness():
    root = guard()
    root.handle(AwaitingHuman(), 10)
    assert run_until(root, 86400) == []


def test_a_sleeping_machine_costs_no_warning_and_no_kill():
    root = guard(deadline=600, on_deadline="kill")
    assert root.handle(Paused(1200), 1210) == []
    assert root.wake_at == 1510


def test_a_deadline_asks_unless_it_was_set_to_kill_and_a_backend_can_have_its_own():
    asked = run_until(guard("slow", idle_warning=None, deadline=600, backend_deadlines={"slow": 900}), 86400)
    assert [(at, type(decision)) for at, decision in asked] == [(900, Alert)]
    killing = guard(idle_warning=None, deadline=600, on_deadline="kill")
    assert [(at, type(decision)) for at, decision in run_until(killing, 86400)] == [(600, Dump)]
    assert of(Kill, killing.handle(Dumped("d"), 601))
    assert killing.handle(Exited(0), 602)[0].outcome == "timeout"


@pytest.mark.parametrize("force", [False, True])
def test_without_a_dump_only_force_kills(force):
    root = guard()
    assert [type(decision) for decision in root.handle(StopWanted(force), 1)] == [Dump]
    assert bool(of(Kill, root.handle(DumpFailed("disk full"), 2))) == force


@pytest.mark.parametrize(
    ("code", "outcome"), [(0, "success"), (1, "failure"), (124, "timeout"), (-9, "timeout"), (143, "timeout")]
)
def test_outcomes(code, outcome):
    assert guard().handle(Exited(code), 1)[0].outcome == outcome
