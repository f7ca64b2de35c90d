"""What a span means, by the GenAI conventions of OpenTelemetry, or by those of OpenInference or Langfuse."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from calibrate.logs.calls import of_arguments, of_result
from calibrate.logs.failures import failure_called

_OPERATIONS = {
    **dict.fromkeys(("chat", "text_completion", "generate_content", "embeddings", "llm", "embedding"), "model"),
    "generation": "model",
    **dict.fromkeys(("execute_tool", "tool"), "tool"),
    **dict.fromkeys(("invoke_agent", "agent"), "agent"),
    **dict.fromkeys(("invoke_workflow", "chain"), "workflow"),
    **dict.fromkeys(("create_agent", "retrieval", "retriever", "reranker", "guardrail", "evaluator", "prompt"), ""),
}
_LANGFUSE = "langfuse.observation."
# Best first.
_KINDS = ("gen_ai.operation.name", "openinference.span.kind", "traceloop.span.kind", f"{_LANGFUSE}type")
_NAMES = {
    "model": (
        "gen_ai.request.model",
        "llm.model_name",
        "llm.request.model_name",
        "gen_ai.response.model",
        f"{_LANGFUSE}model.name",
    ),
    "tool": ("gen_ai.tool.name", "tool.name"),
    "agent": ("gen_ai.agent.name", "agent.name"),
}
_PROVIDERS = ("gen_ai.provider.name", "gen_ai.system", "llm.provider", "llm.system")
_ARGUMENTS = (
    "gen_ai.tool.call.arguments",
    "input.value",
    "tool_arguments",
    "gcp.vertex.agent.tool_call_args",
    f"{_LANGFUSE}input",
)
_RESULTS = (
    "gen_ai.tool.call.result",
    "output.value",
    "tool_response",
    "gcp.vertex.agent.tool_response",
    f"{_LANGFUSE}output",
)
_ANSWERS = frozenset(("final_result", "output.value", f"{_LANGFUSE}output"))
FIRST_CHUNK, ERROR_TYPE = "gen_ai.response.time_to_first_chunk", "error.type"
_LEVEL, _MESSAGE, _FIRST_OUTPUT_AT = (_LANGFUSE + name for name in ("level", "status_message", "completion_start_time"))
_DESCRIBING = (*_KINDS, *sum(_NAMES.values(), ()), *_PROVIDERS)
ATTRIBUTES = frozenset(
    (*_DESCRIBING, *_ARGUMENTS, *_RESULTS, *_ANSWERS, FIRST_CHUNK, ERROR_TYPE, _LEVEL, _MESSAGE, _FIRST_OUTPUT_AT)
)
"""All that is read of a span's attributes."""

_ID = re.compile(r"(?<![0-9a-z])(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{16,}|\d{9,})(?![0-9a-z])", re.I)
_LONGEST_NAME = 80


@dataclass(slots=True)
class Span:
    """`kind` is model, tool, agent, workflow or empty. `args` and `result` are fingerprints, and empty if unknown.

    `outcome` is empty where the span has no status, which a run that was cancelled has not either.
    """

    parent: str
    label: str
    start_s: float
    duration_s: float
    outcome: str
    kind: str = ""
    name: str = ""
    provider: str = ""
    first_output_s: float | None = None
    args: str = ""
    result: str = ""
    has_answer: bool = False


def span_of(
    parent: str, label: str, start_s: float, duration_s: float, outcome: str, attributes: Mapping[str, Any]
) -> Span:
    if not duration_s >= 0 or not start_s > 0:
        raise ValueError("a span has no start, or ends before it")
    has_an_error = ERROR_TYPE in attributes or attributes.get(_LEVEL) == "ERROR"
    if has_an_error and outcome not in ("timeout", "stopped"):
        outcome = failure_called(str(attributes.get(ERROR_TYPE, "")), str(attributes.get(_MESSAGE, "")))
    label, kind, name, provider = _described(label, *map(attributes.get, _DESCRIBING))
    span = Span(parent, label, start_s, duration_s, outcome, kind, name, provider)
    if kind == "model":
        if 0 <= (seconds := _first_output_s(attributes, start_s)) <= duration_s:
            span.first_output_s = seconds
    elif kind == "tool":
        span.args = of_arguments(_first(attributes, _ARGUMENTS))
        span.result = of_result(_first(attributes, _RESULTS))
    else:
        span.has_answer = not _ANSWERS.isdisjoint(attributes)
    return span


def epoch_of(text: str) -> float:
    moment = datetime.fromisoformat(text)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _first_output_s(attributes: Mapping[str, Any], start_s: float) -> float:
    """Negative if unknown. Langfuse's SDKs write the time as JSON, in quotes."""
    if FIRST_CHUNK in attributes:
        return float(attributes[FIRST_CHUNK])
    if _FIRST_OUTPUT_AT in attributes:
        return epoch_of(attributes[_FIRST_OUTPUT_AT].strip('"')) - start_s
    return -1


@lru_cache(maxsize=8192)
def _described(label: str, *values: Any) -> tuple[str, str, str, str]:
    """Its label, kind, name and provider. A million spans have few of these, and so share the same texts."""
    attributes = {key: value for key, value in zip(_DESCRIBING, values, strict=True) if value is not None}
    kind = _OPERATIONS.get(str(_first(attributes, _KINDS)).strip().lower())
    if kind is None:  # Older spans name no operation, and newer ones may name one that we do not know.
        kind = next((kind for kind in ("tool", "model") if _first(attributes, _NAMES[kind])), "")
    name, provider = _first(attributes, _NAMES.get(kind, ())) or label, _first(attributes, _PROVIDERS) or ""
    return _without_ids(label), kind, _without_ids(str(name)), _without_ids(str(provider))


def _first(attributes: Mapping[str, Any], keys: Sequence[str]) -> Any:
    for key in keys:
        if key in attributes:
            return attributes[key]
    return None


def _without_ids(name: str) -> str:
    return _ID.sub("*", name)[:_LONGEST_NAME]
