"""CSV and its kin, and files of one timestamp a line."""

import csv
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path

from calibrate.errors import InputError, NotALog
from calibrate.logs.cells import Cells
from calibrate.logs.columns import Layout, layout_of
from calibrate.logs.evidence import SAMPLE, admit
from calibrate.logs.formats.cut_row import KEPT, is_cut
from calibrate.logs.formats.rows import COMMENT_MARKS, Rows, read_rows, take_checkins
from calibrate.logs.lines import MAX_LINE, read_lines, read_lines_in_blocks
from calibrate.logs.tables import Collector
from calibrate.logs.times import is_time

HEADER_WITHIN = 50
_LONGEST_HEADER = 10_000
_SEPARATORS = ",;\t| "
_WHOLE_LINE = "\x1f"
_BATCH = 1000
_LINE_END = re.compile(r"\r\n?|\n")
Batch = list[list[str]]


@dataclass(frozen=True)
class _Header:
    line: int  # The rows begin after this many lines.
    separator: str
    cells: Sequence[str]
    layout: Layout


def read_delimited(path: Path, into: Collector) -> None:
    def rows(take: Callable[[Batch], bool] = lambda batch: False) -> Iterator[tuple[str, Cells | ValueError]]:
        return _Splitter(path, header, into).rows(take)

    header = _find_header(path, list(islice(read_lines(path), HEADER_WITHIN)), into)
    admit(path, header.layout, header.cells, _sample(rows), into)
    left_over = rows(partial(take_checkins, header.layout, len(header.cells), into))
    read_rows(path, header.layout, rows, into, header.separator, left_over)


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
        self._path, self._header, self._report_position = path, header, into.report_position
        self._earlier: deque[list[str]] = deque(maxlen=KEPT)
        self._at_an_unended_line = False

    def rows(self, take: Callable[[Batch], bool]) -> Iterator[tuple[str, Cells | ValueError]]:
        """Those of each batch that `take` declines."""
        csv.field_size_limit(MAX_LINE)
        header, name = self._header, str(self._path)
        lines = islice(chain.from_iterable(self._blocks()), header.line, None)
        reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True, strict=True)
        while True:
            line = header.line + reader.line_num + 1
            batch, met_a_bad_quote = _batch_from(reader)
            if not batch and not met_a_bad_quote:
                return
            if not met_a_bad_quote and not self._at_an_unended_line and take(batch):
                self._earlier.extend(batch)
                continue
            last = batch[-1] if self._at_an_unended_line and not met_a_bad_quote else None
            for cells in batch:
                if not self._is_filler(cells):
                    yield f"{name}:{line}", self._checked(cells, is_unended=cells is last)
                line += 1 + len(_LINE_END.findall(",".join(cells)))
            if met_a_bad_quote:
                if header.line + reader.line_num > line:
                    raise InputError(f"{name}:{line}: a quote opens here and is not closed properly")
                yield f"{name}:{line}", ValueError("a quote is out of place")

    def _blocks(self) -> Iterator[list[str]]:
        for lines in read_lines_in_blocks(self._path, self._report_position):
            yield lines[:-1]
            self._at_an_unended_line = not lines[-1].endswith(("\n", "\r"))
            yield lines[-1:]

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


def _batch_from(reader: Iterator[list[str]]) -> tuple[Batch, bool]:
    """And whether a quote that is out of place ended it."""
    batch: Batch = []
    try:
        batch.extend(islice(reader, _BATCH))
    except csv.Error:
        return batch, True
    return batch, False
