"""What a simulated backend is given: its workload, its faults and its replies, each checked."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike, fspath
from os.path import isfile
from typing import Any

from pydantic import Field, ValidationError

from calibrate.errors import InputError, did_you_mean
from calibrate.model.distributions import BadDistribution, Distribution, parse_distribution
from calibrate.model.durations import parse_duration
from calibrate.sim.schema import Fault
from calibrate.text import listed, quoted
from pytest_calibrate.model.exchange import Reply, Request, ToolUse

OF_A_STREAM = ("stream_cut", "stream_error")
OF_CONNECTING = ("connection_refused", "connection_hung")
FAULTS = (
    *("call_slow", "call_hung", "call_fails", "keep_alives", "stream_stalls", "model_outage", "model_repeats"),
    *(*OF_A_STREAM, "connection_reset", *OF_CONNECTING, "rate_limit"),
)

Said = str | Reply | ToolUse | Sequence[ToolUse]
Replies = Sequence[Said] | Callable[[Request], Said]


class BackendFault(Fault):
    status: int | None = Field(default=None, ge=400, le=599)  # type: ignore[assignment]
    per_minute: int = Field(default=60, ge=1)

    @property
    def answers_with(self) -> int:
        usual = 503 if self.kind == "model_outage" else 500
        return self.status or (usual if self.retry_after is None else 429)


def fault_of(table: Mapping[str, Any]) -> BackendFault:
    try:
        fault = BackendFault.model_validate(table)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        raise InputError(f"faults: {quoted(table)}: {'.'.join(map(str, error['loc']))}: {error['msg']}") from None
    if fault.kind not in FAULTS:
        hint = did_you_mean(fault.kind, FAULTS) or f"; a backend has {listed(FAULTS)}"
        raise InputError(f"faults: no fault is called {quoted(fault.kind)}{hint}")
    return fault


def seconds_of(key: str, given: float | str) -> float:
    try:
        return parse_duration(given)
    except ValueError as error:
        raise InputError(f"{key}: {error}") from None


def distribution_of(key: str, given: object) -> Distribution:
    """A path stands for the calls in that log."""
    if isinstance(given, PathLike):
        given = {"dist": "observed", "log": fspath(given)}
    try:
        return parse_distribution(given)
    except BadDistribution as error:
        hint = "; give a log as a Path" if isinstance(given, str) and isfile(given) else ""
        raise InputError(f"{'.'.join((key, *error.within))}: {error}{hint}") from None


def reply_of(said: object) -> Reply:
    if isinstance(said, Reply):
        return said
    if isinstance(said, str):
        return Reply(said)
    calls: Sequence[Any] = said if isinstance(said, list | tuple) else [said]
    if not all(isinstance(call, ToolUse) for call in calls):
        raise InputError(f"replies: {quoted(said)} is not a text, a ToolUse, a list of those calls or a Reply")
    if not all(isinstance(call.arguments, Mapping) for call in calls):
        raise InputError(f"replies: the arguments of a ToolUse are a dict, and not as in {quoted(said)}")
    return Reply(calls=tuple(calls))
