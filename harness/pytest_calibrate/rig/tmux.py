"""A tmux server on a private socket, with stand-in agents in it and a real client for the human."""

import json
import os
import pty
import shlex
import subprocess
import sys
import termios
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

from pytest_calibrate.rig.programs import program, until

_STAND_IN = Path(__file__).with_name("stand_in.py")


def agent_log(folder: Path, name: str, suffix: str = "") -> list[tuple[float, str]]:
    """The whole lines of one of a stand-in's logs, each with its time."""
    lines = (folder / f"{name}.jsonl{suffix}").read_text().split("\n")[:-1]
    return [(at, text) for at, text in map(json.loads, lines)]


class Terminals:
    def __init__(self, folder: Path, cleanup: ExitStack) -> None:
        self._folder, self._cleanup = folder, cleanup
        self._tmux = [program("tmux"), "-u", "-f", os.devnull, "-S", str(folder / "tmux")]
        self._environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "HISTFILE": "",  # A shell would write its history on hangup, into a folder that is being removed.
            "TERM": "xterm",
            "SHELL": "/bin/sh",
            "LANG": "C.UTF-8",
        }
        cleanup.callback(subprocess.run, [*self._tmux, "kill-server"], capture_output=True)

    def __call__(self, *arguments: str) -> str:
        return subprocess.check_output([*self._tmux, *arguments], env=self._environment, text=True)

    def agent(self, name: str, *options: str, script: str = "exec {}") -> None:
        """A session with a stand-in, which takes the place of `{}` in a shell script."""
        command = shlex.join([sys.executable, "-S", str(_STAND_IN), str(self._folder / f"{name}.jsonl"), *options])
        self("new-session", "-d", "-s", name, "-x", "120", "-y", "40", script.format(command))
        until(lambda: "stand-in" in self.screen(name))

    def screen(self, name: str) -> str:
        return self("capture-pane", "-p", "-t", f"={name}:")

    def submissions(self, name: str) -> list[tuple[float, str]]:
        """When each line was submitted to this agent, and the line."""
        return agent_log(self._folder, name)

    def received(self, name: str) -> list[str]:
        return [text for _, text in self.submissions(name)]

    def attach(self, name: str) -> "Human":
        self("set", "-s", "focus-events", "on")
        self._cleanup.callback((human := Human([*self._tmux, "attach", "-t", f"={name}"], self._environment)).leave)
        until(lambda: name in self("list-clients", "-F", "#{session_name}").split())
        return human


class Human:
    def __init__(self, command: list[str], environment: dict[str, str]) -> None:
        self._keyboard, terminal = pty.openpty()
        termios.tcsetwinsize(terminal, (41, 120))
        self._client = subprocess.Popen(
            command, stdin=terminal, stdout=terminal, stderr=terminal, env=environment, start_new_session=True
        )
        os.close(terminal)
        self._eyes = threading.Thread(target=self._read_the_screen, daemon=True)
        self._eyes.start()

    def type(self, keys: str) -> None:
        os.write(self._keyboard, keys.encode())

    def glance(self) -> None:
        """The window gets the focus."""
        self.type("\x1b[I")

    def leave(self) -> None:
        self._client.kill()
        self._client.wait()
        self._eyes.join(1)
        os.close(self._keyboard)

    def _read_the_screen(self) -> None:
        with suppress(OSError):
            while os.read(self._keyboard, 65536):
                pass
