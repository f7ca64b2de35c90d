"""One daemon for a store, and one for a pane. The system frees a lock when its holder dies, however that happens."""

import fcntl
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from calibrate.errors import InputError


@contextmanager
def sole_daemon(store: Path, dry_run: bool) -> Iterator[None]:
    """A dry run has a lock of its own, so it can run beside the daemon."""
    name = f"{store.resolve()}{'.dry-run' if dry_run else ''}.lock"
    with open(os.open(name, os.O_CREAT | os.O_RDWR, 0o600)) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another `calibrate watch{' --dry-run' * dry_run}` already uses {store}") from None
        yield


class PaneLocks:
    """A pane is one byte of a file beside the socket of its tmux server, so every daemon finds the same lock."""

    def __init__(self) -> None:
        self._socket: str | None = None
        self._file = -1
        self._held: set[str] = set()

    def hold(self, socket: str, panes: Collection[str]) -> set[str]:
        """Keep these panes, such as %3, and no others. Returns those that another daemon has. Raises `OSError`."""
        if socket != self._socket:
            file = os.open(f"{os.path.realpath(socket)}.calibrate-lock", os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW, 0o660)
            if self._socket:
                os.close(self._file)
            self._socket, self._file, self._held = socket, file, set()
        for pane in self._held.difference(panes):
            fcntl.lockf(self._file, fcntl.LOCK_UN, 1, int(pane[1:]))
        self._held = {pane for pane in panes if pane in self._held or self._take(pane)}
        return set(panes) - self._held

    def _take(self, pane: str) -> bool:
        try:
            fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, int(pane[1:]))
        except (BlockingIOError, PermissionError):
            return False
        return True
