"""Tasks for the real Claude Code and Codex. What counts is what reached the model."""

import time

import psutil
import pytest
from pytest_calibrate.model.exchange import Reply
from pytest_calibrate.rig import until
from pytest_calibrate.rig.model_server import Refusal, Stall

from calibrate.live.store import tasks
from calibrate.live.store.database import Store


def arrived(fleet, agent):
    """The last line of each prompt that the model answered, with a task's file in place of its path."""
    lines = [prompt.split("\n")[-1] for prompt in agent.model.answered()]
    for file in fleet.store.parent.glob("tasks/*"):
        lines = [line.replace(f"read it in {file}", file.read_text()) for line in lines]
    return lines


def test_tasks_arrive_unchanged_and_status_names_the_program(fleet, agent):
    wrapping = [f"{'x' * length} y > out.txt" for length in range(22, 30)]
    texts = ["ship it :rocket", "Rename the variable $id", "see /re", 'it\'s "é 漢字"', *wrapping]
    agent.start(fleet.tmux, "cto", width=39)
    fleet.watch()
    store = Store(fleet.store)
    for number, text in enumerate(texts):
        tasks.keep(store, tasks.Task("cto", f"{number:x}", text))
    store.close()
    until(lambda: len(fleet.handled()) == len(texts), 90)
    assert arrived(fleet, agent) == [f"Task {number:x}: {text}" for number, text in enumerate(texts)]

    code, status = fleet.status()
    (said,) = status["agents"]
    assert (code, said["program"], said["witnesses"]) == (0, agent.name, ["screen", "transcript"])
    assert said["version"].count(".") == 2
    assert f"{agent.name} {said['version']}, and its transcript is followed" in fleet.calibrate("doctor").stdout


USAGE_LIMIT = Refusal(
    429,
    {"anthropic-ratelimit-unified-status": "rejected", "x-should-retry": "false"},
    {"error": {"type": "usage_limit_reached", "message": "limit"}},
)


@pytest.mark.parametrize("refusal", [Refusal(529), USAGE_LIMIT], ids=["529", "usage limit"])
def test_an_outage_keeps_the_tasks_and_alerts_once(fleet, agent, refusal):
    fleet.configure(watchdog={"answer_within": 0.5, "max_backoff": 1, "stall_after": 10})
    agent.model.script = lambda request: refusal
    agent.start(fleet.tmux, "cto")
    fleet.watch()
    for name in "abc":
        fleet.send("go", "--id", name)
    until(lambda: fleet.log.count("nudging") >= 3, 60)
    code, status = fleet.status()
    assert (code, fleet.handled()) == (1, [])
    assert "cto: its model does not answer" in status["problems"][0]

    agent.model.script = lambda request: Reply("Done.")
    until(lambda: len(fleet.handled()) == 3, 60)
    assert arrived(fleet, agent) == [f"Task {name}: go" for name in "abc"]
    assert [alert["key"] for alert in fleet.events("alert")] == ["cto: model_down"]
    until(lambda: fleet.status()[0] == 0)


def test_a_later_error_alerts_and_the_task_is_not_sent_again(fleet, agent):
    fleet.configure(watchdog={"answer_within": 0.5})
    agent.model.script = lambda request: Refusal(529) if request.step else agent.shell("cat missing")
    agent.start(fleet.tmux, "cto")
    fleet.watch()
    fleet.send("go", "--id", "a")
    until(lambda: "is not sent again" in fleet.log)
    time.sleep(1.5)
    assert (fleet.handled(), arrived(fleet, agent)) == (["a"], ["Task a: go"])
    assert [session["outcome"] for session in fleet.events("session_end")] == ["failure"]


def test_the_record_is_followed_through_a_new_conversation_and_a_restart(fleet, agent, enter):
    def delivered_by_the_record(name):
        fleet.send("go", "--id", name)
        until(lambda: name in fleet.handled() and fleet.pane()["state"] == "idle")
        return "transcript" in fleet.pane()["witnesses"]

    agent.start(fleet.tmux, "cto", script="{}; exec {}")
    fleet.watch()
    assert delivered_by_the_record("a")
    enter("/clear")
    until(lambda: "Done." not in fleet.tmux.screen("cto"))
    assert delivered_by_the_record("b")
    shell = psutil.Process(int(fleet.tmux("display", "-p", "-t", "=cto:", "#{pane_pid}")))
    shell.children()[0].terminate()
    until(lambda: not shell.children() or "Done." not in fleet.tmux.screen("cto"))
    assert delivered_by_the_record("c")
    assert arrived(fleet, agent) == [f"Task {name}: go" for name in "abc"]


def test_a_task_that_was_answered_while_no_daemon_ran_is_not_sent_again(fleet, agent):
    agent.model.script = lambda request: Stall(Reply("Done."))
    agent.start(fleet.tmux, "cto")
    daemon = fleet.watch()
    fleet.send("go", "--id", "a")
    until(lambda: agent.model.log)
    daemon.kill(), daemon.wait()
    assert fleet.handled() == []
    agent.model.log[0].answer.ends.set()
    until(lambda: "Done." in fleet.tmux.screen("cto"))
    fleet.watch()
    until(fleet.handled)
    assert arrived(fleet, agent) == ["Task a: go"]


def test_our_leftover_is_cleared_and_a_humans_draft_is_not(fleet, agent):
    def paste(text):
        fleet.tmux("set-buffer", text, ";", "paste-buffer", "-p", "-t", "=cto:")

    text = "a line that is long enough to wrap more than once in this pane, and ends in :rocket"
    agent.start(fleet.tmux, "cto", width=39)
    time.sleep(2)
    paste(f"Task a: {text}")
    until(lambda: "rocket" in fleet.tmux.screen("cto"))
    fleet.send(text, "--id", "a")
    fleet.watch()
    until(lambda: fleet.handled() and fleet.pane()["state"] == "idle")
    assert arrived(fleet, agent) == [f"Task a: {text}"]

    paste("Task b: g")
    until(lambda: fleet.pane()["state"] == "draft")
    fleet.send("go", "--id", "b")
    until(lambda: "held (wakeup): a half-typed line" in fleet.log)
    assert "Task b: g" in fleet.tmux.screen("cto")


def test_no_key_goes_to_codex_before_its_trust_dialog(fleet):
    codex = fleet.real_agent("codex", trusted=False)
    fleet.configure(watch={"poll": 0.02})
    fleet.send("go")
    fleet.watch()
    codex.start(fleet.tmux, "cto")
    until(lambda: fleet.pane()["state"] == "dialog")
    assert "nudging" not in fleet.log


def test_two_panes_on_the_shared_server_of_codex_each_follow_their_own_thread(fleet):
    codex = fleet.real_agent("codex")
    config = codex.home / ".codex/config.toml"
    config.write_text(config.read_text().replace("daemon_auto_start = false", ""))
    codex.model.script = lambda request: Refusal(529) if "fails" in request.prompt else Reply("Done.")
    for name in ("cto", "other"):
        codex.start(fleet.tmux, name)
    assert (codex.home / ".codex/app-server-daemon/daemon.pid").exists()
    fleet.watch(panes=["cto", "other"])
    fleet.calibrate("send", "other", "this fails"), fleet.send("this works", "--id", "a")
    until(lambda: fleet.handled() and fleet.pane("other")["troubles"])
    assert (fleet.handled(), fleet.pane()["troubles"]) == (["a"], [])
    assert fleet.pane("other")["troubles"] == ["its model does not answer (an API error, HTTP 529)"]
    assert "transcript" in fleet.pane()["witnesses"]


def test_another_view_gets_no_keys_although_it_shows_our_line(fleet, agent, enter):
    fleet.configure(watchdog={"answer_within": 4})
    agent.model.script = lambda request: Refusal(529)
    agent.start(fleet.tmux, "cto")
    fleet.watch()
    fleet.send("go", "--id", "a")
    until(lambda: "the model does not answer" in fleet.log and fleet.pane()["state"] == "idle")
    enter("/rename") if agent.name == "codex" else fleet.tmux("send-keys", "-t", "=cto:", "C-o")
    until(lambda: fleet.pane()["state"] in ("dialog", "unknown"))
    time.sleep(5)
    assert fleet.log.count("nudging") == 1


def test_a_conversation_that_claude_moves_to_the_background_is_still_followed(fleet):
    claude = fleet.real_agent("claude")
    claude.start(fleet.tmux, "cto")
    fleet.watch()
    fleet.send("go", "--id", "a")
    until(lambda: fleet.handled() and fleet.pane()["state"] == "idle")
    fleet.tmux("send-keys", "-t", "=cto:", "Left")
    until(lambda: fleet.pane()["state"] == "dialog")
    time.sleep(2)
    fleet.tmux("send-keys", "-t", "=cto:", "Escape")
    until(lambda: "Done." in fleet.tmux.screen("cto") and fleet.pane()["state"] == "idle")
    fleet.send("go", "--id", "b")
    until(lambda: len(fleet.events("session_end")) == 2)
    assert (fleet.handled(), "transcript" in fleet.pane()["witnesses"]) == (["a", "b"], True)
