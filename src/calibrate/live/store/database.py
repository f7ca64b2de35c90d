"""The SQLite store, which every live command shares. docs/live.md describes its tables."""

import json
import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from calibrate.errors import InputError

FORMAT = 1
Statement = tuple[str, Sequence[object]]
# A store of the first release lacks this index, and gets it when it is first needed.
INDEX_BY_BACKEND = """CREATE INDEX IF NOT EXISTS sessions_by_backend
    ON events (json_extract(data, '$.backend'), timestamp) WHERE event_type = 'session_end'"""
_SCHEMA = (
    "CREATE TABLE events (timestamp TEXT NOT NULL, event_type TEXT NOT NULL, data TEXT NOT NULL)",
    "CREATE INDEX events_by_type ON events (event_type, timestamp)",
    INDEX_BY_BACKEND,
    "CREATE TABLE tasks (agent TEXT NOT NULL, id TEXT NOT NULL, text TEXT, stored REAL NOT NULL, UNIQUE (agent, id))",
    "CREATE INDEX pending_tasks ON tasks (agent) WHERE text IS NOT NULL",
    "CREATE TABLE state (key TEXT PRIMARY KEY, value TEXT NOT NULL)",
    f"PRAGMA user_version = {FORMAT}",
)


class StoreError(InputError):
    """The store is locked, full or damaged. What was being written is not in it, and all else is."""


class Store:
    def __init__(self, path: Path, wait_s: float = 5.0) -> None:
        self.path = path.absolute()
        with self._reporting():
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self.path.exists():  # Closing any handle on an open database would drop this process's locks.
                self.path.touch(mode=0o600)
            self._database = sqlite3.connect(self.path, timeout=5.0, isolation_level=None)
            self._database.execute("PRAGMA synchronous = FULL")
            if self._format() != FORMAT:
                self._create()
            self._database.execute(f"PRAGMA busy_timeout = {wait_s * 1000:.0f}")

    @classmethod
    def to_read(cls, path: Path) -> "Store":
        """For one that cannot be opened to write, as on a read-only mount."""
        from calibrate.logs.formats.sqlite_file import open_to_read

        store = cls.__new__(cls)
        store.path = path.absolute()
        with store._reporting():
            store._database = open_to_read(path)
            store._format()
        return store

    def close(self) -> None:
        self._database.close()

    def folder(self, name: str) -> Path:
        """A folder beside the store, for its owner alone."""
        (folder := self.path.parent / name).mkdir(mode=0o700, exist_ok=True)
        return folder

    def write(self, *statements: Statement) -> int:
        """All of them, on disk, or none. Returns the number of rows that they changed."""
        with self._reporting(), self._database:
            self._database.execute("BEGIN IMMEDIATE")
            return sum(self._database.execute(*statement).rowcount for statement in statements)

    def read(self, query: str, *parameters: object) -> list[Any]:
        with self._reporting():
            return self._database.execute(query, parameters).fetchall()

    def states(self, prefix: str) -> dict[str, Any]:
        """The state under each key with this prefix, by the rest of the key."""
        rows = self.read("SELECT key, value FROM state WHERE key >= ?1 AND key < ?1 || x'ff' ORDER BY rowid", prefix)
        return {key.removeprefix(prefix): json.loads(value) for key, value in rows}

    def daemon(self) -> dict[str, Any]:
        """What the daemon last said of itself. Empty if none ever ran."""
        return dict(self.states("daemon").get("", {}))

    def version(self) -> int:
        """Changes whenever another connection has written."""
        return int(self.read("PRAGMA data_version")[0][0])

    def _format(self) -> int:
        found = int(self._database.execute("PRAGMA user_version").fetchone()[0])
        if found > FORMAT:
            raise InputError(f"{self.path}: has the format {found}, and this release reads up to {FORMAT}; upgrade")
        return found

    def _create(self) -> None:
        with self._database:
            self._database.execute("BEGIN IMMEDIATE")
            if self._format() == FORMAT:  # Another process was quicker.
                return
            if self._database.execute("SELECT 1 FROM sqlite_master").fetchone():
                raise InputError(f"{self.path}: is somebody else's database, and is left alone; name a new file")
            os.chmod(self.path, 0o600)
            for statement in _SCHEMA:
                self._database.execute(statement)
        for pause in (0.1, 0.3, 1, 2, None):  # This switch does not wait for other connections by itself.
            try:
                self._database.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError:
                if pause is None:
                    raise
                time.sleep(pause)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise StoreError(f"the store {self.path} cannot be used: {getattr(error, 'strerror', error)}") from None


def stamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def event(kind: str, /, **data: object) -> Statement:
    return "INSERT INTO events VALUES (?, ?, ?)", (stamp(time.time()), kind, json.dumps(data))


def put(key: str, value: object) -> Statement:
    return "INSERT OR REPLACE INTO state VALUES (?, ?)", (key, json.dumps(value))


def drop(key: str) -> Statement:
    return "DELETE FROM state WHERE key = ?", (key,)
