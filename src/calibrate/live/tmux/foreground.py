"""Who would get the keys that go to a pane. tmux names only the leader of a job, which may be a wrapper script."""

import fcntl
import os
import re
import subprocess
import termios
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path, PurePath

import psutil

INTERPRETERS = ("node", "bun", "deno", "python", "ruby", "perl", "sh", "bash", "dash", "zsh", "fish")


class AgentFinder:
    def __init__(self, commands: Collection[str]) -> None:
        self._commands = commands
        self._found: dict[int, psutil.Process] = {}  # Searching a pane's descendants means listing every process.

    def under(self, pid: int) -> psutil.Process | None:
        """This process or a descendant, if it is an agent in the foreground of its terminal."""
        with suppress(psutil.Error):
            agent = self._found.pop(pid, None)
            if agent is None or not self._is_agent(agent):
                agent = self._search(psutil.Process(pid))
            if agent:
                self._found[pid] = agent
        return self._found.get(pid)

    def _search(self, root: psutil.Process) -> psutil.Process | None:
        if self._is_agent(root):
            return root
        return next(filter(self._is_agent, root.children(recursive=True)), None)

    def _is_agent(self, process: psutil.Process) -> bool:
        try:
            if names_of(process).isdisjoint(self._commands):
                return False
            is_running = process.is_running() and process.status() not in ("zombie", "stopped")
            return is_running and os.getpgid(process.pid) == _foreground_group(process.pid)
        except (psutil.Error, OSError, subprocess.CalledProcessError):
            return False


def names_of(process: psutil.Process) -> set[str]:
    """Its own name, its program, and the script that it runs if that program is an interpreter."""
    command = process.cmdline()[:4]
    words = [PurePath(word).name for word in command if not word.startswith("-")]
    runs_a_line = any(re.fullmatch(r"-[a-z]*c", word) for word in command[1:3])  # As `sh -c` does.
    runs_a_script = bool(words) and words[0].startswith(INTERPRETERS) and not runs_a_line
    return {process.name(), *(words[:2] if runs_a_script else words[:1])}


def _foreground_group(pid: int) -> int:
    if psutil.LINUX:
        return int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[5])
    return int(subprocess.check_output(["ps", "-o", "tpgid=", "-p", str(pid)]))


def has_unread_input(tty: str) -> bool:
    """The terminal echoes a line by itself, so the screen cannot tell whether a program has read it."""
    with suppress(OSError), open(os.open(tty, os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK), "rb") as terminal:
        return any(fcntl.ioctl(terminal, termios.FIONREAD, bytes(4)))
    return False
