import json
import sqlite3
from contextlib import closing

import pytest
from pytest_calibrate.rig import until

from calibrate.sim.parts.catalog import INVARIANTS


class Fleet:
    """The rig, with the steps that most live tests take."""

    def __init__(self, rig):
        self.rig = rig

    def __getattr__(self, name):
        return getattr(self.rig, name)

    def watch(self, *options, panes=("cto",)):
        self.configure(watch={"panes": list(panes)})
        daemon = self.start("watch", *options)
        until(lambda: daemon.poll() is not None or self.state("daemon", {}).get("process", [0])[0] == daemon.pid)
        assert daemon.poll() is None, self.log
        return daemon

    def send(self, text, *options):
        result = self.calibrate("send", "cto", "-", *options, input=text)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    def query(self, sql, *parameters):
        try:
            with closing(sqlite3.connect(f"file:{self.store}?mode=ro", uri=True)) as database:
                return database.execute(sql, parameters).fetchall()
        except sqlite3.OperationalError:  # It does not exist yet.
            return []

    def events(self, kind):
        return [
            json.loads(data)
            for (data,) in self.query("SELECT data FROM events WHERE event_type = ? ORDER BY rowid", kind)
        ]

    def state(self, key, default=None):
        return next(
            (json.loads(value) for (value,) in self.query("SELECT value FROM state WHERE key = ?", key)), default
        )

    def pane(self, name="cto"):
        return self.state("daemon")["agents"][name]

    def handled(self):
        return [task for (task,) in self.query("SELECT id FROM tasks WHERE text IS NULL")]

    def violations(self):
        history = self.history()
        return {name: found for name, invariant in INVARIANTS.items() if (found := list(invariant(history)))}

    def status(self):
        result = self.calibrate("status", "--format", "json")
        return result.returncode, json.loads(result.stdout)


@pytest.fixture
def fleet(live_rig):
    """Whatever else a test looks for, its history must keep every invariant of the simulator."""
    yield (fleet := Fleet(live_rig))
    if (live_rig.folder / "log").exists():
        print(live_rig.log[-5000:])
    if live_rig.store.exists():
        assert fleet.violations() == {}
