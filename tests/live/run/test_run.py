import json
import os
import shutil
import signal
from pathlib import Path

import psutil
import pytest
from pytest_calibrate.rig import until

from calibrate.live.store.database import Store, event, put
from tests.support import jsonl

LOOPS = {
    "rows": lambda n: [{"tool": "ls", "args": "private-text", "result": f"took {n}ms"}],
    "claude": lambda n: [
        {
            "type": "assistant",
            "message": {"content": [{"type": "tool_use", "id": n, "name": "Bash", "input": "private-text"}]},
        },
        {"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": n, "content": "same"}]}},
    ],
    "codex": lambda n: [
        {
            "type": kind,
            "item": {"id": n, "type": "command_execution", "command": "private-text", "aggregated_output": "same"},
        }
        for kind in ("item.started", "item.completed")
    ],
}


def start(fleet, script, *options):
    """The supervisor, and the id of the agent's process."""
    supervisor = fleet.start("run", *options, "--", "sh", "-c", f"{script}\necho ready; sleep 60")
    until(lambda: "ready" in fleet.log)
    return supervisor, until(lambda: fleet.status()[1]["runs"])[0]["pid"]


def outcomes(fleet):
    return [end["outcome"] for end in fleet.events("session_end")]


def is_dead(pid):
    return not psutil.pid_exists(pid) or psutil.Process(pid).status() == "zombie"


@pytest.mark.parametrize(
    ("script", "code", "outcome"),
    [("true", 0, "success"), ("exit 3", 3, "failure"), ("exit 124", 124, "timeout"), ("kill -9 $$", 137, "timeout")],
)
def test_streams_and_the_exit_status_pass_through_and_the_outcome_is_recorded(fleet, script, code, outcome):
    labels = ["--backend", "b", "--run-type", "r", "--task", "t"]
    result = fleet.calibrate("run", *labels, "--", "sh", "-c", f"cat; echo err >&2; {script}", input="in\n" * 50_000)
    assert (result.returncode, result.stdout, result.stderr[:4]) == (code, "in\n" * 50_000, "err\n")
    (end,) = fleet.events("session_end")
    assert (end["outcome"], end["backend"], end["run_type"], end["task"]) == (outcome, "b", "r", "t")
    assert len(list(fleet.store.parent.glob("dumps/*"))) == (outcome == "timeout")


def test_a_command_that_cannot_run_is_a_usage_error(fleet):
    assert (fleet.calibrate("run", "--", "no-such-program").returncode, outcomes(fleet)) == (2, [])


def test_idleness_and_the_deadline_only_ask_and_stop_dumps_before_it_ends_the_group(fleet):
    fleet.configure(session={"idle_warning": 0.2, "deadline": 0.4})
    supervisor, pid = start(fleet, """echo '{"step": 1}'; sleep 60 & setsid sleep 60 &""")
    until(lambda: "no tool call for" in fleet.log and "goes on unless you stop it" in fleet.log)
    family = [pid, *(child.pid for child in psutil.Process(pid).children())]
    assert (fleet.status()[0], len(family)) == (0, 4)
    dump = Path(fleet.calibrate("stop").stdout.strip())
    assert (dump / "stdout.log").read_text() == '{"step": 1}\nready\n'
    assert (dump / "transcript.jsonl").read_text() == '{"step": 1}\n'
    supervisor.wait(30)
    assert all(map(is_dead, family))
    assert outcomes(fleet) == ["stopped"]


def test_without_a_dump_stop_needs_force(fleet):
    supervisor, pid = start(fleet, "true")
    shutil.rmtree(next(fleet.store.parent.glob("dumps/.running-*")))
    assert (fleet.calibrate("stop").returncode, is_dead(pid)) == (1, False)
    assert fleet.calibrate("stop", "--force").returncode == 0
    supervisor.wait(30)


def test_a_deadline_that_is_set_to_kill_dumps_first_and_outlasts_a_trap(fleet):
    fleet.configure(session={"deadline": 0.5, "on_deadline": "kill"})
    assert fleet.calibrate("run", "--", "sh", "-c", "trap '' TERM; echo work; sleep 60").returncode == 124
    assert outcomes(fleet) == ["timeout"]
    assert next(fleet.store.parent.glob("dumps/*/stdout.log")).read_text() == "work\n"


@pytest.mark.parametrize(("number", "outcome"), [(signal.SIGTERM, "timeout"), (signal.SIGINT, "stopped")])
def test_a_signal_to_the_supervisor(fleet, number, outcome):
    supervisor, pid = start(fleet, "true")
    supervisor.send_signal(number)
    supervisor.wait(30)
    assert (outcomes(fleet), is_dead(pid)) == ([outcome], True)


def test_a_run_that_is_killed_outright_is_still_counted_once(fleet):
    supervisor, pid = start(fleet, "true")
    supervisor.kill(), supervisor.wait()
    assert "has lost its supervisor" in fleet.status()[1]["problems"][0]
    os.killpg(pid, signal.SIGKILL)
    until(lambda: not fleet.status()[1]["runs"])
    fleet.status()
    assert outcomes(fleet) == ["timeout"]


@pytest.mark.parametrize("via", ["stdout", "transcript"])
@pytest.mark.parametrize("form", LOOPS)
def test_a_busy_loop_is_reported_not_killed_and_the_store_is_a_log(fleet, form, via):
    (fleet.folder / "stream").write_text("not JSON\n{broken\n" + jsonl(row for n in range(9) for row in LOOPS[form](n)))
    options, script = (
        (["--transcript", "t.jsonl"], "cat stream > t.jsonl") if via == "transcript" else ([], "cat stream")
    )
    result = fleet.calibrate("run", "--task", "lint", *options, "--", "sh", "-c", script)
    assert result.returncode == 0
    assert result.stderr.count("looks stuck (identical_repetition)") == 1
    assert [loop["severity"] for loop in fleet.events("loop_detected")] == ["mild"]
    assert "private-text" not in str(fleet.query("SELECT * FROM events"))
    run = json.loads(fleet.calibrate("backtest", fleet.store, "--format", "json").stdout)["runs"][0]
    assert (run["action"], run["call_index"], run["outcome"]) == ("stop", 4, "success")
    assert "1 mild" in fleet.calibrate("health", fleet.store).stdout
    assert "looped on lint" in fleet.calibrate("run", "--task", "lint", "--", "printenv", "CALIBRATE_GUIDANCE").stdout


def test_guidance_is_handed_over_and_a_routed_run_avoids_a_bad_backend_but_for_probes(fleet):
    ends = [event("session_end", backend="bad", outcome="timeout")] * 8 + [
        event("session_end", backend="good", outcome="success")
    ] * 30
    (store := Store(fleet.store)).write(*ends)

    def shown(*options):
        return fleet.calibrate(
            "run", "--backend", "bad", *options, "--", "printenv", "CALIBRATE_BACKEND", "CALIBRATE_GUIDANCE"
        ).stdout

    assert shown().startswith("bad\nAvoid bad")
    assert shown("--route").startswith("good\n")
    store.write(put("avoiding", {"bad": fleet.state("avoiding")["bad"] - 1800}))
    store.close()
    assert [shown("--route").split()[0] for _ in range(2)] == ["bad", "good"]
