"""CSV and its kin, and files of one timestamp a line."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from calibrate.errors import InputError, NotALog
from calibrate.logs.cells import Cells
from calibrate.logs.columns import Layout, layout_of
from calibrate.logs.formats import bulk
from calibrate.logs.lines import MAX_LINE, read_lines
from calibrate.logs.rows import note_missing_columns, read_rows
from calibrate.logs.tables import Collector
from calibrate.logs.times import Times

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
    header = _find_header(path, list(islice(read_lines(path), HEADER_WITHIN)), into)
    note_missing_columns(path, header.layout, into)
    if not bulk.read_csv_checkins(path, header.layout, header.line, header.separator, len(header.cells), into):
        read_rows(path, header.layout, lambda: _rows(path, header, into), into, header.separator)


def _find_header(path: Path, lines: Sequence[str], into: Collector) -> _Header:
    """The line, and the separator, that give the most known columns. What stands above it is a title."""
    candidates: list[_Header] = []
    for number, line in enumerate(lines, 1):
        candidates += _as_headers(number, line, into)
    best = max(candidates, key=lambda each: (len(each.layout.columns), each.layout.kind is not None), default=None)
    if best and best.layout.kind:
        return best
    if best and len(best.layout.columns) > 1:
        raise InputError(f"{path}:{best.line}: {best.layout.problem}")
    for number, line in enumerate(lines):
        if _is_time(line):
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
        layout = layout_of(cells, into.options.columns)
        holds_data = any(re.match(r"\s*\d+[-/.:]\d", cell) for cell in cells)
        is_prose = separator == " " and (len(layout.columns) < 2 or len(cells) > 2 * len(layout.columns))
        if not layout.columns or holds_data or is_prose:
            continue
        if len(cells) > 1:
            yield _Header(number, separator, cells, layout)
        elif separator == ",":  # A single cell is the same under every separator, so it counts once.
            yield _Header(number, _WHOLE_LINE, cells, layout)


def _is_time(line: str) -> bool:
    for order in ("dmy", "mdy"):
        try:
            return bool(Times(date_order=order).parse(line.strip().strip('"')))
        except ValueError:
            continue
    return False


def _rows(path: Path, header: _Header, into: Collector) -> Iterator[tuple[str, Cells | ValueError]]:
    csv.field_size_limit(MAX_LINE)
    lines = islice(read_lines(path, into.report_position), header.line, None)
    reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True, strict=True)
    width, name = len(header.cells), str(path)
    while True:
        first = header.line + reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            if header.line + reader.line_num > first:
                raise InputError(f"{name}:{first}: a quote opens here and is not closed properly") from None
            yield f"{name}:{first}", ValueError("a quote is out of place")
            continue
        if not "".join(cells).strip(" \t\r\n-:=,;\x1a") or cells == header.cells or cells[0].startswith("# "):
            continue
        if len(cells) > width and any(cell.strip() for cell in cells[width:]):
            yield f"{name}:{first}", ValueError(f"{len(cells)} cells, where the header has {width}")
        else:
            yield f"{name}:{first}", cells
