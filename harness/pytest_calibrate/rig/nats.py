"""A nats-server on a free loopback port, with JetStream on disk."""

import socket
import subprocess
from pathlib import Path

from pytest_calibrate.rig.programs import program, until

USER, PASSWORD = "fleet", "rig-password-4711"


class Nats:
    def __init__(self, folder: Path) -> None:
        self._program, self._folder = program("nats-server"), folder
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._port = probe.getsockname()[1]
        self.url = f"nats://127.0.0.1:{self._port}"

    def start(self) -> None:
        (log := self._folder / "nats.log").write_text("")
        options = ["-a", "127.0.0.1", "-p", str(self._port), "-js", "-sd", str(self._folder), "-l", str(log)]
        self.process = subprocess.Popen([self._program, *options, "--user", USER, "--pass", PASSWORD])
        until(lambda: "Server is ready" in log.read_text())

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
