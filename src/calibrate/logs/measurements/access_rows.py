"""Some rows of an access log, as arrays. A block of lines is taken at a time, for speed."""

import re
from collections.abc import Callable, Mapping, Sequence
from http import HTTPStatus
from itertools import compress, count, repeat
from math import nan
from typing import Any, NamedTuple, TypeVar

import numpy as np

from calibrate.logs.checkins import Floats
from calibrate.logs.failures import outcome_of_status
from calibrate.logs.lines import count_line_ends, lines_in
from calibrate.logs.measurements.access_formats import Format
from calibrate.logs.measurements.routes import route_of
from calibrate.logs.times import Times
from calibrate.model.durations import parse_duration

OUTCOMES = np.array([outcome_of_status(status) for status in range(1000)])
_DID_WORK = OUTCOMES != "refused"
_Cell = TypeVar("_Cell")
Columns = Mapping[str, Sequence[str]]
Subject = tuple[str, str, str]  # A method, a route and an upstream.


class Since(NamedTuple):
    seconds: float
    times: Times


class Rows(NamedTuple):
    """`table` has a row each for the position among the `subjects`, the status, the whole time and the first output.

    It leaves out some of those that were `read`, such as a 404 or a WebSocket.
    Of a block's `lines`, the `bad` ones count from 1.
    """

    subjects: Sequence[Subject]
    table: Floats
    read: int
    sockets: int
    lines: int = 0
    bad: Sequence[int] = ()


def rows_in(text: str, form: Format, since: Since | None) -> Rows:
    """Lines of other kinds, such as errors, are passed over."""
    pattern, lines = re.compile(form.pattern, re.MULTILINE), count_line_ends(text)
    found = pattern.findall(text.replace("\r", "\n") if "\r" in text else text)
    columns = {name: [row[group - 1] for row in found] for name, group in pattern.groupindex.items()}
    numbered = enumerate(lines_in(text), 1) if len(found) < lines else ()
    bad = [number for number, line in numbered if form.marks_a_row.search(line) and not pattern.search(line)]
    return rows_of(columns, since)._replace(lines=lines, bad=bad)


def rows_of(columns: Columns, since: Since | None) -> Rows:
    size = len(columns["status"])
    first = _seconds(columns["first"]) if "first" in columns else np.full(size, nan)
    whole = _seconds(columns["whole"]) if "whole" in columns else np.fmax(_between(columns), first)
    status = _each(_status, columns["status"], np.int16)
    is_kept = _DID_WORK[status] & np.isfinite(whole) & _are_recent(columns.get("time", ()), since)
    routes = _routes(columns["path"])
    subjects = zip(columns["method"], routes, columns.get("upstream", repeat("")), strict=False)
    firsts: dict[Subject, int] = {}
    first_rows = np.fromiter(map(firsts.setdefault, compress(subjects, is_kept.tolist()), count()), int)
    positions = np.searchsorted(list(firsts.values()), first_rows)
    table = np.array([positions, status[is_kept], whole[is_kept], first[is_kept]])
    return Rows(list(firsts), table, size, sockets=int((status == HTTPStatus.SWITCHING_PROTOCOLS).sum()))


def _are_recent(times: Sequence[str], since: Since | None) -> Any:
    """A log is in order of time, so most blocks show it by their ends."""
    if since is None or not times:
        return True

    def is_recent(text: str) -> bool:
        try:
            return since.times.parse(text.replace(" - ", " ")) >= since.seconds
        except ValueError:
            return True

    return is_recent(times[0]) if is_recent(times[0]) == is_recent(times[-1]) else list(map(is_recent, times))


def _each(convert: Callable[[_Cell], float], cells: Sequence[_Cell], kind: type) -> Any:
    """Cells that are equal are converted once."""
    converted = {cell: convert(cell) for cell in set(cells)}
    return np.fromiter(map(converted.__getitem__, cells), kind, len(cells))


def _routes(paths: Sequence[str]) -> Sequence[str]:
    distinct = set(paths)
    routes = dict(zip(distinct, route_of("\n".join(distinct)).split("\n"), strict=False))
    return list(map(routes.__getitem__, paths))


def _status(text: str) -> int:
    return int(text[:3]) if re.fullmatch(r"\d{3}(\.0)?", text) else 0


def _seconds(texts: Sequence[str]) -> Floats:
    """Not a number for what is not known, which nginx writes as - and an ALB as -1."""
    try:
        seconds = np.fromiter(map(float, texts), float, len(texts))
    except ValueError:
        seconds = _each(seconds_in, texts, float)
    return np.where(seconds >= 0, seconds, nan)


def seconds_in(text: str) -> float:
    try:
        return 0.0 if text.endswith(("µs", "μs", "ns")) else parse_duration(text)
    except ValueError:
        return nan


def _between(columns: Columns) -> Floats:
    """An ALB gives no duration for a request that timed out, but it does give both ends."""
    began, ended = (np.array(columns[name], "datetime64[us]") for name in ("began", "time"))
    seconds: Floats = ((ended - began) / np.timedelta64(1, "s")).round(3)
    return seconds
