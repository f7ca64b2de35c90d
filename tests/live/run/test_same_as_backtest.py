"""`run` on a stream, `backtest` on the same lines in a file, and `backtest` on the store give one answer."""

import json

import pytest

from tests.support import START, iso, jsonl

REJECTION = "The user doesn't want to proceed with this tool use."


def claude(kind, content, **more):
    return {"type": kind, "message": {"id": more.pop("round", ""), "content": content}, **more}


def call(id, command="git status", result="clean", failed=False, **more):
    use = {"type": "tool_use", "id": id, "name": "Bash", "input": {"command": command}}
    answer = {"type": "tool_result", "tool_use_id": id, "content": result, "is_error": failed}
    return [claude("assistant", [use], **{"round": f"m{id}", **more}), claude("user", [answer], **more)]


def rollout(kind, **payload):
    return {"type": "event_msg" if kind == "user_message" else "response_item", "payload": {"type": kind, **payload}}


def rollout_call(id):
    made = rollout("function_call", call_id=id, name="shell", arguments="git status")
    return [made, rollout("function_call_output", call_id=id, output="clean")]


def exec_call(id):
    return {"type": "item.completed", "item": {"id": id, "type": "command_execution", "command": "git status"}}


def row(**cells):
    return [{"session": "s", "tool": "bash", "args": "git status", "result": "clean", **cells}]


def timed(rows):
    return [{**each, "timestamp": iso(START + number)} for number, each in enumerate(rows)]


def times(count, rows_for):
    return [each for number in range(count) for each in rows_for(str(number))]


HEALTHY = {
    "six turns in a transcript": timed(times(6, lambda n: [claude("user", "and now?"), *call(n)])),
    "six turns in a stream": times(6, lambda n: [*call(n), {"type": "result"}]),
    "six turns in a rollout": timed(times(6, lambda n: [rollout("user_message"), *rollout_call(n)])),
    "six turns of codex exec": times(6, lambda n: [exec_call("item_0"), {"type": "turn.completed"}]),
    "six turns of rows": times(6, lambda n: row(turn=n)),
    "six sub-agents": times(6, lambda n: call(n, parent_tool_use_id=f"task-{n}")),
    "seven calls rejected": timed(times(7, lambda n: call(n, f"rm {n}", REJECTION, failed=True))),
    "one call rejected seven times": timed(times(7, lambda n: call(n, "rm", REJECTION, failed=True))),
    "seven failures in one message": times(7, lambda n: call(n, f"get {n}", "sibling failed", True, round="m")),
    "seven failures in one round of rows": times(7, lambda n: row(args=n, error=True, round=1)),
    "errors that say false": times(12, lambda n: row(args=n, error="false")),
    "errors that say No": times(12, lambda n: row(args=n, error="No")),
}
STUCK = {
    "a transcript": timed([claude("user", "go"), *times(5, call)]),
    "a stream": [*times(5, call), {"type": "result"}],
    "a sub-agent, between its parent's calls": times(
        5, lambda n: [*call(n, parent_tool_use_id="task"), *call(f"p{n}", f"read {n}")]
    ),
    "a rollout": timed(times(5, rollout_call)),
    "codex exec": times(5, lambda n: [exec_call(n)]),
    "rows whose status is failed": times(6, lambda n: row(args=n, status="failed")),
    "rows under other names": [{"run_id": "s", "tool_name": "bash", "arguments": "ls"}] * 5,
}


@pytest.mark.parametrize("name", [*HEALTHY, *STUCK])
def test_run_and_backtest_agree(fleet, cli, name):
    (log := fleet.folder / "stream.jsonl").write_text(jsonl((HEALTHY | STUCK)[name]))
    live = "looks stuck" in fleet.calibrate("run", "--", "cat", log).stderr

    def stopped_in(path):
        runs = json.loads(cli("backtest", path, "--format", "json").out)["runs"]
        assert sum(run["calls"] for run in runs) >= 5
        return any(run["action"] == "stop" for run in runs)

    assert [live, stopped_in(log), stopped_in(fleet.store)] == [name in STUCK] * 3
