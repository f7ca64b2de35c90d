"""CSV and its kin, and files of one timestamp a line."""

import csv
import os
import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from tempfile import NamedTemporaryFile

from calibrate.errors import InputError, NotALog
from calibrate.logs.cells import Cells
from calibrate.logs.columns import Layout, layout_of
from calibrate.logs.evidence import SAMPLE, admit
from calibrate.logs.formats import bulk
from calibrate.logs.formats.cut_row import KEPT, is_cut
from calibrate.logs.formats.sieve import Lines, Sieve, regular_row
from calibrate.logs.lines import MAX_LINE, encoding_of_log, is_gzipped, read_lines
from calibrate.logs.rows import Rows, read_rows
from calibrate.logs.tables import Collector
from calibrate.logs.times import is_time

HEADER_WITHIN = 50
_LONGEST_HEADER = 10_000
_SEPARATORS = ",;\t| "
_WHOLE_LINE = "\x1f"


@dataclass(frozen=True)
class _Header:
    line: int  # The rows begin after this many lines.
    separator: str
    cells: Sequence[str]
    layout: Layout


def read_delimited(path: Path, into: Collector) -> None:
    def rows() -> Iterator[tuple[str, Cells | ValueError]]:
        return _rows(path, header, Lines(path, header.line, into.report_position))

    header = _find_header(path, list(islice(read_lines(path), HEADER_WITHIN)), into)
    admit(path, header.layout, header.cells, _sample(rows), into)
    if not (bulk.suits(header.layout) and header.separator != " " and path.stat().st_size >= bulk.WORTHWHILE_BYTES):
        read_rows(path, header.layout, rows, into, header.separator)
    elif not (_is_plain_and_whole(path) and _load(path, header.line, header, into)):
        _read_sieved(path, header, into)


def _is_plain_and_whole(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(-1, os.SEEK_END)
        return file.read() == b"\n" and not is_gzipped(path) and encoding_of_log(path).startswith("utf_8")


def _load(path: Path, skip: int, header: _Header, into: Collector) -> bool:
    return bulk.load_csv(path, header.layout, skip, header.separator, len(header.cells), into)


def _read_sieved(path: Path, header: _Header, into: Collector) -> None:
    """The regular rows are copied to a file of their own, for the fast path."""
    regular = regular_row(
        bulk.regular_time(into), header.layout.columns["timestamp"], len(header.cells), header.separator
    )
    has_begun = False

    def rows() -> Iterator[tuple[str, Cells | ValueError]]:
        nonlocal has_begun
        if has_begun:  # The order of day and month is being looked for.
            yield from _rows(path, header, Sieve(path, header.line, into.report_position, regular, len))
            return
        has_begun = True
        with NamedTemporaryFile("w", encoding="utf-8", newline="", prefix="calibrate-", suffix=".csv") as copy:
            yield from _rows(path, header, Sieve(path, header.line, into.report_position, regular, copy.write))
            copy.flush()
            if copy.tell() and not _load(Path(copy.name), 0, header, into):
                raise InputError(f"{path}: DuckDB cannot load its regular rows; there may be too little memory")

    read_rows(path, header.layout, rows, into, header.separator)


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


def _rows(path: Path, header: _Header, lines: Lines) -> Iterator[tuple[str, Cells | ValueError]]:
    csv.field_size_limit(MAX_LINE)
    earlier: deque[list[str]] = deque(maxlen=KEPT)
    reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True, strict=True)
    width, name = len(header.cells), str(path)
    while True:
        lines.before_a_row()
        first = lines.number + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            if lines.number > first:
                raise InputError(f"{name}:{first}: a quote opens here and is not closed properly") from None
            yield f"{name}:{first}", ValueError("a quote is out of place")
            continue
        if not "".join(cells).strip(" \t\r\n-:=,;\x1a") or cells == header.cells or cells[0].startswith(("# ", "```")):
            continue
        if len(cells) > width and any(cell.strip() for cell in cells[width:]):
            yield f"{name}:{first}", ValueError(f"{len(cells)} cells, where the header has {width}")
        elif not lines.last.endswith(("\n", "\r")) and is_cut(cells, earlier):
            yield f"{name}:{first}", ValueError("the last line has no end, and seems to be half written")
        else:
            earlier.append(cells)
            yield f"{name}:{first}", cells
