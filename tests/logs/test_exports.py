"""Logs as other programs export them, whole or cut short, small or huge."""

import gzip
import json
import os
import resource
import subprocess
import sys
from random import Random

import duckdb
import pytest

from calibrate.errors import InputError
from calibrate.logs import lines as log_lines
from calibrate.logs.formats import delimited
from calibrate.logs.reader import read_logs
from tests.support import START, iso, jsonl

ROWS = [
    {"timestamp": iso(START + n), "backend": "Zoë €", "outcome": "success", "duration_s": 100 + n} for n in range(9)
]
NAMES, CELLS = list(ROWS[0]), [list(row.values()) for row in ROWS]
CSV = "".join(",".join(map(str, cells)) + "\n" for cells in (NAMES, *CELLS))
EXPORTS = {
    "UTF-16": CSV.replace(",", "\t").encode("utf-16"),
    "UTF-16, big end first": ("\ufeff" + CSV).encode("utf-16-be"),
    "UTF-16, gzipped": gzip.compress(jsonl(ROWS).encode("utf-16")),
    "Windows-1252": CSV.encode("cp1252"),
    "an array": json.dumps(ROWS),
    "an indented array": json.dumps(ROWS, indent="\t", ensure_ascii=False).encode("utf-16"),
    "an array with a row on each line": "[\n" + ",\n".join(map(json.dumps, ROWS)) + "\n]\n",
    "a document": json.dumps({"status": "ok", "tags": ["a"], "data": {"runs": ROWS}}) + "\n",
    "an indented document": json.dumps({"exported": iso(START), "sessions": ROWS}, indent=2),
    "indented objects": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "rows as arrays": json.dumps([NAMES, *CELLS]),
    "pandas, split": json.dumps({"columns": NAMES, "index": list(range(9)), "data": CELLS}),
    "pandas, by column": json.dumps({name: {str(n): row[name] for n, row in enumerate(ROWS)} for name in NAMES}),
    "a pasted array": f"```json\n{json.dumps(ROWS, indent=1)}\n```\n",
    "a document under a comment": "// exported\n" + json.dumps({"runs": ROWS}),
    "no last line end": CSV.rstrip(),
}


@pytest.fixture
def read(write):
    return lambda content: read_logs([write("log", content)])


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_gives_the_clean_result(read, name):
    logs = read(EXPORTS[name])
    assert [(each.backend, each.duration_s) for each in logs.sessions] == [("Zoë €", 100 + n) for n in range(9)]
    assert not logs.notes


@pytest.mark.parametrize("name", ["核兢慈鬼", "Галу", "Ã©", "👩‍💻"])
def test_what_is_valid_as_utf_8_is_read_so(read, name):
    assert read(CSV.replace("Zoë €", name)).sessions[0].backend == name


def test_points_mark_thousands_beside_decimal_commas(read):
    logs = read("outcome;duration\nsuccess;1.800\nsuccess;12,5\n")
    assert [each.duration_s for each in logs.sessions] == [1800, 12.5]


def test_an_array_of_times(read):
    assert read(json.dumps([iso(START), START + 9])).checkins.time.tolist() == [START, START + 9]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CSV + f"{iso(START)},b,success,03:41\n", "log:11: .* minutes and seconds, or hours and minutes"),
        (json.dumps({"a": ROWS, "b": ROWS}), "several tables, under a and b"),
        (json.dumps(ROWS, indent=1)[:-40], r"log:\d+: not valid JSON"),
    ],
    ids=["clock", "two tables", "cut"],
)
def test_what_is_ambiguous_is_named(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize("end", [",b,success,3", ",b,success,", ",b,succ", ""])
def test_a_half_written_row_is_skipped(read, end):
    logs = read(CSV + iso(START) + end)
    assert (len(logs.sessions), "half written" in logs.notes[0]) == (9, True)
    assert read(CSV + iso(START) + ",b,success,3\n").sessions[-1].duration_s == 3


def under_a_cap(*arguments):
    """The command with 1.5 GB of address space and 20 s of processor time."""

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (1536 * 2**20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    command = [sys.executable, "-m", "calibrate", *arguments]
    return subprocess.run(
        command, preexec_fn=cap, env={"OPENBLAS_NUM_THREADS": "1", **os.environ}, capture_output=True, text=True
    )


def test_what_would_expand_without_end_is_refused_under_a_cap(write):
    blank_lines = write("log.gz", gzip.compress(b"\n" * 2**24) * 128)
    aliases = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))
    manifest = write("c.yml", aliases + "services: {a: {environment: {CONVERSATION_TIMEOUT: *a12}}}")
    for done in (under_a_cap("suggest", blank_lines), under_a_cap("check", manifest)):
        assert (done.returncode, "over the limit" in done.stderr) == (2, True), done.stderr


def checkins_of(logs):
    each = logs.checkins
    return sorted(zip(each.time, [each.names[n] for n in each.agent], each.glance, strict=True)), logs.notes


IRREGULAR = [
    *("soon,a,glance", ",a,", "", "# a comment", "timestamp,agent,kind", f"{iso(START)},a", f"{iso(START)},a,b,c"),
    *("16/03/2026 09:00,a,view", "2026-02-30T09:00:00Z,a,", "1970-01-01T00:00:00Z,a,", f" {iso(START)}, a , VIEW"),
    *(
        f'{iso(START)},"a\n{iso(START)},b,c\n",view',
        f'{iso(START)},"a"b,',
        f'"{iso(START)}","a,b",""',
        f"{START}000,é,",
    ),
    *("2026-03-16 11:00:00+02:00,a,", "2028-02-29 11:00:00.5,a,", f"{START}.5,a,"),
]


@pytest.mark.parametrize("block", [1, 150, 10_000])
@pytest.mark.parametrize("seed", range(24))
def test_check_ins_give_the_same_by_column_as_by_row(read, monkeypatch, seed, block):
    random = Random(seed)
    lines = [f"{iso(START + n)},{random.choice('ab')},{random.choice(['glance', 'typing'])}" for n in range(99)]
    for line in IRREGULAR[seed : seed + 1] or random.sample(IRREGULAR, 6):
        lines.insert(random.randrange(99), line)
    end = random.choice(["\n", "\r\n"])
    text = end.join(["A title", "timestamp,agent,kind", *lines]) + random.choice(
        [end, end, "", f"{end}{iso(START)},a,gla"]
    )
    content = text.encode(random.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16"]))
    taken, take = [], delimited.take_checkins
    monkeypatch.setattr(delimited, "take_checkins", lambda *all: False)
    by_row = checkins_of(read(content))
    monkeypatch.setattr(delimited, "_BATCH", random.choice([1, 7]))
    monkeypatch.setattr(log_lines, "_BLOCK", block)
    monkeypatch.setattr(delimited, "take_checkins", lambda *all: taken.append(take(*all)) or taken[-1])
    assert (checkins_of(read(content)), any(taken)) == (by_row, True)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("separator", [",", ", ", " ", "  ", "\t"])
def test_plain_blocks_keep_the_count_of_lines_and_the_memory_of_rows(read, monkeypatch, separator, end):
    monkeypatch.setattr(log_lines, "_BLOCK", 100)
    kinds = ["glance"] * 25 + ["typing"] * 50 + ["glance"] * 25 + ["typ"]
    rows = [("timestamp", "agent", "kind"), *((iso(START + n), "a", kind) for n, kind in enumerate(kinds))]
    logs = read(end.join(map(separator.join, rows)))
    assert (len(logs.checkins), logs.checkins.glance.sum(), logs.checkins.names) == (100, 50, ["a"])
    assert "log:102: the last line has no end" in logs.notes[0]


def test_a_short_row_and_a_long_one_do_not_pass_for_two_whole_ones(read, monkeypatch):
    monkeypatch.setattr(log_lines, "_BLOCK", 500)
    rows = f"{iso(START)},a\n" * 50
    logs = read(f"timestamp,agent\n{rows}{iso(START)}\nb,{iso(START)},c\n{rows}")
    assert (logs.checkins.names, "log:53: 3 cells" in logs.notes[0]) == (["a", ""], True)


def test_a_bad_row_is_located_below_rows_of_several_lines(read):
    rows = "".join(f'{iso(START + n)},"a\r\nb"\n' for n in range(1500))
    assert "log:3002: 'soon'" in read(f"timestamp,agent\n{rows}soon,a\n").notes[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("shift", range(4))
def test_a_large_file_is_not_misread_for_a_character_at_the_end_of_its_first_megabyte(read, encoding, shift):
    text = "x" * shift + "\ntimestamp,agent\n" + f"{iso(START)},{'😀' * 300}\n" * 1000
    assert read(text.encode(encoding)).checkins.names == ["😀" * 300]


def test_an_irregular_row_in_parquet_is_skipped_alone(tmp_path):
    rows = f"SELECT if(n = 7, 'soon', ({START} + n)::TEXT) AS ts, 'a' AS agent FROM range(20) t(n)"
    duckdb.execute(f"COPY ({rows}) TO '{tmp_path}/p' (FORMAT parquet)")
    logs = read_logs([tmp_path / "p"])
    assert (len(logs.checkins), "row 8: 'soon'" in logs.notes[0]) == (19, True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_log_that_ends_inside_a_character_loses_only_its_last_row(read, encoding):
    logs = read(f"{CSV}{iso(START)},Zoë €".encode(encoding)[:-1])
    assert [each.backend for each in logs.sessions] == ["Zoë €"] * 9
