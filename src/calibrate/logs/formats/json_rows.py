"""JSON Lines and JSON documents: a native transcript, or a table with an object for each row."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from calibrate.errors import InputError, NotALog
from calibrate.logs.cells import Cells
from calibrate.logs.columns import layout_of, normal
from calibrate.logs.evidence import SAMPLE, admit
from calibrate.logs.formats.rows import read_rows
from calibrate.logs.formats.transcript_files import Objects, read_if_transcript
from calibrate.logs.json_values import HEAD, content_of, read_documents, starts_a_document, tables_in, whole_lines
from calibrate.logs.lines import MAX_LINE, checked_object, read_lines, read_objects, read_start
from calibrate.logs.tables import Collector
from calibrate.text import listed

Skip = Callable[[str, object], None]


def read_if_json(path: Path, into: Collector) -> bool:
    """False if the file is something else."""
    head = read_start(path, HEAD)
    first_lines = [line.strip() for line in islice(filter(content_of, head.split("\n", 50)), 3)]
    has_objects = any(line.startswith("{") for line in first_lines)
    if starts_a_document(head) and not _is_by_line(path, head, first_lines):
        objects = _in_documents(path, into)
    elif has_objects:
        objects = _in_lines(path, into)
    else:
        return False
    faults: list[str] = []
    first = [row for _, row in islice(objects(lambda place, cause: faults.append(f"{place}: {cause}")), SAMPLE)]
    if not first:
        raise NotALog(f"{faults[0]}; expected one whole object for each row" if faults else f"{path}: holds no rows")
    try:
        if not read_if_transcript(path, first, objects, into):
            _read_table(path, first, objects, into)
    except NotALog:
        next(read_lines(path))  # A first line that is over the limit was taken for a document, and is the real cause.
        raise
    return True


def _is_by_line(path: Path, head: str, first_lines: list[str]) -> bool:
    """The first row of a transcript can be longer than the head."""
    if len(first_lines) > 1 and (whole_lines(head) or first_lines[0].endswith("}")):
        return True
    if len(head) < HEAD or not head.startswith("{") or head.count("\n") > 1:
        return False
    return "\n{" in read_start(path, MAX_LINE + 2)


def _in_lines(path: Path, into: Collector) -> Objects:
    return lambda skip: ((f"{path}:{number}", row) for number, row in read_objects(path, skip, into.report_position))


def _in_documents(path: Path, into: Collector) -> Objects:
    looks_like_rows = content_of(read_start(path, HEAD)).startswith("[")
    documents = list(read_documents(path, InputError if looks_like_rows else NotALog))
    rows = [row for document in documents for row in _rows_of(path, document, into)]

    def objects(skip: Skip) -> Iterator[tuple[str, dict[str, Any]]]:
        for number, row in enumerate(rows, 1):
            place = f"{path}: row {number}" if len(rows) > 1 else f"{path}:1"
            try:
                yield place, checked_object(row, place)
            except ValueError as error:
                skip(place, error)

    return objects


def _rows_of(path: Path, document: Any, into: Collector) -> list[Any]:
    """An object is one row, unless it is wrapped around a table."""

    def is_a_log(rows: list[Any]) -> bool:
        names = {name: None for row in rows[:SAMPLE] if isinstance(row, dict) for name in row}
        return layout_of(list(names), into.options.columns).kind is not None

    tables = dict(tables_in(document))
    if isinstance(document, list):
        return tables.get("", [])
    is_a_row = isinstance(document, dict) and any(
        isinstance(document.get(key), str) for key in ("outcome", "tool", "uuid")
    )
    logs = {} if is_a_row else {name: rows for name, rows in tables.items() if is_a_log(rows)}
    if len(logs) > 1:
        raise NotALog(f"{path}: holds several tables, under {listed(list(logs)[:5])}; save each as a file of its own")
    return next(iter(logs.values()), [document])


def _read_table(path: Path, first: list[dict[str, Any]], objects: Objects, into: Collector) -> None:
    def cells_of(row: dict[str, Any], names: list[str]) -> Cells:
        cells = {normal_key(key): value for key, value in row.items()}
        return [cells.get(name) for name in names]

    def rows() -> Iterator[tuple[str, Cells | ValueError]]:
        broken: list[tuple[str, ValueError]] = []
        for place, row in objects(lambda place, cause: broken.append((place, ValueError(cause)))):
            yield from broken
            broken.clear()
            yield place, cells_of(row, wanted)
        yield from broken

    normal_key = cache(normal)
    # A key may first appear in any row, as `exit_code` does on the first timeout.
    keys = {key: None for _, row in objects(lambda place, cause: None) for key in row}
    names = list(dict.fromkeys(map(normal, keys)))
    layout = layout_of(names, into.options.columns)
    if layout.kind is None:
        raise NotALog(f"{path}:1: {layout.problem}")
    admit(path, layout, names, [cells_of(row, names) for row in first], into)
    wanted = [names[position] for position in sorted(set(layout.columns.values()))]
    read_rows(path, layout_of(wanted, into.options.columns), rows, into)
