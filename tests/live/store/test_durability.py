import os
import resource
import signal
import sqlite3
import threading
import time
from collections import Counter
from contextlib import closing

import pytest
from pytest_calibrate.rig import until
from pytest_calibrate.rig.nats import PASSWORD, USER

from calibrate.config import NatsSettings, Settings
from calibrate.live.send import Sending
from calibrate.live.store.tasks import Task


def test_a_soak_with_kills_loses_nothing_and_repeats_at_most_one_task_for_each_agent_and_kill(fleet, monkeypatch):
    agents, confirmed, kills = [f"a{n}" for n in range(10)], [], 4
    for agent in agents:
        fleet.tmux.agent(agent)
    settings = Settings(nats=NatsSettings(url=fleet.nats.url, user=USER))
    monkeypatch.setenv("NATS_PASS", PASSWORD)

    def sender():
        for n in range(1000):
            task = Task(agents[n % 10], f"t{n}", "soak" + " work 0.2" * (n % 7 == 0))
            if any(Sending(settings, fleet.store, task, print).send() is None for _ in range(3)):
                confirmed.append(task.id)
            time.sleep(0.01)

    daemon = fleet.watch(panes=agents)
    (thread := threading.Thread(target=sender, daemon=True)).start()
    for turn in range(1, 2 * kills + 1):
        until(lambda turn=turn: len(confirmed) >= 110 * turn and len(fleet.handled()) >= 40 * turn, 120)
        if turn % 2:
            fleet.nats.kill()
            fleet.nats.start()
        else:
            daemon.kill()
            daemon.wait()
            daemon = fleet.watch(panes=agents)
    thread.join(120)
    until(lambda: len(fleet.handled()) == 1000, 240)
    by_agent = [
        Counter(line.split()[1].rstrip(":") for line in fleet.tmux.received(agent) if "soak" in line)
        for agent in agents
    ]
    assert sorted(task for counts in by_agent for task in counts) == sorted(confirmed)
    assert len(confirmed) == 1000
    assert max(counts.total() - len(counts) for counts in by_agent) <= kills


def lock(fleet, daemon):
    (holder := sqlite3.connect(fleet.store, isolation_level=None)).execute("BEGIN EXCLUSIVE")
    return holder.close


def fill_the_disk(fleet, daemon):
    """No write of the daemon succeeds past the first 4 kB of a file."""
    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (4096, resource.RLIM_INFINITY))
    return lambda: resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)


@pytest.mark.parametrize("trouble", [lock, fill_the_disk])
def test_a_store_that_refuses_writes_is_reported_and_loses_nothing(fleet, trouble):
    fleet.tmux.agent("cto")
    assert fleet.nats
    daemon = fleet.watch()
    mend = trouble(fleet, daemon)
    task = fleet.send("precious")
    until(lambda: "ALERT [critical] store:" in fleet.log)
    until(lambda: fleet.status()[0] == 1)
    assert fleet.tmux.received("cto") == []
    mend()
    until(fleet.handled)
    assert fleet.tmux.received("cto") == [f"Task {task}: precious"]
    assert "store: down" in [alert["key"] for alert in fleet.events("alert")]


def test_send_into_a_locked_store_is_not_confirmed(fleet):
    fleet.send("first")
    unlock = lock(fleet, None)
    result = fleet.calibrate("send", "cto", "second")
    unlock()
    assert (result.returncode, result.stdout) == (1, "")
    assert "database is locked" in result.stderr
    assert fleet.query("SELECT text FROM tasks") == [("first",)]


def test_status_is_red_for_a_daemon_that_never_ran_or_died_and_there_is_only_one(fleet):
    fleet.tmux.agent("cto")
    assert fleet.status()[0] == 1
    daemon = fleet.watch()
    assert fleet.status()[0] == 0
    assert "already uses" in fleet.calibrate("watch").stderr
    daemon.kill()
    code, status = fleet.status()
    assert (code, status["daemon"]) == (1, "dead")


def test_a_frozen_server_turns_status_red(fleet):
    fleet.tmux.agent("cto")
    server = fleet.nats.process
    fleet.watch()
    until(lambda: fleet.status()[0] == 0)
    os.kill(server.pid, signal.SIGSTOP)
    until(lambda: "ALERT [critical] nats:" in fleet.log)
    assert fleet.status()[0] == 1
    os.kill(server.pid, signal.SIGCONT)
    fleet.send("back")
    until(fleet.handled)


def test_a_stall_outlives_a_restart(fleet):
    fleet.tmux.agent("cto")
    fleet.tmux("copy-mode", "-t", "=cto:")
    fleet.send("stuck")
    fleet.configure(watchdog={"stall_after": 0.2})
    daemon = fleet.watch()
    until(lambda: fleet.pane()["stalled"])
    daemon.kill(), daemon.wait()
    fleet.configure(watchdog={"stall_after": 300})
    fleet.watch()
    assert fleet.status()[0] == 1


@pytest.mark.parametrize(
    ("statement", "message"), [("PRAGMA user_version = 2", "upgrade"), ("CREATE TABLE events (x)", "somebody else's")]
)
def test_a_newer_or_foreign_database_is_left_alone(fleet, statement, message):
    with closing(sqlite3.connect(path := fleet.folder / "other.db")) as database:
        database.execute(statement)
    before = path.read_bytes()
    result = fleet.calibrate("send", "cto", "x", "--store", path)
    assert (result.returncode, path.read_bytes()) == (2, before)
    assert message in result.stderr
