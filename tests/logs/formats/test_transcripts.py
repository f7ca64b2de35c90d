import pytest

from calibrate.config import WatchSettings
from calibrate.logs.reader import read_logs
from calibrate.logs.tables import ReadOptions
from calibrate.model.keys import DEFAULTS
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


def queued(at, text, operation="enqueue"):
    stamp = iso(START + at)
    return {"type": "queue-operation", "operation": operation, "sessionId": "s", "timestamp": stamp, "content": text}


def checked_in(write, rows, **options):
    return (read_logs([write("a.jsonl", jsonl(rows))], ReadOptions(**options)).checkins.time - START).tolist()


@pytest.mark.parametrize(
    "marks",
    [
        {"promptSource": "sdk"},
        {"promptSource": "system"},
        {"turnOrigin": "scheduled"},
        {"turnOrigin": "scheduled", "isMeta": True},
        {"origin": {"kind": "peer"}},
        {"entrypoint": "sdk-cli"},
    ],
)
@pytest.mark.parametrize("in_the_queue", [None, "go", "a form of it", ""])
def test_a_prompt_from_a_program_is_no_check_in(write, marks, in_the_queue):
    queue = [] if in_the_queue is None else [queued(1, in_the_queue), queued(2, "", "dequeue")]
    human = {"origin": {"kind": "human"}, "promptSource": "typed"}
    rows = [row(0, "user", "go", **human), *queue, row(3, "user", "go", **marks), row(4, "user", "go", **human)]
    assert checked_in(write, rows) == [0, 4]


def test_our_own_nudges_are_no_check_ins(write):
    texts = [DEFAULTS.watch.idle_text, "Task a1-b: ship it", "Wake up: a1", "Task at hand: ship it"]
    rows = [row(at, "user", text) for at, text in enumerate(texts)] + [queued(9, DEFAULTS.watch.reminder_text)]
    assert checked_in(write, rows) == [2, 3]
    assert checked_in(write, rows, nudges=WatchSettings(wakeup_text="Wake up: {id}")) == [3]
    assert checked_in(write, rows, nudges=WatchSettings(wakeup_text="{text}")) == [2, 3]


def test_the_commands_know_the_nudges_of_the_config(cli, write):
    log = write("a.jsonl", jsonl([row(0, "user", "hello"), row(9, "user", "Wake up")]))
    write("fleet.toml", 'watch.idle_text = "Wake up"')
    assert cli("suggest", log, "--format", "json").json["inputs"]["checkins"] == 1


@pytest.mark.parametrize("fork", ["a.jsonl", "z.jsonl"])
def test_a_forked_session_counts_once(write, fork):
    original = CLAUDE[1:6]
    forked = [
        {**each, "uuid": f"new{n}", "sessionId": "f", "forkedFrom": {"messageUuid": each["uuid"]}}
        for n, each in enumerate(original)
    ]
    paths = sorted([write("m.jsonl", jsonl(original)), write(fork, jsonl([*forked, row(50, "user", "more")]))])
    logs = read_logs(paths)
    assert (len(logs.checkins), len(logs.tool_calls)) == (2, 2)


def rollout(*rows, source="cli"):
    rows = [("session_meta", {"id": "x", "source": source, "history_mode": "paginated"}), *rows]
    return [{"timestamp": iso(START + at), "type": kind, "payload": payload} for at, (kind, payload) in enumerate(rows)]


def turn(*outputs, prompt="UserMessage", trigger="user"):
    rows = [
        ("event_msg", {"type": "task_started", "turn_attribution": {"turn_trigger": trigger}}),
        ("event_msg", {"type": "item_completed", "item": {"type": prompt, "content": [{"text": PRIVATE}]}}),
    ]
    for output in outputs:
        id = f"{hash(str(output))}"
        rows.append(("response_item", {"type": "function_call", "name": "exec", "call_id": id, "arguments": ""}))
        rows.append(("response_item", {"type": "function_call_output", "call_id": id, "output": output}))
    return [*rows, ("event_msg", {"type": "task_complete"})]


def test_a_current_codex_rollout(write):
    script = [
        [{"text": "Script completed"}, {"text": f'{{"chunk_id":"{id}","exit_code":0}}'}] for id in ("4c9a", "7be1")
    ]
    failures = ["write_stdin failed: Unknown process id 77", "unsupported call: nothing"]
    logs = read_logs([write("a.jsonl", jsonl(rollout(*turn(*failures), *turn(*script))))])
    first, _, third, fourth = logs.tool_calls
    assert (logs.checkins.time - START).tolist() == [2, 9]
    assert [call.error for call in logs.tool_calls] == [True, True, False, False]
    assert (first.turn != third.turn, third.result, logs.files[0].remark) == (True, fourth.result, None)


@pytest.mark.parametrize(("source", "trigger"), [("exec", None), ({"subagent": "review"}, None), ("cli", "goal")])
def test_codex_with_no_human(write, source, trigger):
    assert checked_in(write, rollout(*turn("ok", trigger=trigger), source=source)) == []


@pytest.mark.parametrize(
    "rows",
    [
        rollout(*turn("ok", prompt="HumanSaid")),
        rollout(*[("turn_event", {"type": "said"})] * 9),
        [CLAUDE[0], *[{"type": "utterance", "uuid": str(n)} for n in range(9)]],
    ],
)
def test_a_version_that_we_do_not_know_is_never_passed_in_silence(cli, write, rows):
    assert "may be of a newer version" in cli("suggest", write("a.jsonl", jsonl(rows))).err
