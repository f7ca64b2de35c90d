"""Files of spans: a JSON value on each line, or one or more JSON documents."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from calibrate.errors import InputError, NotALog
from calibrate.logs.lines import read_lines, read_start
from calibrate.logs.tables import Collector
from calibrate.logs.traces.shapes import batches_in

MAX_DOCUMENT = 512 * 2**20
_HEAD, _FIRST_LINES = 2**20, 20
_MARK = re.compile(r'(?<!\\)"(resourceSpans|batches|traceID|traceId|observations|span_id)"\s*:')
_SPACE = re.compile(r"\s*")
_UNKNOWN_SHAPE = (AttributeError, LookupError, TypeError, ValueError, OverflowError)


def looks_like_traces(path: Path) -> bool:
    return bool(_MARK.search(read_start(path, _HEAD)))


def read_if_traces(path: Path, into: Collector) -> bool:
    """False if the file is something else."""
    head = read_start(path, _HEAD)
    if not _MARK.search(head):
        return False
    # In an indented document, no line that starts at the margin is a whole object.
    whole_lines = [line for line in head.splitlines() if line.startswith("{") and line.rstrip().endswith("}")]
    if whole_lines and (len(head) < _HEAD or "\n" in head):
        if not any(map(_holds_spans, islice(whole_lines, _FIRST_LINES))):
            return False
        values = _lines(path, into)
    elif head.lstrip().startswith(("{", "[")):
        values = _documents(path)
    else:
        return False
    before = into.rows
    for place, value in values:
        _add(place, value, into)
    if into.rows == before and not into.skipped_here:
        raise NotALog(f"{path}: holds no spans")
    into.require_mostly_good(path)
    return True


def _holds_spans(line: str) -> bool:
    try:
        value = json.loads(line)
        return "resourceSpans" in value or any(batches_in(value))
    except (*_UNKNOWN_SHAPE, RecursionError):
        return False


def _lines(path: Path, into: Collector) -> Iterator[tuple[str, Any]]:
    name = str(path)
    for number, line in enumerate(read_lines(path, into.report_position), 1):
        try:
            yield f"{name}:{number}", json.loads(line)
        except (ValueError, RecursionError):
            if line.strip() and not line.lstrip().startswith(("#", "//")):
                into.skip(f"{name}:{number}", "not valid JSON")


def _documents(path: Path) -> Iterator[tuple[str, Any]]:
    text = read_start(path, MAX_DOCUMENT + 1)
    if len(text) > MAX_DOCUMENT:
        raise InputError(f"{path}: one JSON document over the limit of {MAX_DOCUMENT // 2**20} MB; export it as lines")
    decoder, position = json.JSONDecoder(), 0
    while (space := _SPACE.match(text, position)) and space.end() < len(text):
        try:
            value, position = decoder.raw_decode(text, space.end())
        except json.JSONDecodeError as error:
            raise InputError(f"{path}:{error.lineno}: not valid JSON at column {error.colno}") from None
        except RecursionError:
            raise InputError(f"{path}: the JSON is nested too deeply to be read") from None
        yield str(path), value


def _add(place: str, value: Any, into: Collector) -> None:
    """The cause of a skip is left out, since it could quote a prompt. A span that is exported again counts once."""
    traces = into.traces
    try:
        for parse, spans in batches_in(value):
            for raw in spans:
                try:
                    trace, name, span = parse(raw)
                except _UNKNOWN_SHAPE:
                    into.skip(place, "a span lacks valid times or has an unknown shape")
                    continue
                into.spans_read += 1
                if trace in traces:
                    traces[trace][name or f"#{into.spans_read}"] = span
                else:
                    traces[trace] = {name or f"#{into.spans_read}": span}
    except _UNKNOWN_SHAPE:
        into.skip(place, "a batch of spans has an unknown shape")
