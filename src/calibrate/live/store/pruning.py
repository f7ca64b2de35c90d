"""Deleting the history, dumps and task files that are older than `store.retention`.

Tasks that are pending or set aside, undelivered alerts, cooldowns and running processes are never touched.
"""

import json
import re
import shutil
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from calibrate.live.store import tasks
from calibrate.live.store.database import Statement, Store, put, stamp
from calibrate.model.durations import HOUR
from calibrate.model.settings import Settings
from calibrate.model.values import NAME
from calibrate.supervision.health import AVOIDING

EVERY_S = HOUR
BATCH = 2_000  # Small enough that no other writer waits long for the lock.
_OUR_FILES = {
    "dumps": (rf"\d{{8}}T\d{{6}}Z-{NAME}", stat.S_IFDIR | 0o700),
    "tasks": (rf"{NAME}\.{NAME}\.txt", stat.S_IFREG | 0o600),
}

# SQLite would use the highest row number again, and readers go by those numbers. So the last row always stays.
_OLD_EVENTS = """DELETE FROM events WHERE rowid IN (
    SELECT rowid FROM events INDEXED BY events_by_type
    WHERE event_type = ?1 AND timestamp < ?2 AND rowid < (SELECT max(rowid) FROM events)
        AND NOT (event_type = 'session_end' AND ?3 != '[]'
            AND coalesce(json_extract(data, '$.backend'), '') IN (SELECT value FROM json_each(?3)))
    LIMIT ?4)"""
_OLD_TASKS = """DELETE FROM tasks WHERE rowid IN (
    SELECT rowid FROM tasks WHERE text IS NULL AND stored < ? AND rowid < (SELECT max(rowid) FROM tasks) LIMIT ?)"""


def prune_if_due(store: Store, settings: Settings, for_s: float) -> None:
    """It stops after about `for_s`, and the next call goes on. Processes that share the store take turns."""
    retention, now = settings.store.retention, time.time()
    if retention is None or 0 <= now - store.states("pruned").get("", 0) < EVERY_S:
        return
    give_up = time.monotonic() + for_s
    for statement in _deletions(store, now - retention, now - max(retention, settings.health.window)):
        while store.write(statement) == BATCH:
            if time.monotonic() > give_up:
                return
    for path in _old_files(store, now - retention):
        with suppress(OSError):
            (shutil.rmtree if path.is_dir() else Path.unlink)(path)
        if time.monotonic() > give_up and not path.exists():
            return
    store.write(put("pruned", now))


def _old_files(store: Store, before: float) -> Iterator[Path]:
    """A folder beside the store may be the user's own too. Ours have such names, and are for their owner alone."""
    pending = {tasks.file_of(store, task) for _, task in tasks.pending(store, after=0)}
    for folder, (pattern, mode) in _OUR_FILES.items():
        for path in (store.path.parent / folder).glob("*"):
            if re.fullmatch(pattern, path.name) and path not in pending:
                with suppress(OSError):
                    status = path.lstat()
                    if status.st_mode & ~stat.S_ISGID == mode and status.st_mtime < before:
                        yield path


def _deletions(store: Store, before: float, sessions_before: float) -> Iterator[Statement]:
    """The health check still needs the sessions in its window, and those of a backend that it avoids."""
    avoided = json.dumps(list(store.states(AVOIDING).get("", ())))
    kind = ""
    while kind := store.read("SELECT min(event_type) FROM events WHERE event_type > ?", kind)[0][0]:
        cutoff = sessions_before if kind == "session_end" else before
        yield _OLD_EVENTS, (kind, stamp(max(cutoff, 0)), avoided, BATCH)
    yield _OLD_TASKS, (before, BATCH)
