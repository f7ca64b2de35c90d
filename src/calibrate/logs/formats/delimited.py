"""CSV and its kin, and files of one timestamp a line."""

import csv
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from calibrate.errors import InputError, NotALog
from calibrate.logs.cells import Cells
from calibrate.logs.columns import Layout, layout_of
from calibrate.logs.evidence import SAMPLE, admit
from calibrate.logs.formats.cut_row import KEPT, is_cut
from calibrate.logs.formats.rows import COMMENT_MARKS, Columns, Row, Rows, read_rows, take_checkins
from calibrate.logs.lines import MAX_LINE, count_line_ends, lines_in, read_lines, read_text_in_blocks
from calibrate.logs.tables import Collector
from calibrate.logs.times import is_time

HEADER_WITHIN = 50
_LONGEST_HEADER = 10_000
_SEPARATORS = ",;\t| "
_WHOLE_LINE = "\x1f"
_BATCH = 1000
Batch = list[list[str]]
Take = Callable[[Columns], bool]


@dataclass(frozen=True)
class _Header:
    line: int  # The rows begin after this many lines.
    separator: str
    cells: Sequence[str]
    layout: Layout


def read_delimited(path: Path, into: Collector) -> None:
    def rows(take: Take = lambda columns: False) -> Iterator[Row]:
        return _Splitter(path, header, into).rows(take)

    header = _find_header(path, list(islice(read_lines(path), HEADER_WITHIN)), into)
    admit(path, header.layout, header.cells, _sample(rows), into)
    left_over = rows(partial(take_checkins, header.layout, into))
    read_rows(path, header.layout, rows, into, header.separator, left_over)


def has_a_header(lines: Iterable[str], into: Collector) -> bool:
    """Of a table that we read, with several columns that we know."""
    headers = (each for line in islice(lines, HEADER_WITHIN) for each in _as_headers(0, line, into))
    return any(each.layout.kind and len(each.layout.columns) > 1 for each in headers)


def _find_header(path: Path, lines: Sequence[str], into: Collector) -> _Header:
    """The line, and the separator, that give the most known columns. What stands above it is a title."""
    candidates: list[_Header] = []
    for number, line in enumerate(lines, 1):
        candidates += _as_headers(number, line, into)
    best = max(candidates, key=lambda each: (len(each.layout.columns), each.layout.kind is not None), default=None)
    if best and best.layout.kind:
        return best
    if best and len(best.layout.columns) > 1:
        raise NotALog(f"{path}:{best.line}: {best.layout.problem}")
    for number, line in enumerate(lines):
        if is_time(line):
            return _Header(number, _WHOLE_LINE, ["timestamp"], layout_of(["timestamp"], {}))
    if not any(line.strip() for line in lines):
        raise NotALog(f"{path}: is empty")
    place = f"{path}:{best.line if best else 1}"
    raise NotALog(
        f"{place}: no header names a timestamp, outcome or tool column, and the lines are not timestamps; "
        "add a header, or name a column with --column timestamp=YOURS"
    )


def _as_headers(number: int, line: str, into: Collector) -> Iterator[_Header]:
    """Each way of splitting the line that could make it a header."""
    if len(line) >= _LONGEST_HEADER:
        return
    for separator in _SEPARATORS:
        cells = next(csv.reader([line.strip("\r\n")], delimiter=separator, skipinitialspace=True), [])
        if any(re.match(r"\s*\d+[-/.:]\d", cell) for cell in cells):  # It holds data.
            continue
        layout = layout_of(cells, into.options.columns)
        is_prose = separator == " " and (len(layout.columns) < 2 or len(cells) > 2 * len(layout.columns))
        if not layout.columns or is_prose:
            continue
        if len(cells) > 1:
            yield _Header(number, separator, cells, layout)
        elif separator == ",":  # A single cell is the same under every separator, so it counts once.
            yield _Header(number, _WHOLE_LINE, cells, layout)


def _sample(rows: Rows) -> list[Cells]:
    """It ends at any damage, which matters only if the file is then read."""
    sample: list[Cells] = []
    with suppress(InputError):
        for _, cells in islice(rows(), SAMPLE):
            if not isinstance(cells, ValueError):
                sample.append(cells)
    return sample


class _Splitter:
    """Splits the lines below the header into cells, many rows at a time."""

    def __init__(self, path: Path, header: _Header, into: Collector) -> None:
        self._name, self._header = str(path), header
        self._blocks = read_text_in_blocks(path, into.report_position)
        self._pending: deque[str] = deque()  # The lines of the present block that are not split yet.
        self._lines_read = header.line
        self._earlier: deque[Sequence[str]] = deque(maxlen=KEPT)
        self._at_an_unended_line = False

    def rows(self, take: Take) -> Iterator[Row]:
        """Those that `take` declines. It is offered a whole block if that is plain, and then batches of it."""
        csv.field_size_limit(MAX_LINE)
        lines = self._lines()
        for _ in range(self._header.line):
            next(lines, None)
        yield from self._pending_rows(take)
        for block in self._blocks:
            columns = _plain_columns(block, self._header.separator, len(self._header.cells))
            if columns and take(columns):
                self._lines_read += len(columns[0])
                self._earlier.extend(zip(*(column[-KEPT:] for column in columns), strict=True))
            else:
                self._pending.extend(lines_in(block))
                yield from self._pending_rows(take)

    def _pending_rows(self, take: Take) -> Iterator[Row]:
        reader = csv.reader(self._lines(), delimiter=self._header.separator, skipinitialspace=True, strict=True)
        lines_before = self._lines_read
        while self._pending:
            line = self._lines_read + 1
            batch, met_a_bad_quote = _batch_from(reader, min(_BATCH, len(self._pending)))
            self._lines_read = lines_before + reader.line_num
            is_regular = set(map(len, batch)) == {len(self._header.cells)}
            if is_regular and not (met_a_bad_quote or self._at_an_unended_line) and take(_columns_of(batch)):
                self._earlier.extend(batch)
                continue
            last = batch[-1] if self._at_an_unended_line and not met_a_bad_quote else None
            for cells in batch:
                if not self._is_filler(cells):
                    yield f"{self._name}:{line}", self._checked(cells, is_unended=cells is last)
                line += 1 + count_line_ends(",".join(cells))
            if met_a_bad_quote:
                if self._lines_read > line:
                    raise InputError(f"{self._name}:{line}: a quote opens here and is not closed properly")
                yield f"{self._name}:{line}", ValueError("a quote is out of place")

    def _lines(self) -> Iterator[str]:
        """They go on into the next block, as a quoted cell may."""
        while True:
            while len(self._pending) > 1:
                yield self._pending.popleft()
            if self._pending:
                self._at_an_unended_line = not self._pending[0].endswith(("\n", "\r"))
                yield self._pending.popleft()
            if (block := next(self._blocks, None)) is None:
                return
            self._pending.extend(lines_in(block))

    def _is_filler(self, cells: list[str]) -> bool:
        """An empty row, a rule, a comment, or the header again."""
        is_empty = not "".join(cells).strip(" \t\r\n-:=,;\x1a")
        return is_empty or cells == self._header.cells or cells[0].startswith(COMMENT_MARKS)

    def _checked(self, cells: list[str], is_unended: bool) -> Cells | ValueError:
        width = len(self._header.cells)
        if len(cells) > width and any(cell.strip() for cell in cells[width:]):
            return ValueError(f"{len(cells)} cells, where the header has {width}")
        if is_unended and is_cut(cells, self._earlier):
            return ValueError("the last line has no end, and seems to be half written")
        self._earlier.append(cells)
        return cells


def _plain_columns(block: str, separator: str, width: int) -> Columns | None:
    """What `csv` would give, but sooner. None unless each line has its end and `width` cells, unquoted and unpadded."""
    if "\r" in block:
        block = block.replace("\r\n", "\n")
    if '"' in block or "\r" in block or not block.endswith("\n"):
        return None
    # Each line end becomes a cell, so that a row of another width puts those out of step.
    marked = block.replace("\n", f"{separator}\n{separator}")
    if " " in marked and f"{separator} " in separator + marked:
        return None
    cells = marked.split(separator)
    cells.pop()
    *columns, ends = (cells[position :: width + 1] for position in range(width + 1))
    return columns if ends == ["\n"] * block.count("\n") else None


def _columns_of(batch: Batch) -> Columns:
    return list(zip(*batch, strict=True))


def _batch_from(reader: Iterator[list[str]], size: int) -> tuple[Batch, bool]:
    """And whether a quote that is out of place ended it."""
    batch: Batch = []
    try:
        batch.extend(islice(reader, size))
    except csv.Error:
        return batch, True
    return batch, False
