import gzip
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import duckdb
import pytest

from calibrate.errors import InputError
from calibrate.logs.lines import MAX_LINE
from calibrate.logs.reader import read_logs
from calibrate.logs.tables import ReadOptions, Session
from tests.support import START, checkins_csv, events_database, iso, jsonl, times

TIMES = times([600] * 9)
CLEAN = checkins_csv([600] * 9)


def spelled(form, zone=UTC):
    return "timestamp;agent\n" + "".join(f"{datetime.fromtimestamp(at, zone):{form}};cto\n" for at in TIMES)


@pytest.fixture
def read(write):
    return lambda content, **options: read_logs([write("log", content)], ReadOptions(**options))


ORDINARY = {
    "clean": CLEAN,
    **{f"separated by {mark!r}": CLEAN.replace(",", mark) for mark in (";", "\t", "|", ", ")},
    "capitals": CLEAN.replace("timestamp,agent", "TimeStamp,AGENT"),
    "synonyms": CLEAN.replace("timestamp,agent", "ts,pod"),
    "a byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "blank rows": CLEAN.replace("\n", "\n\n,\n"),
    "a title": "Check-in times, March 2026\n\n" + CLEAN,
    "two files joined": CLEAN.replace(iso(TIMES[5]), f"timestamp,agent\n{iso(TIMES[5])}"),
    "backwards": "timestamp,agent\n" + "\n".join(reversed(CLEAN.split()[1:])),
    "gzip": gzip.compress(CLEAN.encode()),
    "bare lines": "\n".join(map(iso, TIMES)),
    "epoch seconds": "time\n" + "\n".join(map(str, TIMES)),
    "epoch milliseconds": jsonl({"ts": at * 1000, "agent": "cto"} for at in TIMES),
    "an offset": spelled("%Y-%m-%d %H:%M:%S%z", ZoneInfo("Asia/Kolkata")),
    "a zone's abbreviation": spelled("%Y-%m-%d %H:%M:%S %Z", ZoneInfo("America/New_York")),
    "day first": spelled("%d.%m.%Y %H:%M"),
    "month first": spelled("%m/%d/%Y %I:%M:%S %p"),
    "words": spelled("%a, %d %b %Y %H:%M:%S"),
    "a date and a time": spelled("%Y-%m-%d;%H:%M").replace("timestamp", "date;time"),
}


@pytest.mark.parametrize("name", ORDINARY)
def test_an_ordinary_file_gives_the_clean_result(read, name):
    logs = read(ORDINARY[name])
    assert (sorted(logs.checkins.time), logs.skipped, len(logs.checkins.names)) == (TIMES, 0, 1)


def test_a_zone_can_be_given_and_a_column_named(read):
    berlin = ZoneInfo("Europe/Berlin")
    text = spelled("%Y-%m-%d %H:%M", berlin).replace("timestamp", "gesehen")
    assert read(text, zone=berlin, columns={"timestamp": "Gesehen"}).checkins.time.tolist() == TIMES


def test_day_against_month_is_never_guessed(read):
    text = "timestamp\n03/04/2026 09:00\n03/04/2026 09:10\n"
    with pytest.raises(InputError, match=r"log:2.*--date-order"):
        read(text)
    assert [iso(read(text, date_order=order).checkins.time[0])[:10] for order in ("dmy", "mdy")] == [
        "2026-04-03",
        "2026-03-04",
    ]


def test_a_mark_that_could_be_for_thousands_is_never_guessed(read):
    with pytest.raises(InputError, match=r"log:3.*decimals or for thousands"):
        read("outcome;duration\nsuccess;950\nsuccess;1.800\n")
    assert [each.duration_s for each in read("outcome;duration\nsuccess;9,5\nsuccess;1,800\n").sessions] == [9.5, 1.8]


def test_a_few_bad_rows_are_counted_and_the_first_is_located(read):
    logs = read(CLEAN + "soon,cto\n,cto\n")
    assert (len(logs.checkins), logs.skipped) == (10, 2)
    assert "log:12: 'soon'" in logs.notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: "timestamp\n" + "9" * (MAX_LINE + 1), "log:2: the line is over the limit of 32 MB"),
        (lambda: jsonl([{"note": "x" * MAX_LINE}]), "log:1: the line is over the limit of 32 MB"),
        (lambda: jsonl([{"note": "x" * MAX_LINE}, {"note": ""}]), "log:1: the line is over the limit of 32 MB"),
        (lambda: '{"ts": ' + "[" * 101 + "]" * 101 + "}", "log:1: the JSON is nested over the limit of 100"),
        (lambda: '{"ts": ' + "[" * 100_000, "nested over the limit"),
    ],
)
def test_the_limits_are_refused_by_name(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content())


def test_parquet_with_awkward_names(write, tmp_path):
    duckdb.execute(
        f"""COPY (SELECT *, 1 AS "x""; DROP" FROM '{write("c.csv", CLEAN)}') TO '{tmp_path}/p' (FORMAT parquet)"""
    )
    assert read_logs([(tmp_path / "p").rename(tmp_path / "it's [a]*")]).checkins.time.tolist() == TIMES


def test_gptme_records_mark_a_timeout_by_exit_code_or_reason(read):
    base = {"timestamp": iso(START), "harness": "codex", "model": "m", "category": "code", "duration_seconds": 0}
    rows = [
        {"outcome": "productive", "duration_seconds": 9},
        {"outcome": "failed", "exit_code": 124},
        {"outcome": "noop", "failure_reason": "timeout"},
        {"outcome": "odd"},
    ]
    sessions = read(jsonl(base | row for row in rows)).sessions
    assert sessions[0] == Session("success", START, "codex:m", "", "code", 9)
    assert [(each.outcome, each.duration_s) for each in sessions[1:]] == [("timeout", None)] * 2 + [
        ("unrecognised", None)
    ]


@pytest.mark.parametrize(
    "text", ["status,timed_out\nfailed,TRUE", "outcome\nTimeoutError", "backend,success,reason\nb,false,timed out"]
)
def test_other_ways_to_write_a_timeout(read, text):
    assert read(text).sessions[0].outcome == "timeout"


def test_the_status_of_a_call_is_not_the_outcome_of_its_run(read):
    (call,) = read("session,tool,args,status\ns,ls,.,error").tool_calls
    assert (call.error, call.outcome) == (True, "")


def test_a_named_column_must_exist(read):
    with pytest.raises(InputError, match="no log has a column seen"):
        read(CLEAN, columns={"timestamp": "seen"})


def test_an_applications_log_is_not_taken_for_check_ins(read):
    with pytest.raises(InputError, match="application's log"):
        read(jsonl([{"time": START, "level": "info", "msg": "GET /"}]))


def test_events_get_durations_from_pairs_and_unended_starts_are_reported(tmp_path):
    starts = [(START + n, "session_start", {"session_id": n}) for n in range(3)]
    ends = [(START + 100, "session_end", {"session_id": n, "outcome": "success"}) for n in (1, 0)]
    logs = read_logs([events_database(tmp_path / "db", starts + ends)])
    assert [session.duration_s for session in logs.sessions] == [99, 100]
    assert "1 session started and never ended" in logs.notes[0]


def test_overlapping_sessions_with_no_ids_get_no_made_up_duration(tmp_path):
    kinds = ["session_start", "session_start", "session_end", "session_end", "session_start", "session_end"]
    logs = read_logs(
        [events_database(tmp_path / "db", [(START + n, kind, {"outcome": "success"}) for n, kind in enumerate(kinds)])]
    )
    assert [session.duration_s for session in logs.sessions] == [None, None, 1]


def test_a_folder_can_mix_kinds_and_hold_other_things(write, tmp_path):
    write("a.csv", CLEAN)
    write("deep/b", "outcome,duration\nsuccess,1m\n")
    write("c.jsonl.gz", gzip.compress(jsonl([{"session": 1, "tool": "ls", "args": {}}]).encode()))
    write("empty.jsonl", "")
    write("notes.txt", "remember the milk")
    logs = read_logs([tmp_path])
    assert logs.counts == {"checkins": 10, "sessions": 1, "tool_calls": 1, "calls": 0, "skipped": 0}
    assert any("passed over 2 files" in note for note in logs.notes)
