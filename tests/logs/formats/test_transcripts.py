import pytest

from calibrate.logs.reader import read_logs
from tests.support import START, iso, jsonl

PRIVATE = "a-private-remark"


def row(at, kind, content, round="", **more):
    return {
        "type": kind,
        "uuid": f"u{at}",
        "sessionId": "s",
        "timestamp": iso(START + at),
        "message": {"id": round, "content": content},
        **more,
    }


def use(at, name, round):
    return row(
        at, "assistant", [{"type": "tool_use", "id": name, "name": "Bash", "input": {"command": PRIVATE}}], round
    )


def result(at, name, text=PRIVATE, **more):
    return row(at, "user", [{"type": "tool_result", "tool_use_id": name, "content": text, **more}])


CLAUDE = [
    {"type": "summary", "summary": PRIVATE},
    row(0, "user", PRIVATE),
    use(1, "a", "m1"),
    use(2, "b", "m1"),
    result(3, "a"),
    result(4, "b", is_error=True),
    row(5, "user", PRIVATE, isMeta=True),
    row(6, "user", PRIVATE, isCompactSummary=True),
    row(7, "user", PRIVATE, isSidechain=True),
    row(8, "user", "<task-notification>done"),
    {
        "type": "queue-operation",
        "operation": "enqueue",
        "sessionId": "s",
        "timestamp": iso(START + 9),
        "content": "next",
    },
    use(10, "c", "m2"),
    result(11, "c", "The user doesn't want to proceed", is_error=True),
    row(12, "user", "next"),
    row(13, "user", [{"type": "text", "text": "[Request interrupted by user]"}]),
]
CODEX = [
    {"timestamp": iso(START + at), "type": kind, "payload": payload}
    for at, (kind, payload) in enumerate(
        [
            ("session_meta", {"id": "x"}),
            ("response_item", {"type": "message", "role": "user", "content": PRIVATE}),
            ("event_msg", {"type": "user_message", "message": PRIVATE}),
            ("response_item", {"type": "function_call", "name": "shell", "call_id": "1", "arguments": PRIVATE}),
            ("response_item", {"type": "custom_tool_call", "name": "patch", "call_id": "2", "input": PRIVATE}),
            ("response_item", {"type": "custom_tool_call_output", "call_id": "2", "output": "Exit code: 0"}),
            ("response_item", {"type": "function_call_output", "call_id": "1", "output": f"Exit code: 2 {PRIVATE}"}),
        ]
    )
]


def test_claude_code_only_humans_check_in_and_a_resumed_session_counts_once(write):
    logs = read_logs([write("a.jsonl", jsonl(CLAUDE)), write("resumed.jsonl", jsonl(CLAUDE) + '{"type": "us')])
    assert (logs.checkins.time - START).tolist() == [0, 9, 11, 13]
    assert [(call.round, call.error, call.end - START) for call in logs.tool_calls] == [
        ("m1", False, 3),
        ("m1", True, 4),
        ("m2", False, 11),
    ]
    assert logs.skipped == 1


def test_codex_pairs_calls_with_their_outputs(write):
    logs = read_logs([write("rollout.jsonl", jsonl(CODEX))])
    assert (logs.checkins.time - START).tolist() == [2]
    assert [(call.tool, call.error, call.end - START) for call in logs.tool_calls] == [
        ("shell", True, 6),
        ("patch", False, 5),
    ]


@pytest.mark.parametrize("command", ["suggest", "backtest"])
def test_no_text_of_a_transcript_is_kept_or_shown(cli, write, tmp_path, command):
    write("logs/a.jsonl", jsonl([*CLAUDE, {**row(20, "user", "x"), "timestamp": PRIVATE}]) + PRIVATE)
    write("logs/b.jsonl", jsonl(CODEX))
    result = cli(command, "logs", "--format", "json")
    assert result.code == 0
    assert PRIVATE not in result.text + repr(read_logs([tmp_path / "logs"]))


def test_real_transcripts_are_read_whole(data):
    assert read_logs([data / "native"]).counts == {
        "checkins": 37,
        "sessions": 0,
        "tool_calls": 307,
        "calls": 0,
        "skipped": 0,
    }
