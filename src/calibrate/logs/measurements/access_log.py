"""Access logs, as a series for each route. A block of lines is read at a time, for speed."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, compress, islice, repeat
from math import nan
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from calibrate.logs.checkins import Floats
from calibrate.logs.failures import outcome_of_status
from calibrate.logs.json_values import HEAD, read_documents, whole_lines
from calibrate.logs.lines import read_lines_in_blocks, read_objects, read_start
from calibrate.logs.measurements.access_formats import OLLAMA, Format
from calibrate.logs.measurements.routes import route_of
from calibrate.logs.series import Series, Spread
from calibrate.logs.tables import Collector
from calibrate.logs.times import Times
from calibrate.model.durations import parse_duration

MOST_ROUTES = 2000  # The rest are told apart only by the first part of their path.
_JSON_BATCH = 5000
_JSON_KEYS = {
    "method": ("request_method", "method"),
    "path": ("request_uri", "uri", "path", "url"),
    "status": ("status", "response_status"),
    "whole": ("request_time",),
    "first": ("upstream_header_time",),
    "upstream": ("proxy_upstream_name",),
    "time": ("time_iso8601", "time_local", "time", "timestamp", "@timestamp"),
}
_ASKS_OLLAMA_FOR_TEXT = re.compile(r"/(chat|generate|completions|responses|messages)$")
_A_ROW = re.compile(r"^[ \t\[]*\{[^{]*", re.MULTILINE)
_OUTCOMES = np.array([outcome_of_status(status) for status in range(1000)])
_IS_TAKEN = _OUTCOMES != "refused"
_Cell = TypeVar("_Cell")
Columns = Mapping[str, Sequence[str]]


def is_in_json(head: str) -> bool:
    """Whether an object that begins a line has a status and nginx's request time."""
    return any('status"' in row and re.search(r'"request_time"\s*:\s*"?\d{1,6}\b', row) for row in _A_ROW.findall(head))


def read_access_log(path: Path, form: Format | None, into: Collector) -> Iterator[Series]:
    """With no format, it is JSON."""
    requests = _Requests(into)
    for columns in _in_lines(path, form, into) if form else _in_json(path, into):
        requests.add(columns)
    into.requests_read += requests.count
    into.require_mostly_good(path)
    for series in requests.series(form.source if form else "nginx"):
        if form is not OLLAMA or _ASKS_OLLAMA_FOR_TEXT.search(series.route):
            yield series


def _in_lines(path: Path, form: Format, into: Collector) -> Iterator[Columns]:
    """Lines of other kinds, such as errors, are passed over."""
    pattern, before = re.compile(form.pattern, re.MULTILINE), 0
    for lines in read_lines_in_blocks(path, into.report_position):
        text = "".join(lines)
        rows = pattern.findall(text.replace("\r", "\n") if "\r" in text else text)
        if len(rows) < len(lines):
            for number, line in enumerate(lines, before + 1):
                if form.marks_a_row.search(line) and not pattern.search(line):
                    into.skip(f"{path}:{number}", "it is not laid out as the other requests are")
        before += len(lines)
        if rows:
            yield dict(zip(pattern.groupindex, zip(*rows, strict=True), strict=True))


def _in_json(path: Path, into: Collector) -> Iterator[Columns]:
    def cell(row: Mapping[str, Any], name: str) -> str:
        value = next((row[key] for key in _JSON_KEYS[name] if key in row), None)
        if value is None and name in ("method", "path"):
            return [*str(row.get("request", "")).split(), "", ""][name == "path"]
        return "" if value is None else str(value).rpartition(", ")[2]

    def timed(rows: Iterable[tuple[int, Mapping[str, Any]]]) -> Iterator[Mapping[str, Any]]:
        for number, row in rows:
            if _one_time(cell(row, "whole")) >= 0:
                yield row
            elif "request_time" in row:
                into.skip(f"{path}:{number}", "its request_time is no number")

    if whole_lines(read_start(path, HEAD)):
        rows = timed(read_objects(path, into.skip, into.report_position))
    else:
        documents = (each if isinstance(each, list) else [each] for each in read_documents(path))
        rows = timed(enumerate(chain.from_iterable(documents), 1))
    while batch := list(islice(rows, _JSON_BATCH)):
        yield {name: [cell(row, name).replace("\n", " ") for row in batch] for name in _JSON_KEYS}


class _Requests:
    def __init__(self, into: Collector) -> None:
        self.count = 0
        self._since, self._times = into.options.since, Times(into.options.zone)
        self._numbers: dict[tuple[str, str, str], int] = {}  # Of each method, route and upstream.
        self._blocks: list[Floats] = []  # A row each for the number, the status, the whole time and the first output.

    def add(self, columns: Columns) -> None:
        size = len(columns["status"])
        self.count += size
        first = _seconds(columns["first"]) if "first" in columns else np.full(size, nan)
        whole = _seconds(columns["whole"]) if "whole" in columns else np.fmax(_between(columns), first)
        status = _each(_status, columns["status"], np.int16)
        counts = _IS_TAKEN[status] & np.isfinite(whole) & self._are_recent(columns)
        keys = zip(columns["method"], _routes(columns["path"]), columns.get("upstream", repeat("")), strict=False)
        numbers = _each(self._number_of, list(compress(keys, counts.tolist())), np.int32)
        self._blocks.append(np.array([numbers, status[counts], whole[counts], first[counts]]))

    def series(self, source: str) -> Iterator[Series]:
        rows = np.concatenate(self._blocks, axis=1)
        rows = rows[:, np.argsort(rows[0].astype(np.uint16 if len(self._numbers) < 2**16 else int), kind="stable")]
        parts = np.split(rows, np.searchsorted(rows[0], range(1, len(self._numbers))), axis=1)
        for (method, route, upstream), (_, status, whole, first) in zip(self._numbers, parts, strict=False):
            kinds, places = np.unique(status.astype(int), return_inverse=True)
            succeeded, failed = ((_OUTCOMES[kinds] == each)[places] for each in ("success", "failure"))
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

    def _number_of(self, key: tuple[str, str, str]) -> int:
        if key not in self._numbers and len(self._numbers) >= MOST_ROUTES:
            method, route, upstream = key
            start = route.split("/")[: 2 if len(self._numbers) < 2 * MOST_ROUTES else 1]
            key = method, "/".join([*start, "..."]), upstream
        return self._numbers.setdefault(key, len(self._numbers))

    def _are_recent(self, columns: Columns) -> Any:
        """A log is in order of time, so most blocks show it by their ends."""

        def is_recent(text: str) -> bool:
            try:
                return self._times.parse(text.replace(" - ", " ")) >= (self._since or 0)
            except ValueError:
                return True

        if self._since is None or not (times := columns.get("time")):
            return True
        return is_recent(times[0]) if is_recent(times[0]) == is_recent(times[-1]) else list(map(is_recent, times))


def _each(convert: Callable[[_Cell], float], cells: Sequence[_Cell], kind: type) -> Any:
    """Cells that are equal are converted once."""
    converted = {cell: convert(cell) for cell in dict.fromkeys(cells)}
    return np.fromiter(map(converted.__getitem__, cells), kind, len(cells))


def _routes(paths: Sequence[str]) -> Iterator[str]:
    distinct = dict.fromkeys(paths)
    routes = dict(zip(distinct, route_of("\n".join(distinct)).split("\n"), strict=True))
    return map(routes.__getitem__, paths)


def _status(text: str) -> int:
    return int(text[:3]) if re.fullmatch(r"\d{3}(\.0)?", text) else 0


def _seconds(texts: Sequence[str]) -> Floats:
    """Not a number for what is not known, which nginx writes as - and an ALB as -1."""
    try:
        seconds = np.fromiter(map(float, texts), float, len(texts))
    except ValueError:
        seconds = _each(_one_time, texts, float)
    return np.where(seconds >= 0, seconds, nan)


def _one_time(text: str) -> float:
    try:
        return 0.0 if text.endswith(("µs", "μs", "ns")) else parse_duration(text)
    except ValueError:
        return nan


def _between(columns: Columns) -> Floats:
    """An ALB gives no duration for a request that timed out, but it does give both ends."""
    began, ended = (np.array(columns[name], "datetime64[us]") for name in ("began", "time"))
    seconds: Floats = ((ended - began) / np.timedelta64(1, "s")).round(3)
    return seconds
