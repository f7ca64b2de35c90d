"""The lines of a file that another program goes on writing."""

import os

from calibrate.logs.lines import MAX_LINE

LOOK_BACK = 2**20  # Of what a file already holds, only this much is read.
MOST_AT_ONCE = 2**22


class Lines:
    """Whole lines, from chunks that end anywhere. A line is cut at the limit that every log has."""

    def __init__(self) -> None:
        self._begun = bytearray()

    def add(self, chunk: bytes) -> list[bytes]:
        *whole, rest = chunk.split(b"\n")
        if whole:
            whole[0], self._begun = bytes(self._begun) + whole[0], bytearray()
        self._begun += rest[: MAX_LINE - len(self._begun)]
        return whole


class Tail:
    def __init__(self, path: str) -> None:
        self.path = path
        self._inode, self._offset = -1, 0
        self._lines = Lines()

    def read(self) -> tuple[list[bytes], bool]:
        """The new lines, and whether it has started over, as when the file was replaced. Raises `OSError`."""
        stat = os.stat(self.path)
        starts_over = stat.st_ino != self._inode or stat.st_size < self._offset
        if stat.st_size == self._offset and not starts_over:
            return [], False
        with open(self.path, "rb", buffering=0) as file:
            if starts_over:
                self._inode, self._offset, self._lines = stat.st_ino, max(stat.st_size - LOOK_BACK, 0), Lines()
            chunk = os.pread(file.fileno(), min(stat.st_size - self._offset, MOST_AT_ONCE), self._offset)
        self._offset += len(chunk)
        return self._lines.add(chunk), starts_over
