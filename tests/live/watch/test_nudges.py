import time

import pytest
from pytest_calibrate.rig import until


def test_an_idle_agent_is_nudged_and_reminded_and_no_other_pane_is(fleet):
    fleet.tmux.agent("cto-backup")
    fleet.tmux.agent("cto")
    fleet.configure(
        watchdog={"idle_after": 0.2, "reminder_interval": 0.2},
        watch={"idle_text": "-go; #{x};", "reminder_text": "look"},
    )
    fleet.watch(panes=["cto", "ct"])
    until(lambda: len(fleet.tmux.received("cto")) >= 5)
    assert fleet.tmux.received("cto")[:5] == ["-go; #{x};", *["look"] * 4]
    assert fleet.tmux.received("cto-backup") == []
    assert fleet.status()[1]["problems"] == ["ct is gone: tmux has no pane ct"]


def test_a_working_agent_gets_its_next_task_afterwards(fleet):
    fleet.tmux.agent("cto")
    fleet.send("work 1", "--id", "a"), fleet.send("next", "--id", "b"), fleet.send("next again", "--id", "b")
    fleet.watch()
    until(lambda: fleet.handled() == ["a", "b"])
    (first_at, first), (second_at, second) = fleet.tmux.submissions("cto")
    assert (first, second) == ("Task a: work 1", "Task b: next")
    assert second_at - first_at > 1
    assert fleet.status()[0] == 0


def hold_by_draft(fleet):
    human = fleet.tmux.attach("cto")
    human.type("half a line")
    return lambda: human.type("\x15")


def hold_by_dialog(fleet):
    fleet.tmux("send-keys", "-t", "=cto:", "ask", "Enter")
    return lambda: fleet.tmux("send-keys", "-t", "=cto:", "1")


def hold_by_scrolling(fleet):
    fleet.tmux("copy-mode", "-t", "=cto:")
    return lambda: fleet.tmux("copy-mode", "-q", "-t", "=cto:")


@pytest.mark.parametrize("hold", [hold_by_draft, hold_by_dialog, hold_by_scrolling])
def test_a_wakeup_waits_for_a_safe_pane_and_the_wait_is_a_stall(fleet, hold):
    fleet.tmux.agent("cto")
    fleet.configure(watchdog={"stall_after": 0.5})
    fleet.watch()
    release = hold(fleet)
    until(lambda: fleet.pane()["state"] == hold.__name__.removeprefix("hold_by_"))
    task = fleet.send("urgent")
    until(lambda: fleet.pane()["stalled"])
    assert (fleet.status()[0], fleet.handled()) == (1, [])
    assert "urgent" not in fleet.tmux.screen("cto")
    assert "ALERT [critical] cto: stalled" in fleet.log
    release()
    until(fleet.handled)
    assert [line for line in fleet.tmux.received("cto") if line != "ask"] == [f"Task {task}: urgent"]
    until(lambda: fleet.status()[0] == 0)


@pytest.mark.parametrize("script", ["{}; exec sh", "{}; read line; $line", "exec {}"])
def test_an_agent_under_a_wrapper_is_nudged_and_what_is_left_after_it_is_not(fleet, script):
    fleet.tmux.agent("cto", script=script)
    fleet.tmux("set", "-g", "remain-on-exit", "on")
    fleet.watch()
    fleet.send("hello")
    until(fleet.handled)
    fleet.tmux("send-keys", "-t", "=cto:", "quit", "Enter")
    until(lambda: "cto: the agent is not running" in fleet.log)
    fleet.send(f"; touch {fleet.folder}/ran")
    until(lambda: "held (wakeup): the agent is not running" in fleet.log)
    assert "touch" not in fleet.tmux.screen("cto")
    assert fleet.status()[0] == 1


def test_a_dropped_enter_is_retried_alone(fleet):
    fleet.tmux.agent("cto", "--drop-enters", "4")
    fleet.watch()
    task = fleet.send("once")
    until(fleet.handled)
    assert fleet.tmux.received("cto") == [f"Task {task}: once"]


def test_a_task_stays_pending_while_the_agent_does_not_react(fleet):
    fleet.tmux.agent("cto", "--deaf")
    fleet.configure(watchdog={"answer_within": 0.3})
    fleet.watch()
    fleet.send("anyone there")
    until(lambda: "3 nudges in a row had no effect" in fleet.log)
    assert fleet.handled() == []
    until(lambda: fleet.pane()["stalled"])


def test_a_shell_with_an_agents_prompt_gets_no_keys_while_the_agent_is_behind_it(fleet):
    (fleet.folder / "stand_in.py").write_text("import time; time.sleep(60)")
    fleet.tmux("new-session", "-d", "-s", "cto", "-c", str(fleet.folder), "PS1='> ' exec bash --norc")
    fleet.tmux("send-keys", "-t", "=cto:", "bash -c 'python3 stand_in.py; true' &", "Enter")
    until(lambda: "[1]" in fleet.tmux.screen("cto"))
    fleet.send("; touch ran")
    fleet.watch()
    until(lambda: "held (wakeup): the agent is not running" in fleet.log)
    assert "touch" not in fleet.tmux.screen("cto")


def test_the_terminals_own_echo_is_no_reaction(fleet):
    (script := fleet.folder / "stand_in.py").write_text("import time; print(end='> ', flush=True); time.sleep(60)")
    fleet.tmux("new-session", "-d", "-s", "cto", f"exec python3 {script}")
    fleet.send("never read")
    fleet.watch()
    until(lambda: "nudge not delivered" in fleet.log)
    assert fleet.handled() == []


def test_a_fixed_nudge_keeps_the_text_in_a_file(fleet):
    fleet.tmux.agent("cto")
    fleet.configure(watch={"wakeup_text": "You have a task."})
    fleet.send("short", "--id", "a")
    fleet.watch()
    until(fleet.handled)
    assert (fleet.store.parent / "tasks/cto.a.txt").read_text() == "short"


@pytest.mark.parametrize("text", ["Say that Ctrl+C to interrupt works", "Open Settings > 2. Network"])
def test_text_that_looks_like_a_state_does_not_block_the_next_task(fleet, text):
    fleet.tmux.agent("cto")
    fleet.send(text), fleet.send("next")
    fleet.watch()
    assert until(lambda: len(fleet.handled()) == 2)


def test_a_plain_line_by_line_program_works_too(fleet):
    script = fleet.folder / "stand_in.py"
    script.write_text("import time\nwhile True:\n line = input('> ')\n time.sleep(1.5)\n print('got', len(line))\n")
    fleet.tmux("new-session", "-d", "-s", "cto", "-x", "40", f"exec python3 {script}")
    fleet.send("long enough to wrap; > " * 3, "--id", "a"), fleet.send("x" * 30, "--id", "b")
    fleet.watch()
    until(lambda: fleet.tmux.screen("cto").count("got") >= 2 and fleet.handled() == ["a", "b"])
    # The second line just fills its row, where a screen cannot show whether Enter worked: an empty line may follow.
    assert [line for line in fleet.tmux.screen("cto").split("\n") if "got" in line][:2] == ["got 76", "got 38"]


def test_task_text_stays_text(fleet):
    fleet.tmux.agent("cto")
    fleet.configure(watch={"wakeup_text": "{text}"})
    fleet.watch()
    inline = f"!$(touch {fleet.folder}/ran) `id` #{{pane_id}} {{id}} C-c Enter é 漢字 ;"
    (
        fleet.send(inline),
        fleet.send("one\x1b[201~\x03\rquit\ntwo", "--id", "controls"),
        fleet.send("x" * 200_000, "--id", "long"),
    )
    until(lambda: len(fleet.handled()) == 3)
    files = [fleet.store.parent / f"tasks/cto.{name}.txt" for name in ("controls", "long")]
    assert fleet.tmux.received("cto") == [f"Task: {inline}", *(f"read it in {file}" for file in files)]
    assert [file.read_text() for file in files] == ["one\\x1b[201~\\x03\\rquit\ntwo", "x" * 200_000]
    assert not (fleet.folder / "ran").exists()


def test_a_dry_run_records_glances_and_typing_and_touches_nothing(fleet):
    fleet.tmux.agent("cto")
    fleet.configure(watchdog={"idle_after": 0.1}, gate={"timeout": 0})
    fleet.send("not now")
    fleet.watch("--dry-run")
    time.sleep(1.1)  # tmux counts activity in whole seconds.
    human = fleet.tmux.attach("cto")
    for act in (human.glance, lambda: human.type("x")):
        time.sleep(1.1)
        act()
    until(lambda: len(fleet.events("checkin")) >= 3)
    assert [event["kind"] for event in fleet.events("checkin")] == ["glance", "glance", "typing"]
    assert "would nudge" in fleet.log
    assert (fleet.tmux.received("cto"), fleet.handled()) == ([], [])
    assert "from 3 check-ins" in fleet.calibrate("suggest", fleet.store).stdout
