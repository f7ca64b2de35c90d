"""A network namespace with loopback alone, so that a third party's program can reach our mock and nothing else.

Run as a script, this file is the process that holds the namespace open.
"""

import fcntl
import os
import signal
import socket
import struct
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress

_SET_FLAGS, _UP = 0x8914, 1


class NoNamespace(Exception):
    pass


class Network:
    """`listener` is a socket inside it, which this process can serve from outside. `enter` starts a command in it."""

    def __init__(self) -> None:
        is_root = os.geteuid() == 0
        ours, theirs = socket.socketpair()
        unshare = ["unshare", "--net", *([] if is_root else ["--map-root-user"])]
        with theirs:
            self._holder = subprocess.Popen([*unshare, sys.executable, "-I", __file__], stdin=theirs.fileno())
        self._line = ours
        _, descriptors, _, _ = socket.recv_fds(ours, 1, 1)
        if not descriptors:
            self._leave()
            raise NoNamespace(f"`{' '.join(unshare)}` fails here")
        self._name = os.readlink(f"/proc/{self._holder.pid}/ns/net")
        self.listener = socket.socket(fileno=descriptors[0])
        self.enter = ["nsenter", "--target", str(self._holder.pid), "--net"]
        if not is_root:
            self.enter += ["--user", "--preserve-credentials"]

    def close(self) -> None:
        """It also ends the servers that a program has left behind: nothing but what we started is in the namespace."""
        for pid in self._inhabitants():
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        self._leave()

    def _inhabitants(self) -> Iterator[int]:
        for pid in filter(str.isdecimal, os.listdir("/proc")):
            with suppress(OSError):
                if os.readlink(f"/proc/{pid}/ns/net") == self._name:
                    yield int(pid)

    def _leave(self) -> None:
        self._line.close()
        self._holder.wait()


def _hold() -> None:
    with socket.socket() as control:
        fcntl.ioctl(control, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    with socket.socket(fileno=0) as line, socket.create_server(("127.0.0.1", 0)) as listener:
        socket.send_fds(line, [b"."], [listener.fileno()])
        line.recv(1)  # Until its owner closes the line, or dies.


if __name__ == "__main__":
    _hold()
