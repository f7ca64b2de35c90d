import pytest

from calibrate.config import ProgressSettings, SessionSettings
from calibrate.model.durations import spoken
from calibrate.supervision.events import NEVER, TICK, Alert, Paused
from calibrate.supervision.rounds import Call, Round
from calibrate.supervision.session import (
    AwaitingHuman,
    Dump,
    Dumped,
    DumpFailed,
    Ended,
    Exited,
    Kill,
    SessionGuard,
    StopWanted,
    Terminated,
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
    ("code", "outcome"),
    [(0, "success"), (1, "failure"), (-11, "failure"), *((code, "timeout") for code in (124, -9, 137, -15, 143))],
)
def test_outcomes(code, outcome):
    assert guard().handle(Exited(code), 1)[0].outcome == outcome


def loop(root, rounds, turn=0):
    round = Round((Call("bash", "git status", "clean"),), turn=turn)
    return [decision for _ in range(rounds) for decision in root.handle(round, 1)]


def test_each_start_and_end_of_a_tool_restarts_the_silence():
    root = guard()
    root.handle(ToolStarted("1", "cargo"), 100)
    assert root.wake_at == 400
    root.handle(ToolEnded("1"), 250)
    assert root.wake_at == 550
    assert root.handle(TICK, 850) == [Alert("idle", f"no tool call for {spoken(600)}")]


def test_the_notice_names_the_newest_tool_and_open_calls_are_bounded():
    root = guard()
    for n in range(1001):
        root.handle(ToolStarted(str(n), f"tool{n}"), 0)
    assert "tool1000 " in run_until(root, 300)[0][1].reason
    for n in range(2, 1001):
        root.handle(ToolEnded(str(n)), 300)
    assert "tool1 " in run_until(root, 600)[0][1].reason
    root.handle(ToolEnded("1"), 600)
    assert run_until(root, 900)[0][1].key == "idle"


def test_a_pause_moves_the_deadline_and_does_not_end_a_wait_for_the_human():
    root = guard(deadline=600)
    root.handle(AwaitingHuman(), 1)
    root.handle(Paused(1200), 1210)
    assert root.wake_at == 1800
    assert [alert.key for alert in root.handle(TICK, 1801)] == ["deadline"]


def test_a_loop_alerts_once_and_its_length_is_reported_at_the_end():
    root = guard()
    assert loop(root, 4) == []
    assert [alert.key for alert in loop(root, 5)] == ["loop"]
    assert [alert.key for alert in loop(root, 5, turn=1)] == ["loop"]
    assert root.handle(Exited(0), 2) == [Ended("success", 9)]
    assert root.wake_at == NEVER


def test_each_turn_is_judged_alone():
    root = guard()
    assert [decision for turn in range(6) for decision in loop(root, 1, turn)] == []
    assert root.handle(Exited(0), 2) == [Ended("success", 0)]


@pytest.mark.parametrize(("others", "remembered"), [(99, True), (100, False)])
def test_only_the_last_hundred_turns_are_remembered(others, remembered):
    root = guard()
    loop(root, 4)
    for turn in range(1, others + 1):
        loop(root, 1, turn)
    assert bool(loop(root, 1)) == remembered


def test_a_dump_that_nobody_asked_for_kills_nothing():
    assert guard().handle(Dumped("d"), 1) == []


def test_a_deadline_does_not_kill_without_a_dump_and_the_process_may_still_succeed():
    root = guard(idle_warning=None, deadline=600, on_deadline="kill")
    run_until(root, 600)
    assert [(alert.key, alert.level) for alert in root.handle(DumpFailed("full"), 601)] == [("dump_failed", "critical")]
    assert root.handle(Exited(0), 700)[0].outcome == "success"


def test_a_supervisor_that_is_told_to_end_kills_with_or_without_a_dump():
    root = guard()
    assert of(Dump, root.handle(Terminated(), 1))
    assert of(Kill, root.handle(DumpFailed("full"), 2))
    assert root.handle(Exited(0), 3)[0].outcome == "timeout"


def test_a_deadline_does_not_take_over_a_stop():
    root = guard(idle_warning=None, deadline=600, on_deadline="kill")
    root.handle(StopWanted(), 599)
    assert root.handle(TICK, 600) == []
    assert root.handle(Exited(-15), 601)[0].outcome == "stopped"


def test_a_stop_by_a_human_needs_a_dump_unless_it_is_forced():
    root = guard()
    root.handle(StopWanted(), 1)
    assert not of(Kill, root.handle(DumpFailed("full"), 2))


def test_a_stop_from_another_process_is_no_timeout():
    assert guard().handle(Exited(-15, stopped=True), 1)[0].outcome == "stopped"


@pytest.mark.parametrize(("code", "outcome"), [(0, "success"), (1, "timeout"), (2, "failure")])
def test_a_sign_of_a_signal_makes_a_timeout_only_of_the_status_1(code, outcome):
    assert guard().handle(Exited(code, cut_short=True), 1)[0].outcome == outcome
