"""Files of spans: a JSON value on each line, or one or more JSON documents."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from calibrate.logs.json_values import HEAD, read_documents, whole_lines
from calibrate.logs.lines import read_lines, read_start
from calibrate.logs.tables import Collector
from calibrate.logs.traces.shapes import batches_in

_FIRST_LINES = 20
_MARK = re.compile(r'(?<!\\)"(resourceSpans|batches|traceID|traceId|observations|span_id|trace_id)"\s*:')
_UNKNOWN_SHAPE = (AttributeError, LookupError, TypeError, ValueError, OverflowError)


def looks_like_traces(path: Path) -> bool:
    return bool(_MARK.search(read_start(path, HEAD)))


def read_if_traces(path: Path, into: Collector) -> bool:
    """False if the file is something else."""
    head = read_start(path, HEAD)
    if not _MARK.search(head):
        return False
    if (lines := whole_lines(head)) and (len(head) < HEAD or "\n" in head):
        if not any(map(_holds_spans, islice(lines, _FIRST_LINES))):
            return False
        values = _lines(path, into)
    elif head.lstrip().startswith(("{", "[")):
        values = ((str(path), document) for document in read_documents(path))
    else:
        return False
    before = into.rows
    for place, value in values:
        _add(place, value, into)
    if into.rows == before and not into.skipped_here:
        return False
    into.require_mostly_good(path)
    into.read_as = "traces"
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
            if line.strip() and not line.lstrip().startswith(("#", "//", "```")):
                into.skip(f"{name}:{number}", "not valid JSON")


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
