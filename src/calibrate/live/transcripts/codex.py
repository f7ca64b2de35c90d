"""Where Codex keeps its record: in the rollouts that its process holds open.

By default that process is a server which all of a user's terminals share. Nothing outside it says which thread is in
which terminal, so a thread then belongs to the pane that shows its latest prompt.
"""

import json
import os
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import psutil

from calibrate.live.transcripts.program import File, ShowsPrompt
from calibrate.live.transcripts.tail import Tail
from calibrate.logs.formats.transcript import UNKNOWN_SHAPE, Row
from calibrate.logs.formats.turn_events import codex_events
from calibrate.logs.lines import MAX_LINE
from calibrate.supervision.transcript import Prompted


class CodexProgram:
    name = "codex"
    turn_events = staticmethod(codex_events)
    busy: bool | None = None

    def __init__(self, process: psutil.Process) -> None:
        self.process, self.version, self.why_no_files = process, _packaged_version(process), ""
        environment = process.environ()
        home = environment.get("CODEX_HOME") or Path(environment.get("HOME") or Path.home(), ".codex")
        self._server_file = Path(process.cwd(), home, "app-server-daemon/daemon.pid")
        self._shared: str | None = None

    def refresh(self) -> bool:
        return False

    def files(self, shows_prompt: ShowsPrompt) -> list[File]:
        threads = _open_threads(self.process.pid) or self._of_the_shared_server(shows_prompt)
        for meta in threads.values():
            self.version = self.version or str(meta.get("cli_version", ""))
        return [File(path, _parent_of(meta) is None) for path, meta in threads.items()]

    def _of_the_shared_server(self, shows_prompt: ShowsPrompt) -> dict[str, Row]:
        try:
            threads = _open_threads(int(json.loads(self._server_file.read_bytes())["pid"]))
        except (OSError, *UNKNOWN_SHAPE):
            return {}
        mains = [path for path, meta in threads.items() if _parent_of(meta) is None]
        shown = [path for path in mains if shows_prompt(_last_prompt(path, os.path.getsize(path)))]
        here = [path for path in shown if threads[path].get("cwd") == self.process.cwd()]
        if self._shared not in shown and len(fitting := here or shown) == 1:
            self._shared = fitting[0]
        if self._shared not in threads:
            return {}
        own = threads[self._shared]["id"]
        return {path: meta for path, meta in threads.items() if own in (meta.get("id"), _parent_of(meta))}


def _packaged_version(process: psutil.Process) -> str:
    """From the npm package around the program, which is never run for this."""
    for folder in list(Path(process.exe()).parents)[:4]:
        with suppress(OSError, *UNKNOWN_SHAPE):
            package = json.loads((folder / "package.json").read_bytes())
            if "codex" in package["name"]:
                return str(package["version"]).partition(f"-{os.uname().sysname.lower()}")[0]
    return ""


def _open_threads(pid: int) -> dict[str, Row]:
    """The first row of each rollout, by its path."""
    threads = {}
    for path in _open_files(pid):
        if path.endswith(".jsonl") and "/rollout-" in path:
            with suppress(OSError, *UNKNOWN_SHAPE):  # Its first row is not whole yet.
                threads[path] = _meta_of(path)
    return threads


def _open_files(pid: int) -> list[str]:
    if not psutil.LINUX:
        return [file.path for file in psutil.Process(pid).open_files()]
    paths = []  # psutil also reads the position of each file, which takes ten times as long.
    for entry in os.scandir(f"/proc/{pid}/fd"):
        with suppress(OSError):
            paths.append(os.readlink(entry.path))
    return paths


@lru_cache(maxsize=1024)
def _meta_of(path: str) -> Row:
    with open(path, "rb") as file:
        meta = json.loads(file.readline(MAX_LINE))["payload"]
    return {key: meta.get(key) for key in ("id", "cwd", "source", "cli_version")}


def _parent_of(meta: Row) -> str | None:
    """None unless the thread is a sub-agent's."""
    if not isinstance(source := meta.get("source"), dict):
        return None
    with suppress(*UNKNOWN_SHAPE):
        return str(source["subagent"]["thread_spawn"]["parent_thread_id"])
    return ""


@lru_cache(maxsize=256)
def _last_prompt(path: str, size: int) -> str:
    for line in reversed(Tail(path).read()[0]):
        if b'"UserMessage"' in line or b'"user_message"' in line:
            with suppress(*UNKNOWN_SHAPE):
                for event in codex_events(json.loads(line)):
                    if isinstance(event, Prompted):
                        return event.text
    return ""
