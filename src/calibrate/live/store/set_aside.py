"""Tasks that an agent kept rejecting. Each is a file, which stays until it is sent again or the user deletes it."""

import shlex
from pathlib import Path

from calibrate.sources.files import replace_text


def file_of(store: Path, agent: str, task: str) -> Path:
    return store.parent / f"{store.name}-set-aside" / f"{agent}.{task}.txt"


def keep(store: Path, agent: str, task: str, text: str) -> None:
    """Raises `OSError` or `InputError`."""
    file = file_of(store, agent, task)
    file.parent.mkdir(mode=0o700, exist_ok=True)
    file.touch(mode=0o600)
    replace_text(file, text)


def way_out(store: Path, agent: str, task: str) -> str:
    file = shlex.quote(str(file_of(store, agent, task)))
    return f"send it again with `calibrate send {agent} - --id {task} < {file}`, or delete that file"


def listed(store: Path) -> list[str]:
    """A line for each."""
    files = sorted(file_of(store, "", "").parent.glob("*.*.txt"))
    lines = []
    for agent, task in (file.stem.split(".", 1) for file in files if not file.name.startswith(".")):
        lines.append(f"{agent} rejects the task {task}, which is set aside: {way_out(store, agent, task)}")
    return lines
