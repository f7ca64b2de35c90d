"""The live rig: real tmux and real NATS on this machine, a stand-in agent, an attached human, and a chat service."""

import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

import tomlkit

from calibrate.config import load
from calibrate.history.record import History
from pytest_calibrate.rig.chat import Chat
from pytest_calibrate.rig.history import live_history
from pytest_calibrate.rig.nats import PASSWORD, USER, Nats
from pytest_calibrate.rig.programs import until
from pytest_calibrate.rig.real_agents import PROGRAMS, RealAgent
from pytest_calibrate.rig.tmux import Terminals

__all__ = ["Rig", "until"]


class Rig(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        # A short path, since a socket's may have only about 100 bytes. An agent may still write as it ends.
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="rig", ignore_cleanup_errors=True)))
        self.store = self.folder / "state/events.db"
        foreign = ("NATS_", "CALIBRATE_", "CONVERSATION_", "TELEGRAM_", "TMUX")
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
        self.environment |= {"CALIBRATE_STORE": str(self.store), "NO_PROXY": "127.0.0.1"}
        self._config: dict[str, dict[str, Any]] = {}
        self.configure(watch={"socket": str(self.folder / "tmux"), "commands": ["stand_in.py"], "poll": 0.1})

    @cached_property
    def tmux(self) -> Terminals:
        return Terminals(self.folder, self)

    @cached_property
    def nats(self) -> Nats:
        self.callback((server := Nats(self.folder)).kill)
        server.start()
        self.configure(nats={"url": server.url, "user": USER})
        self.environment["NATS_PASSWORD"] = PASSWORD
        return server

    @cached_property
    def chat(self) -> Chat:
        self.callback((chat := Chat()).close)
        return chat

    def real_agent(self, name: str, trusted: bool = True) -> RealAgent:
        """Claude Code or Codex with a scripted model of its own, not yet started."""
        self.configure(watch={"commands": ["stand_in.py", *PROGRAMS]})
        return RealAgent(name, Path(tempfile.mkdtemp(prefix=name, dir=self.folder)), self, trusted)

    def configure(self, **sections: dict[str, Any]) -> None:
        """Add these settings to the config of every later command."""
        for name, values in sections.items():
            self._config.setdefault(name, {}).update(values)
        (self.folder / "fleet.toml").write_text(tomlkit.dumps(self._config))

    def calibrate(self, *arguments: str | Path, input: str = "") -> "subprocess.CompletedProcess[str]":
        command = [sys.executable, "-m", "calibrate", *arguments]
        return subprocess.run(
            command, cwd=self.folder, env=self.environment, input=input, capture_output=True, text=True, timeout=120
        )

    def start(self, *arguments: str | Path) -> "subprocess.Popen[bytes]":
        """A command in the background. What it prints is in `log`."""
        with (self.folder / "log").open("ab") as log:
            command = [sys.executable, "-m", "calibrate", *arguments]
            process = subprocess.Popen(
                command, cwd=self.folder, env=self.environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        self.callback(_end, process)
        return process

    def history(self) -> History:
        """All that has happened so far, for the invariants."""
        return live_history(self.folder, self.store, load(self.folder / "fleet.toml"))

    @property
    def log(self) -> str:
        return (self.folder / "log").read_text(errors="replace")


def _end(process: "subprocess.Popen[bytes]") -> None:
    process.terminate()
    try:
        process.wait(15)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
