"""Prometheus histograms as series: which metrics time a call, and what their labels mean."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

from calibrate.logs.failures import failure_called, outcome_of_status
from calibrate.logs.series import Kind, Series, Spread

Labels = Mapping[str, str]
Buckets = Mapping[float, float]  # The calls that took at most each time.


class Product(NamedTuple):
    """Each metric is a pattern for a name without `_bucket`. Of several that time the whole call, the first counts."""

    source: str
    kind: Kind
    whole: tuple[str, ...]
    first_output: str
    records_cut_offs: bool = True
    first_output_was_sent: bool = True
    failures: str = ""  # A counter, where the histogram has only the successes.


PRODUCTS = (
    Product(
        "vLLM", "model", ("(ray_)?vllm_e2e_request_latency_seconds",), "(ray_)?vllm_time_to_first_token_seconds",
        records_cut_offs=False, first_output_was_sent=False,
    ),
    Product(
        "LiteLLM", "model", ("litellm_llm_api_latency_metric", "litellm_request_total_latency_metric"),
        "litellm_llm_api_time_to_first_token_metric",
        records_cut_offs=False, failures="litellm_deployment_failure_responses(_total)?",
    ),
    Product(
        "ingress-nginx", "request",
        ("nginx_ingress_controller_request_duration_seconds", "nginx_ingress_controller_response_duration_seconds"),
        "nginx_ingress_controller_header_duration_seconds",
    ),
    Product(
        "OpenTelemetry", "model", (r"\w*gen_ai_client_operation_duration(_seconds)?",),
        r"\w*gen_ai_client_operation_time_to_first_chunk(_seconds)?",
    ),
    Product(
        "OpenTelemetry, at the server", "model", (r"\w*gen_ai_server_request_duration(_seconds)?",),
        r"\w*gen_ai_server_time_to_first_token(_seconds)?", first_output_was_sent=False,
    ),
)  # fmt: skip
NAMELESS = ""  # A query with `sum` or `rate` drops the name.
_ANY_OTHER = re.compile(
    r"(?!.*(gc|first|token|queue|connect))\w*(request|call|operation|llm)\w*(duration|latency)_seconds"
)
_MODEL = ("gen_ai_request_model", "model_name", "requested_model", "model", "gen_ai_response_model", "gen_ai_tool_name")
_ROUTE = ("path", "http_route", "route", "handler", "endpoint")
_STATUS = ("status", "status_code", "code", "http_response_status_code", "exception_status")
_KINDS: Mapping[str, Kind] = {
    "execute_tool": "tool",
    "invoke_agent": "job",
    "invoke_workflow": "job",
    "create_agent": "other",
    "embeddings": "other",
    "retrieval": "other",
}


@dataclass
class Metrics:
    """By the name of each metric, what it has for each set of labels."""

    histograms: dict[str, list[tuple[Labels, Buckets]]] = field(default_factory=lambda: defaultdict(list))
    counters: dict[str, list[tuple[Labels, float]]] = field(default_factory=lambda: defaultdict(list))


class _Subject(NamedTuple):
    kind: Kind
    model: str
    method: str
    route: str
    upstream: str


def series_in(metrics: Metrics) -> list[Series]:
    """Other histograms of requests count only where no known product has any. Raises ValueError."""
    found = [each for product in PRODUCTS for each in _of_a_product(product, metrics)]
    if found:
        return found
    for name, histograms in metrics.histograms.items():
        if name == NAMELESS or _ANY_OTHER.fullmatch(name):
            has_routes = any(_first_of((*_ROUTE, "ingress"), labels) for labels, _ in histograms)
            product = Product(name or "Prometheus", "request" if has_routes else "model", (name,), "-", False)
            found += _of_a_product(product, metrics)
    return found


def _of_a_product(product: Product, metrics: Metrics) -> Iterable[Series]:
    def named(pattern: str) -> list[tuple[Labels, Buckets]]:
        return [each for name, its in metrics.histograms.items() if re.fullmatch(pattern, name) for each in its]

    whole = _by_outcome(next(filter(None, map(named, product.whole)), []), product)
    first_outputs = _by_outcome(named(product.first_output), product)
    timeouts = _timeouts(product, metrics)
    for model in sorted(timeouts.keys() - {subject.model for subject in whole}):
        whole[_Subject("model", model, "", "", "")] = defaultdict(Spread)
    for subject, spreads in whole.items():
        yield Series(
            product.source,
            succeeded=spreads["success"],
            gave_up=spreads["timeout"] + spreads["stopped"] + Spread.of([(0, inf, timeouts[subject.model])]),
            failed=spreads["failure"],
            first_output=first_outputs[subject]["success"] if subject in first_outputs else None,
            records_cut_offs=product.records_cut_offs or timeouts[subject.model] > 0,
            first_output_was_sent=product.first_output_was_sent,
            **subject._asdict(),
        )


def _by_outcome(histograms: Iterable[tuple[Labels, Buckets]], product: Product) -> dict[_Subject, dict[str, Spread]]:
    """Labels such as a pod, a team or a key are added up, and never kept."""
    counts: dict[_Subject, dict[str, Counter[tuple[float, float]]]] = defaultdict(lambda: defaultdict(Counter))
    for labels, buckets in histograms:
        for low, high, count in _intervals(buckets):
            counts[_subject_of(labels, product)][_outcome_of(labels)][low, high] += count  # type: ignore[assignment]
    return {
        subject: defaultdict(Spread, {outcome: _spread_of(each) for outcome, each in by_outcome.items()})
        for subject, by_outcome in counts.items()
    }


def _spread_of(counts: Mapping[tuple[float, float], float]) -> Spread:
    return Spread.of((low, high, count) for (low, high), count in counts.items())


def _intervals(buckets: Buckets) -> Iterable[tuple[float, float, float]]:
    if inf not in buckets:
        raise ValueError('a histogram lacks its last bucket, le="+Inf", so its slowest calls are missing')
    low, before, noise = 0.0, 0.0, 1e-9 * buckets[inf]
    for high, reached in sorted(buckets.items()):
        if reached < before - 0.001 * buckets[inf]:
            raise ValueError(f'the bucket le="{high:g}" holds fewer calls than the one before it')
        if reached > before + noise:
            yield low, high, reached - before
        low, before = high, max(before, reached)


def _timeouts(product: Product, metrics: Metrics) -> Mapping[str, float]:
    """By model."""
    counts: dict[str, float] = defaultdict(float)
    for name, counters in metrics.counters.items():
        for labels, count in counters if product.failures and re.fullmatch(product.failures, name) else ():
            if _outcome_of(labels) == "timeout":
                counts[_first_of(_MODEL, labels)] += count
    return counts


def _subject_of(labels: Labels, product: Product) -> _Subject:
    if product.kind == "request":
        upstream = (labels.get("service") or labels["ingress"]) if "ingress" in labels else ""
        return _Subject("request", "", labels.get("method", ""), _first_of(_ROUTE, labels), upstream)
    operation = labels.get("gen_ai_operation_name", "")
    kind = _KINDS.get(operation, "model")
    model = _first_of(_MODEL, labels)
    return _Subject(kind, model if kind == "model" else f"{operation} {model}".strip(), "", "", "")


def _outcome_of(labels: Labels) -> str:
    status = _first_of(_STATUS, labels).lower().replace("x", "0")
    if status.isdecimal() and len(status) == 3:
        return outcome_of_status(int(status))
    if error := _first_of(("error_type", "exception_class"), labels):
        return failure_called(error)
    return "success"


def _first_of(names: Iterable[str], labels: Labels) -> str:
    """LiteLLM writes a label that it lacks as None."""
    return next((labels[name] for name in names if labels.get(name, "") not in ("", "None")), "")
