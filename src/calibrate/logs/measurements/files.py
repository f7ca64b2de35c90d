"""Recognising a file that holds series."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from calibrate.errors import InputError, NotALog
from calibrate.logs.formats.delimited import has_a_header
from calibrate.logs.json_values import HEAD, read_documents, starts_a_document
from calibrate.logs.lines import read_lines, read_start
from calibrate.logs.measurements import access_log, load_tests, prometheus
from calibrate.logs.measurements.access_formats import format_of
from calibrate.logs.series import Series
from calibrate.logs.tables import Collector

_LONGEST_LINE = 8000
_IN_DOCKERS_OWN_FILE = re.compile(r'\{"log": ?".*", ?"stream": ?"std(out|err)",')


def read_if_series(path: Path, into: Collector) -> bool:
    """False if the file is something else."""
    try:
        if (reading := _reading(path, read_start(path, HEAD), into)) is None:
            return False
        found = [each for each in reading[1] if each.calls]
    except InputError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError):
        raise NotALog(f"{path}: looks like metrics or a load test, but its fields are not as we know them") from None
    if not found and into.options.since is None:
        raise NotALog(f"{path}: is {reading[0]}, but has timed no request that did any work")
    for each in found:
        each = replace(each, files=(into.file,))
        into.series[each.name] = into.series[each.name] + each if each.name in into.series else each
    into.read_as = reading[0]
    return True


def _reading(path: Path, head: str, into: Collector) -> tuple[str, Iterable[Series]] | None:
    """What it is, and its series. A transcript can quote any of these, but only inside a string of its JSON."""
    if starts_a_document(head):
        if _IN_DOCKERS_OWN_FILE.match(head):
            raise NotALog(f"{path}: is Docker's own log file; save its text with `docker logs CONTAINER > FILE 2>&1`")
        if prometheus.is_a_query(head):
            return "a Prometheus query", prometheus.read_query(path, read_documents(path), into)
        if load_tests.is_of_guidellm(head):
            return "a GuideLLM report", load_tests.read_guidellm(path, read_documents(path))
        if '"num_none_requests"' in head and '"response_times"' in head:
            return "Locust's statistics", load_tests.read_locust_json(path, read_documents(path))
        if access_log.is_in_json(head[:_LONGEST_LINE]):
            return "an access log", access_log.read_access_log(path, None, into)
        if '"http_req_duration"' in head and load_tests.is_of_k6(head):
            return "a k6 summary", load_tests.read_k6(path, head, read_documents(path))
        return None
    if load_tests.is_of_locust(head):
        return "Locust's statistics", load_tests.read_locust(path)
    if load_tests.is_of_k6(head):
        return "a k6 summary", load_tests.read_k6(path, head, ())
    if has_a_header(read_lines(path), into):  # Its cells may quote any log.
        return None
    if prometheus.is_a_dump(head):
        return "Prometheus metrics", prometheus.read_dump(path, into)
    if access_log.is_in_json(head[:_LONGEST_LINE]):  # After the name of a container.
        return "an access log", access_log.read_access_log(path, None, into)
    try:
        form = format_of(head, read_lines(path), with_times=into.options.since is not None)
    except ValueError as error:
        raise NotALog(f"{path}: is an access log, but {error}") from None
    return ("an access log", access_log.read_access_log(path, form, into)) if form else None
