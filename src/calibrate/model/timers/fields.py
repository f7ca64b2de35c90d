"""The timers that are fields of a container: how a preset reads them, and how a new value is written there."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import ceil
from typing import Any

from calibrate.errors import InputError
from calibrate.model.durations import SHORTEST_S, parse_duration
from calibrate.sources.fields import (
    BACKOFF_LIMIT,
    BACKOFF_LIMIT_PER_INDEX,
    GRACE,
    JOB_DEADLINE,
    PERIOD,
    PLATFORM_DEFAULTS,
    POD_DEADLINE,
    PRE_STOP,
    PROBE_TIMEOUT,
    STOP_GRACE,
    THRESHOLD,
)
from calibrate.sources.variables import Variable

Fields = Mapping[str, Variable]


@dataclass(frozen=True)
class Reading:
    """The value of a timer's key, and the fields that gave it. The first is the one to change."""

    key: str
    value: Any
    fields: tuple[str, ...]


def pod_grace(fields: Fields) -> Iterator[Reading]:
    if GRACE in fields:
        left_s = _number(fields, GRACE) - pre_stop_s(fields)
        yield Reading("timeout", max(left_s, SHORTEST_S), (GRACE, PRE_STOP))


def service_grace(fields: Fields) -> Iterator[Reading]:
    if STOP_GRACE in fields:
        yield Reading("timeout", max(_number(fields, STOP_GRACE), SHORTEST_S), (STOP_GRACE,))


def liveness(fields: Fields) -> Iterator[Reading]:
    """Probes run one after another, so each failure takes a period or a timeout, whichever is longer."""
    if PERIOD in fields:
        shorter, longer = _probe_times(fields)
        yield Reading("timeout", _probe(fields, THRESHOLD) * longer + shorter, (THRESHOLD, PERIOD, PROBE_TIMEOUT))
        yield Reading("heartbeat", _probe(fields, PERIOD), (PERIOD,))


def job(fields: Fields) -> Iterator[Reading]:
    if BACKOFF_LIMIT not in fields:
        return
    limit = BACKOFF_LIMIT_PER_INDEX if BACKOFF_LIMIT_PER_INDEX in fields else BACKOFF_LIMIT
    yield Reading("retries", int(_number(fields, limit)), (limit,))
    given = [name for name in (JOB_DEADLINE, POD_DEADLINE) if name in fields]
    if name := min(given, key=lambda each: _number(fields, each), default=None):
        yield Reading("timeout", max(_number(fields, name), SHORTEST_S), (name,))
        yield Reading("over_all_attempts", name == JOB_DEADLINE, (name,))


def pre_stop_s(fields: Fields) -> float:
    """A sleep before the signal to stop uses up the same grace period. One of unknown length counts as none."""
    if PRE_STOP not in fields or fields[PRE_STOP].value is None:
        return 0.0
    return _number(fields, PRE_STOP)


def number_for(name: str, seconds: float, fields: Fields) -> int:
    """The least value of this field that gives its timer so many seconds."""
    if name == THRESHOLD:
        shorter, longer = _probe_times(fields)
        return max(ceil((seconds - shorter) / longer - 1e-9), 1)
    if name == GRACE:
        seconds += pre_stop_s(fields)
    return ceil(seconds - SHORTEST_S - 1e-9)  # A field of 0 is read as the shortest duration.


def _number(fields: Fields, name: str) -> float:
    field = fields[name]
    try:
        return parse_duration(field.value)
    except ValueError:
        raise InputError(f"{field.source}: {name}: expected a number or a duration") from None


def _probe(fields: Fields, name: str) -> float:
    """Kubernetes takes 0 in a probe for its default."""
    return _number(fields, name) or float(PLATFORM_DEFAULTS[name])


def _probe_times(fields: Fields) -> list[float]:
    return sorted(_probe(fields, name) for name in (PERIOD, PROBE_TIMEOUT))
