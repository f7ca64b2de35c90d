"""Prometheus metrics in a file: the dump of a /metrics page, or the JSON of a saved query."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from math import inf, isfinite
from pathlib import Path
from typing import Any

from calibrate.errors import InputError, NotALog
from calibrate.logs.lines import read_lines
from calibrate.logs.measurements.histograms import NAMELESS, Buckets, Labels, Metrics, series_in
from calibrate.logs.series import Series
from calibrate.logs.tables import Collector
from calibrate.text import some_of

_A_DUMP = re.compile(r'^\s*(# (TYPE|HELP) [\w:."]+ |[\w:]+_bucket\{.*\ble=")', re.MULTILINE)
_AN_ANSWER = re.compile(r'"resultType"\s*:|"errorType"\s*:\s*"(bad_data|execution)"')
_A_LIST_OF_RESULTS = re.compile(r'\[\s*\{\s*("metric"\s*:\s*\{|"values?"\s*:[\s\[]+\d{10}[.\d]*\s*,\s*")')
_WANTED = re.compile(r'\s*(\{")?([\w:.]+_bucket|litellm_\w*failure\w*(?<!_created))["{]')
_EXEMPLAR = re.compile(r"\s#\s*\{[^{}]*\}[^{}]*$")
_ONE_CALL = 0.9  # `increase` stretches a count a little. Anything less is a rate.
_VLLM_FIRST_TOKEN_EDGES = {0.001, 0.04, 0.06, 0.08}
_A_QUERY = "sum without (instance) (increase(YOUR_METRIC_bucket[7d]))"
Sample = tuple[str, Labels, float]
_Key = tuple[str, frozenset[tuple[str, str]]]


def is_a_dump(head: str) -> bool:
    return bool(_A_DUMP.search(head))


def is_a_query(head: str) -> bool:
    return any(each.search(head[:1000]) for each in (_AN_ANSWER, _A_LIST_OF_RESULTS))


def read_dump(path: Path, into: Collector) -> list[Series]:
    """Where scrapes were appended to one file, the last of each sample counts."""
    return _series_of(path, _metrics_of(_samples_in(path, into)))


def _samples_in(path: Path, into: Collector) -> Iterator[Sample]:
    """One that is damaged is no row to skip, since the buckets around it would be wrong too."""
    from prometheus_client.parser import text_string_to_metric_families

    for number, line in enumerate(read_lines(path, into.report_position), 1):
        if _WANTED.match(line):
            try:
                (family,) = text_string_to_metric_families(_EXEMPLAR.sub("", line).strip())
                (sample,) = family.samples
                yield _checked(sample.name, sample.labels, sample.value)
            except (ValueError, LookupError):
                raise InputError(f"{path}:{number}: is no sample of a metric; save the whole page again") from None


def read_query(path: Path, documents: Iterable[Any], into: Collector) -> list[Series]:
    results = [each for document in documents for each in _results_in(path, document)]
    if not any("le" in each["metric"] for each in results):
        raise NotALog(
            f"{path}: the query gave no buckets, and a quantile alone hides the slowest calls; try {_A_QUERY}"
        )
    moments: dict[float, list[Sample]] = defaultdict(list)
    for result in results:
        name = result["metric"].get("__name__") or "_bucket"
        for time, value in result.get("values") or [result["value"]]:
            if isfinite(float(value)) and (into.options.since or 0) <= time:
                moments[time].append(_checked(name, result["metric"], float(value)))
    are_counters = all("__name__" in each["metric"] for each in results)
    metrics = _metrics_of(_over_time(moments, are_counters))
    if histograms := metrics.histograms.get(NAMELESS):
        if all(buckets.keys() >= _VLLM_FIRST_TOKEN_EDGES for _, buckets in histograms):
            raise NotALog(f"{path}: has the buckets of vLLM's time to the first token; query the whole latency")
        into.note(f"{path} names no metric, so its buckets are taken for the seconds of whole calls")
    return _series_of(path, metrics)


def _results_in(path: Path, document: Any) -> Any:
    """promtool and jq give the bare list."""
    if isinstance(document, list):
        return document
    if "errorType" in document:
        raise InputError(f"{path}: holds an error of Prometheus, and no result; try {_A_QUERY}")
    return document.get("data", document)["result"]


def _checked(name: str, labels: Labels, value: float) -> Sample:
    if not (0 <= value < inf and float(labels.get("le", 0)) >= 0):
        raise ValueError
    return re.sub(r"\W", "_", name), {re.sub(r"\W", "_", key): str(each) for key, each in labels.items()}, value


def _over_time(moments: Mapping[float, list[Sample]], are_counters: bool) -> list[Sample]:
    """The calls of the whole time. Rates do not say how many they are of, so this gives the fewest that can be."""
    courses: dict[_Key, list[float]] = defaultdict(list)
    for time in sorted(moments):
        for name, labels, value in moments[time]:
            courses[name, frozenset(labels.items())].append(value)
    if are_counters:
        return [(name, dict(labels), value) for (name, labels), value in _counted(courses).items()]
    at_each = [
        [buckets for each in _metrics_of(at).histograms.values() for _, buckets in each] for at in moments.values()
    ]
    smallest = min((step for each in at_each for buckets in each for step in _steps(buckets)), default=1.0)
    totals = [sum(buckets.get(inf, 0) for buckets in each) for each in at_each]
    if smallest >= _ONE_CALL:
        scale = max(totals, default=0) / (sum(totals) or 1)  # The windows may overlap.
    elif len(moments) > 1:
        scale = min(later - earlier for earlier, later in pairwise(sorted(moments)))
    else:
        scale = 1 / smallest
    return [(name, dict(labels), scale * sum(values)) for (name, labels), values in courses.items()]


def _counted(courses: Mapping[_Key, list[float]]) -> dict[_Key, float]:
    """All since each process began. The buckets of a histogram start again together, when its total falls."""
    counts = {}
    for (name, labels), values in courses.items():
        totals = courses.get((name, frozenset({**dict(labels), "le": "+Inf"}.items())), values)
        ends = [later < earlier for earlier, later in pairwise(totals)]
        counts[name, labels] = values[-1] + sum(
            value for value, is_an_end in zip(values, ends, strict=False) if is_an_end
        )
    return counts


def _steps(buckets: Buckets) -> list[float]:
    reached = [0.0, *(buckets[edge] for edge in sorted(buckets))]
    return [later - earlier for earlier, later in pairwise(reached) if later - earlier > 1e-9 * reached[-1]]


def _metrics_of(samples: Iterable[Sample]) -> Metrics:
    histograms: dict[_Key, dict[float, float]] = defaultdict(dict)
    counters: dict[_Key, float] = {}
    for name, labels, value in samples:
        others = frozenset(each for each in labels.items() if each[0] != "le")
        if "le" in labels:
            histograms[name.removesuffix("_bucket"), others][float(labels["le"])] = value
        else:
            counters[name, others] = value
    metrics = Metrics()
    for (name, others), buckets in histograms.items():
        metrics.histograms[name].append((dict(others), buckets))
    for (name, others), value in counters.items():
        metrics.counters[name].append((dict(others), value))
    return metrics


def _series_of(path: Path, metrics: Metrics) -> list[Series]:
    try:
        found = series_in(metrics)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    if not found:
        others = f"; it has {some_of(list(metrics.histograms), 3)}" if metrics.histograms else ""
        raise NotALog(f"{path}: no histogram in it has timed a whole request or model call{others}")
    return found
