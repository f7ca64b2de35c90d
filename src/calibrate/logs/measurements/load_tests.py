"""The summaries of Locust, k6 and GuideLLM."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from math import inf
from pathlib import Path
from typing import Any

import numpy as np

from calibrate.errors import InputError, NotALog
from calibrate.logs.cells import DECIMAL_COMMAS, duration_in
from calibrate.logs.columns import normal
from calibrate.logs.failures import failure_called
from calibrate.logs.lines import read_lines
from calibrate.logs.measurements.routes import route_of
from calibrate.logs.series import Series, Spread
from calibrate.model.durations import ROUND_DURATIONS, parse_duration

MS = 0.001
_AT_THE_TOP = 0.95  # Of the longest time.
_LOCUST_HEADER = re.compile(r"(?im)^(?=.*(request.count|# ?requests|requests.s)).*\b(p?9[059]|9[059][.,]0+)\b.*$")
_PERCENTILE = re.compile(r"p?_?(100|\d\d)(?:_?(\d+))?")
_K6_LINE = re.compile(r"(?m)^\W*(http_req\w+)\.{2,}:\s*(.+)$")
_K6_POINTS = re.compile(r'^metric_name.timestamp.metric_value|"type":\s*"Point"')
Points = Mapping[float, float]


def is_of_locust(head: str) -> bool:
    return bool(_LOCUST_HEADER.search(head[:10_000]))


def is_of_k6(head: str) -> bool:
    return "http_req_duration" in head and bool(_K6_LINE.search(head) or _K6_POINTS.search(head) or '"metrics"' in head)


def is_of_guidellm(head: str) -> bool:
    return '"benchmarks"' in head and '"request_latency"' in head


def read_locust(path: Path) -> Iterator[Series]:
    lines = iter(enumerate(read_lines(path), 1))
    header = next(line for _, line in lines if _LOCUST_HEADER.match(line))
    separator = max(",;\t|", key=header.count)
    names = [normal(name) for name in _cells(header, separator)]
    if "timestamp" in names:
        summary = re.sub(r"(?i)_history", "", path.name) if "_history" in path.name.lower() else "its _stats.csv"
        raise NotALog(f"{path}: is Locust's history, whose percentiles are of a few seconds each; give {summary}")
    found: list[Series] = []
    in_all: list[Series] = []
    for number, line in lines:
        row = dict(zip(names, _cells(line, separator), strict=False))
        if line == header or not (row.get("name") and (row.get("request_count") or row.get("requests"))):
            continue
        try:
            series = _of_a_locust_row(row, len(names), _marks_of(line, separator), path.name)
        except ValueError as error:
            raise InputError(f"{path}:{number}: {error}") from None
        is_the_sum = row["name"].lower() in ("aggregated", "total") and not row.get("type")
        (in_all if is_the_sum else found).append(replace(series, route="") if is_the_sum else series)
    yield from found or in_all


def _marks_of(line: str, separator: str) -> str:
    """A rate such as 2,5 shows that the point in 32.000 marks thousands."""
    return DECIMAL_COMMAS if separator != "," and re.search(r"\d,(\d\d?|\d{4,})\b", line) else separator


def _cells(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def _of_a_locust_row(row: Mapping[str, str], width: int, separator: str, run: str) -> Series:
    def number(*names: str) -> float:
        return duration_in(next((row[name] for name in names if name in row), None), 1, separator) or 0.0

    if len(row) < width - 1:
        raise ValueError("the row is cut short, so its slowest requests are missing")
    points = {share: number(name) * MS for name in row if (share := _share_of(name)) and number(name)}
    longest = number("max_response_time") * MS
    count = number("request_count", "requests")
    spread = _as_locust_rounds(Spread.of_percentiles(points | ({1.0: longest} if longest else {}), count), longest)
    method, name = row.get("type") or row.get("method", ""), row["name"]
    series = Series("Locust", "request", spread, method=method.upper(), route=route_of(name), run=run)
    return _without_failures(series, number("failure_count", "failures"))


def read_locust_json(path: Path, documents: Iterable[Any]) -> Iterator[Series]:
    """What `--json` prints has a count for each rounded time."""
    for entry in (entry for document in documents for entry in document):
        times = Spread.of((float(ms) * MS, float(ms) * MS, count) for ms, count in entry["response_times"].items())
        spread = _as_locust_rounds(times, entry["max_response_time"] * MS)
        series = Series(
            "Locust", "request", spread, method=entry["method"], route=route_of(entry["name"]), run=path.name
        )
        yield _without_failures(series, entry["num_failures"])


def _as_locust_rounds(spread: Spread, longest: float) -> Spread:
    """To 10 ms from 100 ms, to 100 ms from 1 s, and to 1 s from 10 s. Only the longest time is exact."""

    def doubt(seconds: Any) -> Any:
        return np.clip(10 ** np.floor(np.log10(np.maximum(seconds, MS)) + 1e-9) / 20, MS / 2, 0.5)

    high = np.minimum(spread.high + doubt(spread.high), longest or inf)
    return Spread(np.clip(spread.low - doubt(spread.low), 0, high), high, spread.count)


def _share_of(name: str) -> float | None:
    """From a column or a key such as `99.9%`, `p(95)` or `p999`."""
    found = _PERCENTILE.fullmatch(normal(name))
    return round(float(f"{found[1]}.{found[2] or 0}") / 100, 9) if found else None


def _without_failures(series: Series, failures: float) -> Series:
    """A summary mixes them in. They are taken for the quickest requests, unless the slowest ended at a round time."""
    spread = series.succeeded
    longest = spread.around(1)[1]
    met_a_limit = any(0.995 * each <= longest <= 1.02 * each for each in ROUND_DURATIONS if each >= 1)
    at_the_top = np.where(met_a_limit & (spread.high >= _AT_THE_TOP * longest), spread.count, 0)
    slow = _the_first(failures, at_the_top[::-1])[::-1]
    quick = _the_first(failures - slow.sum(), spread.count - slow)
    is_sure = spread.low >= _AT_THE_TOP**2 * longest  # Locust rounds.
    in_doubt = Spread.of((low, inf, count) for low, count in zip(spread.low[~is_sure], slow[~is_sure], strict=True))
    return replace(
        series,
        succeeded=Spread.of(zip(spread.low, spread.high, spread.count - slow - quick, strict=True)) + in_doubt,
        gave_up=Spread.of([(longest, longest, slow[is_sure].sum())]),
        failed=Spread.of([(0, 0, quick.sum())]),
    )


def _the_first(wanted: float, counts: Any) -> Any:
    return np.diff(np.minimum(np.cumsum(counts), wanted), prepend=0)


def read_k6(path: Path, head: str, documents: Iterable[Any]) -> Iterator[Series]:
    """What it prints, or the JSON of `--summary-export` or `handleSummary`."""
    if _K6_POINTS.search(head):
        raise NotALog(f"{path}: holds k6's single points; give its summary, as from `k6 run --summary-export FILE`")
    for metrics in [_printed_by_k6(path)] if _K6_LINE.search(head) else map(_k6_metrics_in, documents):
        for name in metrics:
            if name.startswith("http_req_duration") and "expected_response" not in name:
                yield from _of_k6_tags(name.removeprefix("http_req_duration"), metrics, path.name)


def _k6_metrics_in(document: Mapping[str, Any]) -> dict[str, Mapping[str, float]]:
    metrics = document.get("results", document)["metrics"]
    named = metrics if isinstance(metrics, dict) else {each["name"]: each for each in metrics}
    return {name: each.get("values", each) for name, each in named.items()}


def _printed_by_k6(path: Path) -> dict[str, Mapping[str, float]]:
    metrics: dict[str, Mapping[str, float]] = {}
    for name, text in _K6_LINE.findall(re.sub(r"\x1b\[[\d;]*m", "", "".join(read_lines(path)))):
        if name == "http_reqs":
            metrics[name] = {"count": float(text.split()[0])}
        elif name == "http_req_failed":
            metrics[name] = {"rate": float(text.partition("%")[0]) / 100}
        else:
            times = re.findall(r"([\w().]+)=([\d.hm]+?[µun]?m?s)\b", text)
            metrics[name] = {key: 0 if value[-2] in "µun" else parse_duration(value) / MS for key, value in times}
    return metrics


def _of_k6_tags(tags: str, metrics: Mapping[str, Mapping[str, float]], run: str) -> Iterator[Series]:
    """Those of a threshold, such as `{name:chat}`, make a series only if something has counted its requests."""

    def spread_of(name: str) -> Spread:
        values = metrics[name + tags]
        shares = {key: {"med": 0.5, "max": 1.0}.get(key) or _share_of(key) for key in values}
        return Spread.of_percentiles({share: float(values[key]) * MS for key, share in shares.items() if share}, count)

    counted = metrics.get(f"http_reqs{tags}") or metrics[f"http_req_duration{tags}"]
    if not (count := float(counted.get("count", 0))):
        return
    failed = metrics.get(f"http_req_failed{tags}") or metrics.get("http_req_failed", {})
    failures = count * float(failed.get("rate", failed.get("value", 0)))
    route = route_of(re.sub(r"^\{(name:|url:)?|\}$", "", tags))
    series = Series("k6", "request", spread_of("http_req_duration"), route=route, run=run)
    if f"http_req_waiting{tags}" in metrics:
        waits = _without_failures(replace(series, succeeded=spread_of("http_req_waiting")), failures)
        series = replace(series, first_output=waits.succeeded)
    yield _without_failures(series, failures)


def read_guidellm(path: Path, documents: Iterable[Any]) -> Iterator[Series]:
    """Each benchmark of a sweep is a series of its own."""
    for document in documents:
        for number, benchmark in enumerate(document["benchmarks"], 1):
            metrics, settings = benchmark["metrics"], benchmark.get("config") or benchmark.get("args") or {}
            latency = metrics["request_latency"]
            succeeded = _of_guidellm(latency["successful"], 1)
            unfinished = _of_guidellm(latency.get("incomplete"), 1)
            unfinished = unfinished[unfinished.low > succeeded.around(0.99)[0]]
            errors = (benchmark.get("requests") or {}).get("errored") or ()
            yield Series(
                "GuideLLM",
                "model",
                succeeded + replace(unfinished, high=np.full(len(unfinished.low), inf)),
                *_errors_of_guidellm(errors, (latency.get("errored") or {}).get("count", 0)),
                first_output=_of_guidellm(metrics.get("time_to_first_token_ms", {}).get("successful"), MS),
                model=_model_in(settings) or _model_in(benchmark.get("worker")) or _model_in(document.get("config")),
                run=f"{path.name}, run {number}",
            )


def _of_guidellm(summary: Mapping[str, Any] | None, unit_s: float) -> Spread:
    if not summary or not summary["max"]:
        return Spread()
    points = {_share_of(key) or 0: float(value) * unit_s for key, value in summary["percentiles"].items()}
    return Spread.of_percentiles({**points, 1.0: float(summary["max"]) * unit_s}, float(summary["count"]))


def _errors_of_guidellm(sampled: Sequence[Mapping[str, Any]], count: float) -> tuple[Spread, Spread]:
    """The timeouts, and the others."""
    timeouts = []
    for each in sampled:
        info = each.get("info") or each
        if failure_called(str(info.get("error"))) == "timeout":
            times = info.get("timings") or {}
            took = (times.get("resolve_end") or 0) - (times.get("request_start") or inf)
            timeouts.append((max(took, 0), took if took > 0 else inf, max(count / len(sampled), 1)))
    gave_up = Spread.of(timeouts)
    return gave_up, Spread.of([(0, 0, count - gave_up.total)])


def _model_in(settings: object) -> str:
    """Each version has it in another place."""
    if not isinstance(settings, dict):
        return ""
    own = settings.get("model") or settings.get("backend_model")
    return own if isinstance(own, str) else next(filter(None, map(_model_in, settings.values())), "")
