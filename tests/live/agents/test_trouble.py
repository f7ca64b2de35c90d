"""Loops, hangs and misleading screens of the real Claude Code and Codex."""

import subprocess
import sys
import time
from datetime import datetime

import psutil
import pytest
from pytest_calibrate.model.exchange import Reply, ToolUse
from pytest_calibrate.rig import until
from pytest_calibrate.rig.model_server import Refusal, Stall

POLL_S = 1.0


def test_a_loop_is_reported_within_two_polls_and_nothing_is_interrupted(fleet, agent):
    """The model hangs after the fifth call, so no later row can be what shows the loop."""
    stall = Stall(Reply("Done."))
    agent.model.script = lambda request: agent.shell("cat missing") if request.step < 5 else stall
    fleet.configure(watch={"poll": POLL_S})
    agent.start(fleet.tmux, "cto")
    fleet.watch()
    fleet.send("go")
    (alert,) = until(lambda: fleet.events("alert"))
    assert alert["reason"].endswith(f"5 times in a row, with {agent.shell('').calls[0].name}")
    ((at,),) = fleet.query("SELECT timestamp FROM events WHERE event_type = 'alert'")
    until(lambda: len(agent.model.log) == 6)
    assert datetime.fromisoformat(at).timestamp() - agent.model.log[5].at <= 2 * POLL_S
    code, status = fleet.status()
    assert (code, status["problems"]) == (1, [alert["reason"]])

    stall.ends.set()
    until(lambda: fleet.status()[0] == 0)
    assert [session["outcome"] for session in fleet.events("session_end")] == ["success"]
    assert f"{agent.name}/" in fleet.calibrate("health", fleet.store).stdout


def test_a_loop_of_a_sub_agent_is_reported(fleet):
    def script(request):
        if request.prompt.endswith("look for it"):
            return claude.shell("cat missing") if request.step < 5 else Stall(Reply("Done."))
        job = {"description": "search", "prompt": "look for it", "subagent_type": "general-purpose"}
        return Reply("Started.") if request.step else Reply(calls=(ToolUse("Agent", job),))

    claude = fleet.real_agent("claude")
    claude.model.script = script
    claude.start(fleet.tmux, "cto")
    fleet.watch()
    fleet.send("go")
    until(lambda: "5 times in a row, with Bash" in fleet.log)
    assert fleet.status()[0] == 1


def test_a_stream_that_stalls_in_a_narrow_pane_is_never_idle_and_is_reported(fleet, agent):
    agent.model.script = lambda request: Stall(Reply("and more\n\n" * 40), 2 if agent.name == "claude" else 3)
    fleet.configure(session={"idle_warning": 2}, watchdog={"stall_after": 20})
    agent.start(fleet.tmux, "cto", *(["--permission-mode", "acceptEdits"] * (agent.name == "claude")), width=39)
    fleet.watch()
    fleet.send("go", "--id", "a"), fleet.send("next", "--id", "b")
    until(lambda: "cto: silent in the middle of a turn" in fleet.log)
    code, status = fleet.status()
    assert (code, status["agents"][0]["state"]) == (1, "working")
    assert (fleet.log.count("nudging"), fleet.handled()) == (1, [])

    agent.model.script = lambda request: Reply("Done.")
    fleet.tmux("send-keys", "-t", "=cto:", "Escape")
    until(lambda: len(fleet.handled()) == 2)
    assert fleet.events("session_end")[0]["outcome"] == "timeout"


def test_an_answer_that_quotes_the_spinner_is_idle(fleet, agent):
    agent.model.script = lambda request: Reply("Press esc to interrupt.\n\nWorking (3s • esc to interrupt)")
    agent.start(fleet.tmux, "cto")
    fleet.watch()
    fleet.send("go"), fleet.send("next")
    assert until(lambda: len(fleet.handled()) == 2)


def test_a_dialog_is_no_silence(fleet, agent):
    agent.model.script = lambda request: agent.needing_approval()
    fleet.configure(session={"idle_warning": 3})
    agent.start(fleet.tmux, "cto")
    fleet.watch()
    fleet.send("go")
    until(lambda: fleet.pane()["state"] == "dialog")
    time.sleep(3.5)
    assert [alert["key"] for alert in fleet.events("alert")] == ["cto: dialog"]


def test_a_command_in_the_background_holds_up_no_task(fleet):
    claude = fleet.real_agent("claude")
    server = Reply(calls=(ToolUse("Bash", {"command": "sleep 100", "run_in_background": True}),))
    claude.model.script = lambda request: server if len(claude.model.log) == 0 else Reply("Done.")
    claude.start(fleet.tmux, "cto")
    fleet.watch()
    fleet.send("go"), fleet.send("next")
    assert until(lambda: len(fleet.handled()) == 2)


@pytest.mark.parametrize("options", [["--json"], []], ids=["json", "plain"])
def test_codex_exec_that_is_terminated_is_a_timeout_and_one_that_fails_is_not(fleet, options):
    codex = fleet.real_agent("codex")
    command = [sys.executable, "-m", "calibrate", "run", "--", *codex.command("exec", *options, "go")]
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    codex.model.script = lambda request: Stall(Reply("Done."))
    with subprocess.Popen(command, cwd=fleet.folder, env=fleet.environment, **quiet) as run:
        until(lambda: codex.model.log)
        psutil.Process(run.pid).children()[0].terminate()
    codex.model.script = lambda request: Refusal(500)
    subprocess.run(command, cwd=fleet.folder, env=fleet.environment, **quiet)
    assert [(end["outcome"], end["exit_status"]) for end in fleet.events("session_end")] == [
        ("timeout", 1),
        ("failure", 1),
    ]
