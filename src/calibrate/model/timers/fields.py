"""The timers that are fields of a container: what each preset reads there."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from math import ceil
from typing import Any

from calibrate.errors import InputError
from calibrate.model.durations import parse_duration
from calibrate.model.values import SHORTEST_S
from calibrate.sources.fields import (
    BACKOFF_LIMIT,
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


def _number(fields: Fields, name: str) -> float:
    field = fields[name]
    try:
        return parse_duration(field.value)
    except ValueError:
        raise InputError(f"{field.source}: {name}: expected a number or a duration") from None


def _grace(name: str) -> Callable[[Fields], Iterator[Reading]]:
    def read(fields: Fields) -> Iterator[Reading]:
        if name in fields:
            yield Reading("timeout", max(_number(fields, name) - pre_stop_s(fields), SHORTEST_S), (name, PRE_STOP))

    return read


def pre_stop_s(fields: Fields) -> float:
    """A sleep before the signal to stop uses up the same grace period, while the worker still takes jobs."""
    return _number(fields, PRE_STOP) if PRE_STOP in fields else 0.0


def _probe(fields: Fields, name: str) -> float:
    """Kubernetes takes 0 in a probe for its default."""
    return _number(fields, name) or float(PLATFORM_DEFAULTS[name])


def _liveness(fields: Fields) -> Iterator[Reading]:
    """From the last probe that passed, it takes `failureThreshold` more, and the last one's timeout."""
    if PERIOD in fields:
        timeout = _probe(fields, THRESHOLD) * _probe(fields, PERIOD) + _probe(fields, PROBE_TIMEOUT)
        yield Reading("timeout", timeout, (THRESHOLD, PERIOD, PROBE_TIMEOUT))
        yield Reading("heartbeat", _probe(fields, PERIOD), (PERIOD,))


def threshold_for(timeout: float, fields: Fields) -> int:
    """The least `failureThreshold` that gives a liveness probe this much patience."""
    return max(ceil((timeout - _probe(fields, PROBE_TIMEOUT)) / _probe(fields, PERIOD) - 1e-9), 1)


def _job(fields: Fields) -> Iterator[Reading]:
    if BACKOFF_LIMIT not in fields:
        return
    yield Reading("retries", int(_number(fields, BACKOFF_LIMIT)), (BACKOFF_LIMIT,))
    given = [name for name in (JOB_DEADLINE, POD_DEADLINE) if name in fields]
    if name := min(given, key=lambda each: _number(fields, each), default=None):
        yield Reading("timeout", max(_number(fields, name), SHORTEST_S), (name,))
        yield Reading("over_all_attempts", name == JOB_DEADLINE, (name,))


_READERS: Mapping[str | None, Callable[[Fields], Iterator[Reading]]] = {
    "kubernetes-grace": _grace(GRACE),
    "compose-grace": _grace(STOP_GRACE),
    "kubernetes-liveness": _liveness,
    "kubernetes-job": _job,
}


def readings(preset: str | None, fields: Fields) -> list[Reading]:
    return list(_READERS[preset](fields)) if preset in _READERS else []
