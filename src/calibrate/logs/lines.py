"""The lines of a log, gzipped or not, within the stated limits."""

import gzip
import io
import json
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from calibrate.decoding import decoding
from calibrate.errors import InputError, NotALog

MAX_LINE = 32 * 2**20  # A transcript line can hold several screenshots.
MAX_DEPTH = 100
ALWAYS_UNPACKED, MAX_INFLATION = 32 * 2**20, 250  # Logs pack by 5 to 50 times, and gzip can reach 1,000.
_BLOCK = 2**18
GZIP = b"\x1f\x8b"
_DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[io.BufferedReader, io.BufferedIOBase]]:
    """The file, and its content, which is what gzip gives if it is gzipped."""
    with path.open("rb") as raw:
        try:
            yield raw, gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == GZIP else raw
        except _DAMAGE as error:
            raise InputError(f"{path}: the gzip data is damaged: {error}") from None


def read_blocks(path: Path, size: int = 2**20) -> Iterator[bytes]:
    with _opened(path) as (_, content):
        while block := content.read(size):
            yield block


def is_gzipped(path: Path) -> bool:
    with _opened(path) as (raw, content):
        return content is not raw


def refuse_if_inflated(path: Path) -> None:
    """Before any line is parsed, since unpacking alone is a hundred times as quick."""
    if is_gzipped(path):
        left = max(ALWAYS_UNPACKED, MAX_INFLATION * path.stat().st_size)
        for block in read_blocks(path):
            if (left := left - len(block)) < 0:
                limit = f"{ALWAYS_UNPACKED // 2**20} MB and {MAX_INFLATION} times its size"
                raise InputError(f"{path}: unpacks to over the limit of {limit}; if it is a log, give it unpacked")


def read_start(path: Path, characters: int) -> str:
    with _opened(path) as (_, content):
        return decoding(content).read(characters)


def read_lines(path: Path, report_position: Callable[[int], None] = lambda offset: None) -> Iterator[str]:
    return chain.from_iterable(read_lines_in_blocks(path, report_position))


def read_lines_in_blocks(path: Path, report_position: Callable[[int], None]) -> Iterator[list[str]]:
    return map(lines_in, read_text_in_blocks(path, report_position))


def read_text_in_blocks(path: Path, report_position: Callable[[int], None]) -> Iterator[str]:
    """Each block is of whole lines."""
    lines_before = 0
    with _opened(path) as (raw, content):
        text = decoding(content)
        while block := text.read(_BLOCK):
            block += text.readline(MAX_LINE + 1)
            if not lines_before and "\0" in block and "\0" in lines_in(block)[0]:
                raise NotALog(f"{path}:1: is not UTF-8 text; if it is a table, save it as CSV")
            if len(block) > MAX_LINE and len((lines := lines_in(block))[-1]) > MAX_LINE:
                number = lines_before + len(lines)
                refusal = InputError if number > 1 else NotALog  # It may be any program's JSON, on one line.
                raise refusal(f"{path}:{number}: the line is over the limit of {MAX_LINE // 2**20} MB")
            lines_before += count_line_ends(block)
            report_position(raw.tell())
            yield block


def lines_in(text: str) -> list[str]:
    """Each keeps its end."""
    return io.StringIO(text, newline="").readlines()


def count_line_ends(text: str) -> int:
    lone_returns = text.count("\r") - text.count("\r\n") if "\r" in text else 0
    return text.count("\n") + lone_returns


def parse_object(text: str | bytes, place: str) -> dict[str, Any]:
    """A JSON object. Raises ValueError for a bad row, and `InputError` past the limit on nesting."""
    try:
        return checked_object(json.loads(text), place)
    except RecursionError:
        raise too_deep(place) from None
    except json.JSONDecodeError as error:
        raise ValueError(f"not valid JSON at column {error.colno}") from None


def checked_object(value: object, place: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError("not a JSON object")
    level: list[Any] = [value]
    for _ in range(MAX_DEPTH):
        inner = (item for outer in level for item in (outer.values() if isinstance(outer, dict) else outer))
        if not (level := [item for item in inner if isinstance(item, dict | list)]):
            return value
    raise too_deep(place)


def too_deep(place: str) -> InputError:
    return InputError(f"{place}: the JSON is nested over the limit of {MAX_DEPTH} levels")


def read_objects(
    path: Path, skip: Callable[[str, object], None], report_position: Callable[[int], None] = lambda offset: None
) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(read_lines(path, report_position), 1):
        if (text := line.strip().lstrip("\ufeff")) and not text.startswith(("#", "//", "```")):
            try:
                yield number, parse_object(text, f"{path}:{number}")
            except ValueError as error:
                skip(f"{path}:{number}", error)
