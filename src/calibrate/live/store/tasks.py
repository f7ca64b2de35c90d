"""Tasks in the store. A handled task keeps its id and loses its text."""

import time
from dataclasses import dataclass
from pathlib import Path

from calibrate.live.store import set_aside
from calibrate.live.store.database import Statement, Store, event
from calibrate.text import printable

MAX_TASK_BYTES = 256 * 1024


@dataclass(frozen=True)
class Task:
    agent: str
    id: str
    text: str


class Known:
    """The ids of the tasks that an agent was ever sent, but for those that are set aside and so may come again."""

    def __init__(self, store: Store, agent: str) -> None:
        self._store, self._agent = store, agent

    def __contains__(self, task: object) -> bool:
        rows = self._store.read("SELECT text IS NULL FROM tasks WHERE agent = ? AND id = ?", self._agent, task)
        return bool(rows) and not (rows[0][0] and set_aside.file_of(self._store.path, self._agent, str(task)).exists())


def keep(store: Store, task: Task) -> None:
    """One that was set aside gets a new row, so that it goes to the end of the queue."""
    earlier = set_aside.file_of(store.path, task.agent, task.id)
    comes_again = earlier.exists() and task.id not in Known(store, task.agent)
    insert = f"INSERT OR {'REPLACE' if comes_again else 'IGNORE'} INTO tasks VALUES (?, ?, ?, ?)"
    row = insert, (task.agent, task.id, task.text, time.time())
    store.write(row, event("task_stored", agent=task.agent, task=task.id))
    if comes_again:
        earlier.unlink(missing_ok=True)


def handled(agent: str, task: str) -> Statement:
    return "UPDATE tasks SET text = NULL WHERE agent = ? AND id = ?", (agent, task)


def pending(store: Store, after: int) -> list[tuple[int, Task]]:
    """Unhandled tasks with their row numbers, oldest first."""
    rows = store.read(
        "SELECT rowid, agent, id, text FROM tasks WHERE text IS NOT NULL AND rowid > ? ORDER BY rowid", after
    )
    return [(number, Task(*rest)) for number, *rest in rows]


def file_of(store: Store, task: Task) -> Path:
    return store.path.parent / "tasks" / f"{task.agent}.{task.id}.txt"


def write_file(file: Path, text: str) -> None:
    """Whoever shows it in a terminal gets its lines and tabs, and no other control character."""
    lines = text.replace("\r\n", "\n").split("\n")
    safe_lines = ["\t".join(map(printable, line.split("\t"))) for line in lines]
    file.parent.mkdir(mode=0o700, exist_ok=True)
    file.touch(mode=0o600)
    file.write_text("\n".join(safe_lines), "utf-8")
