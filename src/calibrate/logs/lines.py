"""The lines of a log, gzipped or not, within the stated limits."""

import gzip
import io
import json
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TextIO

from calibrate.errors import InputError, NotALog

MAX_LINE = 32 * 2**20  # A transcript line can hold several screenshots.
MAX_DEPTH = 100
GZIP = b"\x1f\x8b"
_DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile)


def _as_text(raw: io.BufferedReader) -> TextIO:
    stream = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == GZIP else raw
    return io.TextIOWrapper(stream, encoding="utf-8-sig", errors="surrogateescape", newline="")


def read_start(path: Path, characters: int) -> str:
    with path.open("rb") as raw, _as_text(raw) as text:
        try:
            return text.read(characters)
        except _DAMAGE as error:
            raise InputError(f"{path}:1: the gzip data is damaged: {error}") from None


def read_lines(path: Path, report_position: Callable[[int], None] = lambda offset: None) -> Iterator[str]:
    number = 0
    with path.open("rb") as raw, _as_text(raw) as text:
        try:
            while line := text.readline(MAX_LINE + 1):
                number += 1
                if len(line) > MAX_LINE:
                    raise InputError(f"{path}:{number}: the line is over the limit of {MAX_LINE // 2**20} MB")
                if number == 1 and "\0" in line:
                    raise NotALog(f"{path}:1: is not UTF-8 text; if it is a table, save it as CSV in UTF-8")
                if not number % 10_000:
                    report_position(raw.tell())
                yield line
        except _DAMAGE as error:
            raise InputError(f"{path}:{number + 1}: the gzip data is damaged: {error}") from None


def parse_object(text: str | bytes, place: str) -> dict[str, Any]:
    """A JSON object. Raises ValueError for a bad row, and `InputError` past the limit on nesting."""
    too_deep = InputError(f"{place}: the JSON is nested over the limit of {MAX_DEPTH} levels")
    try:
        value = json.loads(text)
    except RecursionError:
        raise too_deep from None
    except json.JSONDecodeError as error:
        raise ValueError(f"not valid JSON at column {error.colno}") from None
    if not isinstance(value, dict):
        raise ValueError("not a JSON object")
    level: list[Any] = [value]
    for _ in range(MAX_DEPTH):
        inner = (item for outer in level for item in (outer.values() if isinstance(outer, dict) else outer))
        if not (level := [item for item in inner if isinstance(item, dict | list)]):
            return value
    raise too_deep


def read_objects(
    path: Path, skip: Callable[[str, object], None], report_position: Callable[[int], None] = lambda offset: None
) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(read_lines(path, report_position), 1):
        if (text := line.strip().lstrip("\ufeff")) and not text.startswith(("#", "//")):
            try:
                yield number, parse_object(text, f"{path}:{number}")
            except ValueError as error:
                skip(f"{path}:{number}", error)
