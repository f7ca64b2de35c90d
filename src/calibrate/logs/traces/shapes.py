"""The shapes in which spans are exported: OTLP (Tempo's too), Jaeger, Langfuse and Python's console exporter."""

from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from calibrate.logs.columns import normal
from calibrate.logs.failures import failure_called
from calibrate.logs.span import ATTRIBUTES, FIRST_CHUNK, Span, epoch_of, span_of

Raw = Mapping[str, Any]
Parsed = tuple[str, str, Span]
"""The id of its trace, its own id, and the span."""
Parser = Callable[[Raw], Parsed]

_DEEPEST_ENVELOPE = 5
_STATUSES = {1: "success", "STATUS_CODE_OK": "success", "OK": "success"}
_STATUSES |= {2: "failure", "STATUS_CODE_ERROR": "failure", "ERROR": "failure"}
_FIRST_TOKEN_EVENT = "First Token Stream Event"
_LANGFUSE_KEYS = ({"traceId", "startTime", "type", "id"}, {"trace_id", "start_time", "type", "id"})
_in_snake_case = lru_cache(maxsize=256)(normal)


def batches_in(value: Any, depth: int = 0) -> Iterator[tuple[Parser, list[Raw]]]:
    """The spans in a JSON value, bare or in an envelope, with the function that reads one."""
    if isinstance(value, dict):
        if isinstance(resources := value.get("resourceSpans", value.get("batches")), list):
            for resource in resources:
                for scope in resource.get("scopeSpans") or resource.get("instrumentationLibrarySpans") or ():
                    yield _otlp, scope.get("spans") or []
            return
        if "traceID" in value and isinstance(value.get("spans"), list):
            yield _jaeger, value["spans"]
            return
        if any(value.keys() >= keys for keys in _LANGFUSE_KEYS):
            yield _langfuse, [value]
            return
        if value.keys() >= {"context", "start_time", "attributes"}:
            yield _console, [value]
            return
    if depth < _DEEPEST_ENVELOPE and isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from batches_in(inner, depth + 1)


def _otlp(raw: Raw) -> Parsed:
    attributes = {}
    for attribute in raw.get("attributes") or ():
        if attribute["key"] in ATTRIBUTES:
            for value in attribute["value"].values():  # It has one, under the name of its type.
                attributes[attribute["key"]] = value
    start = int(raw["startTimeUnixNano"])  # Subtracted as integers, since they exceed what a float holds exactly.
    status, events = raw.get("status"), raw.get("events") or ()
    outcome = _STATUSES.get(status.get("code"), "") if status else ""
    if status and outcome == "failure":
        types = (each["value"] for event in events for each in event.get("attributes") or () if _is_type(each))
        outcome = failure_called(status.get("message") or "", *map(str, types))
    for event in events:
        if event.get("name") == _FIRST_TOKEN_EVENT:
            attributes.setdefault(FIRST_CHUNK, (int(event["timeUnixNano"]) - start) / 1e9)
    duration_s = (int(raw["endTimeUnixNano"]) - start) / 1e9
    span = span_of(
        (raw.get("parentSpanId") or "").lower(), raw.get("name") or "", start / 1e9, duration_s, outcome, attributes
    )
    return raw.get("traceId", "").lower(), raw.get("spanId", "").lower(), span


def _is_type(attribute: Raw) -> bool:
    return bool(attribute["key"] == "exception.type")


def _jaeger(raw: Raw) -> Parsed:
    tags = {tag["key"]: tag.get("value") for tag in raw.get("tags") or ()}
    outcome = "failure" if tags.get("error") in (True, "true") else _STATUSES.get(tags.get("otel.status_code"), "")
    fields = [(log, each) for log in raw.get("logs") or () for each in log.get("fields") or ()]
    if outcome == "failure":
        types = (str(each["value"]) for _, each in fields if _is_type(each))
        outcome = failure_called(tags.get("otel.status_description") or "", *types)
    for log, each in fields:
        if each.get("value") == _FIRST_TOKEN_EVENT:
            tags.setdefault(FIRST_CHUNK, (log["timestamp"] - raw["startTime"]) / 1e6)
    parents = [each["spanID"] for each in raw.get("references") or () if each.get("refType") == "CHILD_OF"]
    parent = parents[0] if parents else raw.get("parentSpanID") or ""
    span = span_of(parent.lower(), raw["operationName"], raw["startTime"] / 1e6, raw["duration"] / 1e6, outcome, tags)
    return raw["traceID"].lower(), raw["spanID"].lower(), span


def _langfuse(exported: Raw) -> Parsed:
    """Its `latency` is in milliseconds in some exports and in seconds in others, so the times are used."""
    raw = {_in_snake_case(key): value for key, value in exported.items() if value not in (None, "")}
    attributes = {f"langfuse.observation.{key}": value for key, value in raw.items()}
    if model := raw.get("model") or raw.get("provided_model_name"):
        attributes["langfuse.observation.model.name"] = model
    start = epoch_of(raw["start_time"])
    if "end_time" in raw:
        duration_s, outcome = epoch_of(raw["end_time"]) - start, ""
    else:  # An event, or something that never ended.
        duration_s, outcome = 0.0, "unknown"
    span = span_of(raw.get("parent_observation_id", ""), raw.get("name", ""), start, duration_s, outcome, attributes)
    return raw["trace_id"], raw["id"], span


def _console(raw: Raw) -> Parsed:
    start, status = epoch_of(raw["start_time"]), raw.get("status") or {}
    outcome = _STATUSES.get(status.get("status_code"), "")
    if outcome == "failure":
        outcome = failure_called(status.get("description") or "")
    duration_s = epoch_of(raw["end_time"]) - start
    span = span_of(raw.get("parent_id") or "", raw["name"], start, duration_s, outcome, raw["attributes"] or {})
    return raw["context"]["trace_id"], raw["context"]["span_id"], span
