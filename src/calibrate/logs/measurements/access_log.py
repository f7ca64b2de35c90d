"""Access logs, as a series for each route."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from calibrate.logs.checkins import Floats
from calibrate.logs.json_values import HEAD, read_documents, starts_a_document, whole_lines
from calibrate.logs.lines import parse_object, read_lines, read_start, read_text_in_blocks
from calibrate.logs.measurements.access_formats import OLLAMA, Format
from calibrate.logs.measurements.access_rows import (
    OUTCOMES,
    Columns,
    Rows,
    Since,
    Subject,
    rows_in,
    rows_of,
    seconds_in,
)
from calibrate.logs.series import Series, Spread
from calibrate.logs.tables import Collector
from calibrate.logs.times import Times
from calibrate.processes import cores, process_pool
from calibrate.text import counted

LARGE = 32 * 2**20  # A file of more bytes is read on several cores.
_MOST_CORES, _BLOCKS_AHEAD = 4, 32
MOST_ROUTES = 2000  # The rest are told apart only by the first part of their path.
_JSON_BATCH = 5000
_JSON_KEYS = {
    "method": ("request_method", "requestMethod", "method"),
    "path": ("request_uri", "requestUri", "uri", "path", "url"),
    "status": ("status", "response_status"),
    "whole": ("request_time", "requestTime"),
    "first": ("upstream_header_time",),
    "upstream": ("proxy_upstream_name",),
    "time": ("time_iso8601", "time_local", "time", "timestamp", "@timestamp"),
}
_ASKS_OLLAMA_FOR_TEXT = re.compile(r"/(chat|generate|completions|responses|messages)$")
_A_ROW = re.compile(r"^(?:[\w.-]+ +\|)?[ \t\[]*\{[^{]*", re.MULTILINE)


def is_in_json(head: str) -> bool:
    """Whether an object that begins a line has a status and nginx's request time."""
    return any(
        'status"' in row and re.search(r'"request(_t|T)ime"\s*:\s*"?\d{1,6}\b', row) for row in _A_ROW.findall(head)
    )


def read_access_log(path: Path, form: Format | None, into: Collector) -> Iterator[Series]:
    """With no format, it is JSON."""
    requests, lines_before, sockets = _Requests(), 0, 0
    since = Since(into.options.since, Times(into.options.zone)) if into.options.since is not None else None
    if form:
        each_block = _on_several_cores if path.stat().st_size > LARGE else map
        blocks = each_block(partial(rows_in, form=form, since=since), read_text_in_blocks(path, into.report_position))
    else:
        blocks = (rows_of(columns, since) for columns in _in_json(path, into))
    for rows in blocks:
        requests.add(rows)
        for number in rows.bad:
            into.skip(f"{path}:{lines_before + number}", "it is not laid out as the other requests are")
        lines_before, sockets = lines_before + rows.lines, sockets + rows.sockets
        into.requests_read += rows.read
    into.require_mostly_good(path)
    if sockets:
        into.note(
            f"{path} has {counted(sockets, 'WebSocket')}, whose silences it does not show, so they are not judged"
        )
    for series in requests.series(form.source if form else "nginx"):
        if form is not OLLAMA or _ASKS_OLLAMA_FOR_TEXT.search(series.route):
            yield series


def _on_several_cores(read: Callable[[str], Rows], blocks: Iterator[str]) -> Iterator[Rows]:
    with process_pool(min(cores(), _MOST_CORES), rows_in.__module__) as pool:
        begun = deque(pool.submit(read, block) for block in islice(blocks, _BLOCKS_AHEAD))
        while begun:
            begun += (pool.submit(read, block) for block in islice(blocks, 1))
            yield begun.popleft().result()


def _in_json(path: Path, into: Collector) -> Iterator[Columns]:
    def cell(row: Mapping[str, Any], name: str) -> str:
        value = next((row[key] for key in _JSON_KEYS[name] if key in row), None)
        if value is None and name in ("method", "path"):
            return [*str(row.get("request", "")).split(), "", ""][name == "path"]
        return "" if value is None else str(value).rpartition(", ")[2]

    def timed(rows: Iterable[tuple[int, Mapping[str, Any]]]) -> Iterator[Mapping[str, Any]]:
        for number, row in rows:
            if seconds_in(cell(row, "whole")) >= 0:
                yield row
            elif row.keys() & _JSON_KEYS["whole"]:
                into.skip(f"{path}:{number}", "its request_time is no number")

    def on_lines() -> Iterator[tuple[int, Mapping[str, Any]]]:
        for number, line in enumerate(read_lines(path, into.report_position), 1):
            try:
                if _A_ROW.match(line):
                    yield number, parse_object(line[line.index("{") :], f"{path}:{number}")
            except ValueError as error:
                into.skip(f"{path}:{number}", error)

    if whole_lines(head := read_start(path, HEAD)) or not starts_a_document(head):
        rows = timed(on_lines())
    else:
        documents = (each if isinstance(each, list) else [each] for each in read_documents(path))
        rows = timed(enumerate(chain.from_iterable(documents), 1))
    while batch := list(islice(rows, _JSON_BATCH)):
        yield {name: [cell(row, name).replace("\n", " ") for row in batch] for name in _JSON_KEYS}


class _Requests:
    def __init__(self) -> None:
        self._numbers: dict[Subject, int] = {}
        self._blocks: list[Floats] = []

    def add(self, rows: Rows) -> None:
        numbers = np.array([self._number_of(each) for each in rows.subjects], float)
        self._blocks.append(np.vstack([numbers[rows.table[0].astype(int)], rows.table[1:]]))

    def series(self, source: str) -> Iterator[Series]:
        rows = np.concatenate(self._blocks, axis=1)
        rows = rows[:, np.argsort(rows[0].astype(np.uint16 if len(self._numbers) < 2**16 else int), kind="stable")]
        parts = np.split(rows, np.searchsorted(rows[0], range(1, len(self._numbers))), axis=1)
        for (method, route, upstream), (_, status, whole, first) in zip(self._numbers, parts, strict=False):
            kinds, places = np.unique(status.astype(int), return_inverse=True)
            succeeded, failed = ((OUTCOMES[kinds] == each)[places] for each in ("success", "failure"))
            first_output = Spread.exactly(np.where(np.isnan(first), whole, first)[succeeded])
            yield Series(
                "ingress-nginx" if upstream and source == "nginx" else source,
                "model" if source == OLLAMA.source else "request",
                Spread.exactly(whole[succeeded]),
                Spread.exactly(whole[~succeeded & ~failed]),
                Spread.exactly(whole[failed]),
                first_output if np.isfinite(first).any() else None,
                method=method,
                route=route,
                upstream=upstream.strip("-"),
            )

    def _number_of(self, key: Subject) -> int:
        if key not in self._numbers and len(self._numbers) >= MOST_ROUTES:
            method, route, upstream = key
            start = route.split("/")[: 2 if len(self._numbers) < 2 * MOST_ROUTES else 1]
            key = method, "/".join([*start, "..."]), upstream
        return self._numbers.setdefault(key, len(self._numbers))
