"""Tasks in the store, and the line that announces one. A handled task keeps its id and loses its text."""

import re
import time
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from calibrate.config import WatchSettings
from calibrate.live.store.database import Statement, Store, event
from calibrate.text import printable

MAX_TASK_BYTES = 256 * 1024
# Agents fold a longer paste into a placeholder, which would hide whether it arrived.
LONGEST_INLINE = 400


@dataclass(frozen=True)
class Task:
    agent: str
    id: str
    text: str


class Known:
    """The ids of the tasks that an agent was ever sent."""

    def __init__(self, store: Store, agent: str) -> None:
        self._store, self._agent = store, agent

    def __contains__(self, task: object) -> bool:
        return bool(self._store.read("SELECT 1 FROM tasks WHERE agent = ? AND id = ?", self._agent, task))


def keep(store: Store, task: Task) -> None:
    row = "INSERT OR IGNORE INTO tasks VALUES (?, ?, ?, ?)", (task.agent, task.id, task.text, time.time())
    store.write(row, event("task_stored", agent=task.agent, task=task.id))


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


def fits_inline(task: Task, watch: WatchSettings, room: int) -> bool:
    """Whether the nudge carries the text: one short line that a screen shows as it is, and that means nothing more."""
    text = task.text.strip()
    if "{text}" not in watch.wakeup_text or len(text) > min(LONGEST_INLINE, room - len(watch.wakeup_text)):
        return False
    # A terminal may draw joined and combining characters otherwise than they were sent.
    plain = text.isprintable() and not any(unicodedata.category(letter).startswith("M") for letter in text)
    # To an agent, @ mentions a file and a final backslash continues the line.
    patterns = (r"\\$|(?<!\S)@", watch.dialog_pattern, watch.working_pattern)
    return plain and not any(re.search(each, text) for each in patterns)


def wakeup_line(template: str, task: Task, file: Path | None) -> str:
    values = {"{id}": task.id, "{text}": f"read it in {printable(str(file))}" if file else task.text.strip()}
    line = re.sub(r"\{id\}|\{text\}", lambda found: values[found[0]], template)
    # At the start of a line, a sign such as ! or / would make it a command of the agent, or of its shell.
    return line if line[:1].isalnum() or not template.lstrip().startswith("{") else f"Task: {line}"


def write_file(store: Store, task: Task, file: Path) -> None:
    store.folder("tasks")
    file.touch(mode=0o600)
    file.write_text(
        "\n".join("\t".join(map(printable, line.split("\t"))) for line in task.text.replace("\r\n", "\n").split("\n")),
        "utf-8",
    )
