"""The lines that the reader of a table sees: all of them, or only those that the fast path cannot take."""

import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from calibrate.logs.lines import read_lines, read_whole_lines

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n|\Z)")
_TAIL = 2**17  # The end of a file is left to the reader, which compares the last row with those before it.


class Lines:
    """`number` is that of the `last` line that was given."""

    def __init__(self, path: Path, skip: int, report_position: Callable[[int], None]) -> None:
        self.number, self.last = skip, ""
        self._lines = islice(read_lines(path, report_position), skip, None)

    def __iter__(self) -> Iterator[str]:
        for line in self._lines:
            self.number, self.last = self.number + 1, line
            yield line

    def before_a_row(self) -> None:
        """A row can have several lines."""


class Sieve(Lines):
    """Between rows, each run of lines that match `regular` goes to `divert` instead."""

    def __init__(
        self,
        path: Path,
        skip: int,
        report_position: Callable[[int], None],
        regular: str,
        divert: Callable[[str], object],
    ) -> None:
        self.number, self.last = 0, ""
        self._run, self._divert = re.compile(rf"(?:{regular}\r?\n)*+", re.ASCII), divert
        self._blocks = read_whole_lines(path, report_position)
        self._block, self._next_block, self._position = "", next(self._blocks, ""), 0
        for _ in islice(self, skip):
            pass

    def __iter__(self) -> Iterator[str]:
        while self._has_more() and (line := _LINE.match(self._block, self._position)):
            self.number, self.last, self._position = self.number + 1, line[0], line.end()
            yield self.last

    def before_a_row(self) -> None:
        while self._has_more():
            end = len(self._block) - (0 if self._next_block else _TAIL)
            if not (run := self._run.match(self._block, self._position, max(end, 0))) or not run[0]:
                return
            self._divert(run[0].replace("\r\n", "\n"))
            self.number += run[0].count("\n")
            self._position = run.end()

    def _has_more(self) -> bool:
        if self._position == len(self._block):
            self._block, self._next_block, self._position = self._next_block, next(self._blocks, ""), 0
        return bool(self._block)


def regular_row(time: str, position: int, width: int, separator: str) -> str:
    """A pattern for a row with this time at this position, and plain cells elsewhere."""
    cell = rf'(?:"[^"\r\n\0]{{0,9999}}+"|[^"\r\n\0{re.escape(separator)}]{{0,9999}}+)'
    cells = [f'(?:{time}|"{time}")' if each == position else cell for each in range(width)]
    return "(?!# )" + re.escape(separator).join(cells)
