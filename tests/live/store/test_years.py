"""A store that has lived for years: what reading it costs, and what pruning keeps."""

import json
import os
import shutil
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path
from random import Random

import pytest
from pytest_calibrate.rig.programs import until

from calibrate.config import load
from calibrate.live.store import pruning, set_aside, tasks
from calibrate.live.store.database import Store, put, stamp
from calibrate.logs.formats import sqlite
from calibrate.logs.reader import read_logs
from calibrate.model.durations import DAY, HOUR
from tests.support import settings_with

NOW = time.time()


def at(age, kind="session_end", **data):
    return "INSERT INTO events VALUES (?, ?, ?)", (stamp(NOW - age), kind, json.dumps(data))


def sessions(ages):
    random = Random(0)
    for number, age in enumerate(ages):
        outcome, backend = random.choice(["success", "timeout", "failure", "odd"]), random.choice("ab")
        yield at(age, session_id=str(number), backend=backend, outcome=outcome, duration_s=number + 1)


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path / "state/events.db")) as store:
        yield store


@pytest.mark.parametrize("later", [0, -2 * DAY, 30 * DAY])
def test_health_on_the_store_is_that_of_reading_every_event(cli, store, tmp_path, later):
    edges = [edge + step for edge in (0, DAY, 2 * DAY, 7 * DAY) for step in (-1, -0.002, 0, 0.002, 1)]
    store.write(*sessions([*edges, *range(0, 20 * 86400, 3000)]), at(HOUR, "loop_detected", severity="mild"))
    store.read("VACUUM INTO ?", str(plain := tmp_path / "plain.db"))
    with closing(sqlite3.connect(plain)) as database:
        database.execute("DROP INDEX events_by_type")
    ours, theirs = (
        cli("health", path, "--now", stamp(NOW + later), "--format", "json").json for path in (store.path, plain)
    )
    assert ours | {"files": None} == theirs | {"files": None}


@pytest.mark.parametrize("command", [["health"], ["suggest", "--since", "2d"], ["backtest", "--since", "2d"]])
def test_old_events_cost_no_work(cli, store, monkeypatch, command):
    def steps():
        counted = []

        def counting(path):
            (database := open_to_read(path)).set_progress_handler(lambda: counted.append(1), 10)
            return database

        monkeypatch.setattr(sqlite, "open_to_read", counting)
        assert cli(*command, store.path).code == 0
        return len(counted)

    open_to_read = sqlite.open_to_read
    store.write(*sessions(range(0, 86400, 600)))
    before = steps()
    store.write(*sessions(range(10 * 86400, 900 * 86400, 9000)))
    assert 0 < steps() < 1.2 * before


def test_pruning_keeps_all_that_is_still_needed(store, monkeypatch):
    monkeypatch.setattr(pruning, "BATCH", 3)
    state = {"alert:1": {"pid": 1}, "cooling:a": NOW + HOUR, "avoiding": {"bad": 0}}
    old_tasks = [("a", "done", None, 0), ("a", "waiting", "Review it", 0), ("a", "last", None, 0)]
    store.write(
        *(at(DAY + n, kind, backend="good") for n in range(9) for kind in ("session_end", "checkin", "alert")),
        *(at(900 * DAY, backend="bad"), at(2 * HOUR, backend="good"), at(2 * HOUR, "checkin"), at(9, "tool_call")),
        *(put(key, value) for key, value in state.items()),
        *(("INSERT INTO tasks VALUES (?, ?, ?, ?)", task) for task in old_tasks),
    )
    pruning.prune_if_due(store, settings_with(), for_s=60)
    assert store.read("SELECT count(*) FROM events") == [(31,)]
    for left in (28, 25):  # With no time to spare, each call does one batch.
        pruning.prune_if_due(store, settings_with(store__retention=HOUR), for_s=-1)
        assert store.read("SELECT count(*) FROM events") == [(left,)]
    pruning.prune_if_due(store, settings_with(store__retention=HOUR), for_s=60)
    kept = store.read("SELECT event_type, json_extract(data, '$.backend') FROM events ORDER BY rowid")
    assert kept == [("session_end", "bad"), ("session_end", "good"), ("tool_call", None)]
    assert store.states("").items() >= state.items()
    assert store.read("SELECT id, text FROM tasks ORDER BY rowid") == [("waiting", "Review it"), ("last", None)]
    tasks.keep(store, tasks.Task("a", "new", "More"))
    assert [task.id for _, task in tasks.pending(store, after=3)] == ["new"]


@pytest.mark.parametrize("command", [["run", "--", "true"], ["watch"]])
def test_the_live_commands_prune_by_the_setting(live_rig, command):
    live_rig.configure(store={"retention": "30d"}, watch={"panes": {"a": "a"}})
    with closing(Store(live_rig.store)) as store:
        store.write(at(40 * DAY, "checkin"), at(20 * DAY, "checkin"))
        live_rig.start(*command)
        assert until(lambda: store.read("SELECT count(*) FROM events WHERE event_type = 'checkin'") == [(1,)])


def test_init_writes_a_retention(cli, tmp_path):
    cli("init")
    assert load(tmp_path / "fleet.toml").store.retention == 90 * DAY


@pytest.mark.parametrize("with_its_log", [False, True])
def test_a_store_that_cannot_be_written_is_read(store, with_its_log):
    store.write(*sessions(range(5)))
    if not with_its_log:
        store.read("PRAGMA wal_checkpoint(TRUNCATE)")
    expected = read_logs([store.path]).sessions
    with tempfile.TemporaryDirectory() as folder:
        for name in ("events.db", "events.db-wal")[: 1 + with_its_log]:
            shutil.copyfile(store.path.with_name(name), Path(folder, name))
            Path(folder, name).chmod(0o444)
        os.chmod(folder, 0o555)
        user = os.geteuid()
        os.seteuid(user or 65534)  # Root may write anywhere.
        try:
            assert (read_logs([Path(folder, "events.db")]).sessions, len(expected)) == (expected, 5)
        finally:
            os.seteuid(user)


@pytest.mark.parametrize("retention", [30 * DAY, None])
def test_dumps_and_task_files_follow_the_retention(store, retention):
    def aged(path, days):
        os.utime(path, (NOW - days * DAY,) * 2)
        return path

    def task_file(name, days):
        tasks.write_file(file := tasks.file_of(store, tasks.Task("cto", name, "")), "text")
        return aged(file, days)

    def dump(name, days):
        (folder := store.folder("dumps") / name).mkdir(mode=0o700)
        (folder / "stdout.log").touch()
        return aged(folder, days)

    tasks.keep(store, tasks.Task("cto", "pending", "text"))
    set_aside.keep(store.path, "cto", "rejected", "text")
    old = [task_file("done", 31), dump("20260101T000000Z-1a2b", 31)]
    kept = [task_file("pending", 31), task_file("new", 29), dump("20260101T000000Z-3c4d", 29), dump(".running-5e", 31)]
    (theirs := store.folder("tasks") / "notes.v2.txt").touch(mode=0o644)
    kept += [aged(theirs, 31), dump("theirs", 31), aged(set_aside.file_of(store.path, "cto", "rejected"), 31)]
    pruning.prune_if_due(store, settings_with(store__retention=retention), for_s=60)
    assert [path for path in old + kept if not path.exists()] == (old if retention else [])


def test_only_a_task_that_was_set_aside_can_come_again_under_its_id(store):
    for name in "ab":
        tasks.keep(store, tasks.Task("cto", name, "first"))
        store.write(tasks.handled("cto", name))
    set_aside.keep(store.path, "cto", "b", "first")
    for name in "ab":
        tasks.keep(store, tasks.Task("cto", name, "second"))
    assert ([task for _, task in tasks.pending(store, 2)], set_aside.listed(store.path)) == (
        [tasks.Task("cto", "b", "second")],
        [],
    )
