"""A task that a hook of the real Claude Code always rejects."""

import json
import shlex
import stat

import pytest
from pytest_calibrate.rig import until


@pytest.mark.parametrize("agent", ["claude"], indirect=True)
def test_it_is_set_aside_with_an_alert_and_can_be_sent_again(fleet, agent):
    (ban := agent.project / "ban").touch()
    hook = {"type": "command", "command": f"if test -e {ban} && grep -q forbidden; then echo No >&2; exit 2; fi"}
    settings = agent.home / ".claude/settings.json"
    settings.write_text(
        json.dumps(json.loads(settings.read_text()) | {"hooks": {"UserPromptSubmit": [{"hooks": [hook]}]}})
    )
    fleet.configure(watchdog={"answer_within": 0.5, "max_backoff": 1, "backoff_after": 1})
    agent.start(fleet.tmux, "cto")
    fleet.watch()
    fleet.send("do the forbidden thing", "--id", "a")
    fleet.send("do the other thing", "--id", "b")
    until(lambda: "b" in fleet.handled(), 120)
    assert not any("forbidden" in prompt for prompt in agent.model.answered())

    (alert,) = [each["reason"] for each in fleet.events("alert") if "set aside" in each["reason"]]
    code, status = fleet.status()
    command, _, file = status["problems"][0].split("`")[1].partition(" < ")
    (kept,) = fleet.store.parent.glob("*-set-aside/*")
    assert (code, file, command in alert, stat.S_IMODE(kept.stat().st_mode)) == (1, str(kept), True, 0o600)

    ban.unlink()
    assert fleet.calibrate(*shlex.split(command)[1:], input=kept.read_text()).returncode == 0
    until(lambda: any("Task a: do the forbidden thing" in prompt for prompt in agent.model.answered()), 60)
    until(lambda: fleet.status()[0] == 0)
