"""JSON as it is exported: a value on each line, or whole documents that hold a table somewhere."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from calibrate.errors import InputError
from calibrate.logs.lines import read_start, too_deep

MAX_DOCUMENT = 512 * 2**20
HEAD = 2**20
_SPACE = re.compile(r"(?:\s++|(?:```|//|#)[^\n]*+)*+")  # With comments, and the fence of a pasted block.
_DOCUMENT_START = re.compile(r'(\{\s*"|\[\s*([{\["\]]|[\d.]+\s*[,\]]))')
_DEEPEST = 3


def whole_lines(head: str) -> list[str]:
    """The objects that are alone on a line. An indented document has none at the margin, and no array counts."""
    if starts_a_document(head) and content_of(head).startswith("["):
        return []
    return [line for line in head.split("\n") if line.startswith("{") and line.rstrip().endswith("}")]


def starts_a_document(head: str) -> bool:
    return bool(_DOCUMENT_START.match(content_of(head)))


def content_of(head: str) -> str:
    return _SPACE.sub("", head, count=1)


def read_documents(path: Path, invalid: type[InputError] = InputError) -> Iterator[Any]:
    """One or more, one after the other. `invalid` is raised for bad JSON."""
    text = read_start(path, MAX_DOCUMENT + 1)
    if len(text) > MAX_DOCUMENT:
        raise InputError(f"{path}: one JSON document over the limit of {MAX_DOCUMENT // 2**20} MB; export it as lines")
    decoder, position = json.JSONDecoder(), 0
    while (space := _SPACE.match(text, position)) and space.end() < len(text):
        try:
            value, position = decoder.raw_decode(text, space.end())
        except json.JSONDecodeError as error:
            raise invalid(f"{path}:{error.lineno}: not valid JSON at column {error.colno}") from None
        except RecursionError:
            raise too_deep(f"{path}:1") from None
        except ValueError:
            raise invalid(f"{path}: holds a number that is too long to read") from None
        yield value


def tables_in(value: Any, name: str = "", depth: int = 0) -> Iterator[tuple[str, list[Any]]]:
    """Each list of rows in a document, with the key that holds it. pandas' `split` and `columns` forms count too."""
    if isinstance(value, list) and value:
        if all(isinstance(row, list) for row in value):
            yield name, _zipped(value[0], value[1:])
        elif any(isinstance(row, dict) for row in value):
            yield name, value
        else:
            yield name, [{name or "timestamp": cell} for cell in value]
    elif isinstance(value, dict) and depth < _DEEPEST:
        columns, rows = value.get("columns"), value.get("data", value.get("rows"))
        if isinstance(columns, list) and isinstance(rows, list) and all(isinstance(row, list) for row in rows):
            yield name, _zipped(columns, rows)
        elif _is_by_column(value):
            cells = [list(each.values()) if isinstance(each, dict) else each for each in value.values()]
            yield name, _zipped(list(value), list(zip(*cells, strict=True)))
        else:
            for key, inner in value.items():
                yield from tables_in(inner, key, depth + 1)


def _zipped(header: list[Any], rows: list[Any]) -> list[dict[str, Any]]:
    return [dict(zip(map(str, header), row, strict=False)) for row in rows]


def _is_by_column(table: dict[str, Any]) -> bool:
    """Each column is a list of plain cells, or has them under the numbers of their rows."""
    columns = list(table.values())
    if all(isinstance(each, dict) and list(each) == list(columns[0]) for each in columns):
        return bool(columns and columns[0]) and all(map(str.isdecimal, columns[0]))
    return all(
        isinstance(each, list)
        and len(each) == len(columns[0])
        and not any(isinstance(cell, dict | list) for cell in each)
        for each in columns
    )
