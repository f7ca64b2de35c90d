"""A file is taken for a log only on evidence, and every report says what it made of each."""

import gzip
import json

import pytest

from calibrate.errors import InputError
from calibrate.logs.reader import read_logs
from calibrate.logs.tables import ReadOptions
from tests.support import START, checkins_csv, iso, jsonl, lognormal, sessions_csv, uniform_gaps

CHECKINS = checkins_csv(uniform_gaps(480, 720, 60))
SESSIONS = sessions_csv([100, 200, 900] * 20, limit=600)


def table(header, cells):
    return header + "\n" + "".join(f"{iso(START + 60 * n)},{cells}\n" for n in range(100))


def rows(*fields):
    return jsonl({"timestamp": iso(START + 7 * n), **fields[n % len(fields)]} for n in range(100))


DOUBTFUL = {
    "uptime.csv": table("time,status", "ok"),
    "pings.csv": table("time,status,response_time", "up,0.2"),
    "cpu.csv": table("time,cpu_percent", "5"),
    "pods.csv": table("time,pod,memory_mb", "a,5"),
    "deploys.csv": table("time,version", "v1"),
    "exits.csv": table("time,exit_code", "0"),
    "disks.csv": table("time,latency,device", "0.1,sda"),
    "billing.jsonl": rows({"model": "m", "status": "success", "cost_usd": 0.1}),
    "app.jsonl": rows({"level": "info", "msg": "done", "task": "cleanup", "status": "ok"}),
    "pod.jsonl": rows({"level": "info", "msg": "heartbeat", "pod": "a"}),
    "access.csv": table("time,agent,method,path", "curl,GET,/"),
    "history.jsonl": rows({"session_id": "s", "display": "hello"}),
}
NO_LOGS = {
    "costs.csv": table("date,model,cost", "m,0.5"),
    "costs.jsonl": rows({"model": "m", "cost": 0.5}),
    "package.json": json.dumps({"name": "x", "files": ["a"], "scripts": {}}, indent=2),
    "tsconfig.json": '{\n  "a": 1, // why\n}',
    "changes.txt": "Changes\n\n5 January 2026 10:00\n" + "It is better now.\n" * 30,
    "image.bin": bytes(range(256)) * 99,
}
TRANSCRIPTS = {
    "roles.jsonl": rows({"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}),
    "types.jsonl": rows({"type": "user", "content": "a"}, {"type": "gemini", "content": "b"}),
    "nested.jsonl": rows({"type": "message", "message": {"role": "assistant"}}),
    "steps.jsonl": rows({"type": "step", "content": "a"}),
    "events.jsonl": rows({"type": "user.message"}, {"type": "tool.execution_start"}),
    "actions.jsonl": rows({"source": "agent", "action": "run"}),
    "envelope.jsonl": rows({"data": {"resourceLogs": []}}),
    "chat.csv": table("timestamp,agent,role", "a,assistant"),
    "chat.json": json.dumps({"sessionId": "s", "messages": [{"timestamp": iso(START), "type": "gemini"}]}),
}
STRANGERS = DOUBTFUL | NO_LOGS | TRANSCRIPTS


@pytest.mark.parametrize("name", STRANGERS)
def test_a_stranger_in_a_folder_is_passed_over_and_named(write, tmp_path, name):
    write("in.csv", CHECKINS), write("runs.csv", SESSIONS)
    alone = read_logs([tmp_path]).counts
    write(name, STRANGERS[name])
    logs = read_logs([tmp_path])
    assert logs.counts == alone
    assert {each.path.name: each.read_as for each in logs.files} == {
        "in.csv": "check-ins",
        "runs.csv": "sessions",
        name: None,
    }
    assert any(note.startswith("passed over 1 file") and name in note for note in logs.notes)


@pytest.mark.parametrize("name", DOUBTFUL)
def test_a_doubtful_file_that_is_named_is_read_with_a_warning(write, name):
    logs = read_logs([write(name, DOUBTFUL[name])])
    assert sum(logs.counts.values()) == 100
    assert any(f"{name} is read as" in note and ", but " in note for note in logs.notes)


@pytest.mark.parametrize("name", TRANSCRIPTS)
def test_another_agents_transcript_is_never_check_ins(write, name):
    with pytest.raises(InputError, match="a trace or a transcript"):
        read_logs([write(name, TRANSCRIPTS[name])])


@pytest.mark.parametrize(
    "text",
    [
        table("ts,pod,note", "a,hello"),
        table("time,kind,text", "typing,hello"),
        table("timestamp,agent,role", "a,admin"),
        table("time,outcome", "success"),
        table("time,status,model", "ok,m"),
        "\n".join(iso(START + n) for n in range(100)),
    ],
)
def test_a_log_with_evidence_is_read_from_a_folder(write, tmp_path, text):
    write("log", text)
    logs = read_logs([tmp_path])
    assert (sum(logs.counts.values()), logs.files[0].remark) == (100, None)


def test_a_real_log_that_cannot_be_read_still_stops_its_folder(write, tmp_path):
    write("a.csv", CHECKINS), write("b.csv", "timestamp,agent\n03/04/2026 09:00,a\n")
    with pytest.raises(InputError, match="--date-order"):
        read_logs([tmp_path])


@pytest.mark.parametrize(
    "command",
    [["health", "--now", iso(START + 36000)], ["suggest"], ["backtest"], ["check", "a.toml", "--seeds", 2, "--logs"]],
)
def test_every_report_lists_its_files(cli, write, command):
    write("logs/runs.csv", SESSIONS), write("logs/in.csv", CHECKINS), write("logs/uptime.csv", DOUBTFUL["uptime.csv"])
    write("a.toml", "gate.timeout = 120")
    printed = " ".join(cli(*command, "logs").out.split())
    assert "in.csv as check-ins; runs.csv as sessions. Passed over uptime.csv." in printed
    files = cli(*command, "logs", "--format", "json").json["files"]
    assert [each["read_as"] for each in files] == ["check-ins", "sessions", None]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("runs.csv.bak", SESSIONS),
        ("a.csv", SESSIONS[: len(SESSIONS) // 2]),
        ("runs.csv.gz", gzip.compress(SESSIONS.encode(), mtime=0)),
    ],
    ids=["same", "older", "packed"],
)
def test_a_copy_counts_once(write, tmp_path, name, content):
    write("runs.csv", SESSIONS), write(name, content)
    logs = read_logs([tmp_path])
    assert (len(logs.sessions), [each.path.name for each in logs.files if each.read_as]) == (60, ["runs.csv"])


def test_a_copy_that_was_edited_is_a_warning(write, tmp_path):
    write("in.csv", CHECKINS), write("in (1).csv", CHECKINS.replace(",", ";"))
    write("runs.csv", SESSIONS), write("export.csv", SESSIONS.replace(",", ";"))
    logs = read_logs([tmp_path])
    notes = " ".join(logs.notes)
    assert ("is named as a backup" in notes, "repeats 60 sessions" in notes, len(logs.sessions)) == (True, True, 60)


def test_logs_that_only_begin_alike_are_both_read(write, tmp_path):
    start = "outcome,duration\n" + "success,5\n" * 1000
    write("a.csv", start + "timeout,9\n"), write("b.csv", start + "failure,9\n")
    assert len(read_logs([tmp_path]).sessions) == 2002


def test_the_public_logs_as_one_folder(cli, data):
    result = cli("suggest", data, "--format", "json")
    assert (result.code, result.json["inputs"]["checkins"]) == (0, 2448 + 37)
    read = {each["path"].removeprefix(f"{data}/") for each in result.json["files"] if each["read_as"]}
    assert (len(read), [name for name in read if name.startswith(("licences", "sessions/gehan"))]) == (25, [])


def test_since_keeps_whole_turns_and_rows_with_no_time(write):
    calls = jsonl(
        {"session": s, "tool": "t", "args": at, "result": 1, "ts": START + at}
        for s, at in ("a0", "a9", "b9")
        for at in [int(at)]
    )
    paths = [write("calls", calls), write("runs", sessions_csv([5, 6], gap=9)), write("undated", "outcome\nsuccess\n")]
    logs = read_logs([*paths, write("in", checkins_csv([5, 5]))], ReadOptions(since=START + 5))
    assert [call.session for call in logs.tool_calls] == ["b"]
    assert ([each.duration_s for each in logs.sessions], len(logs.checkins)) == ([6, None], 2)
    assert "cannot place 1 row" in logs.notes[-1]


@pytest.mark.parametrize("command", ["suggest", "backtest"])
def test_since_on_the_command_line(cli, write, command):
    log = write("runs.csv", sessions_csv(lognormal(300), gap=3600))

    def counted(since):
        result = cli(command, log, "--since", since, "--format", "json").json
        return result["inputs"]["sessions"] if command == "suggest" else len(result["runs"])

    assert (counted("2026-03-17"), counted("3650d")) == (285, 300)
    assert "as late as --since" in cli(command, log, "--since", "1h").err
    assert "a duration such as 30d" in cli(command, log, "--since", "30").err
