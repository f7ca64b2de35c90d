"""Searching schedules of faults for one that the user's code does not survive."""

from collections.abc import Callable, Sequence
from typing import Any

import pytest
from hypothesis import HealthCheck, Phase, Verbosity, given, settings
from hypothesis import seed as seeded
from hypothesis import strategies as st

from calibrate.errors import InputError
from calibrate.model.durations import parse_duration
from pytest_calibrate.fleet.workload import FAULTS, fault_of

Schedule = list[dict[str, Any]]
Trial = Callable[[Schedule], object]
Finding = tuple[Schedule, BaseException]
_FAILED = (AssertionError, pytest.fail.Exception)
# Each choice lists the mildest first, which is where shrinking leads.
_ANY = {"rate": (0.5, 0.1)}
_VARIATIONS: dict[str, dict[str, tuple[object, ...]]] = {
    "call_slow": {"factor": (10, 50)},
    "call_fails": {"retry_after": ("5s", "50s", "5m")},
    "keep_alives": {"every": ("5s", "2m")},
    "rate_limit": {"per_minute": (10, 1)},
}
_ALONE = {"rate_limit": {"per_minute": 1}}  # Or a few jobs would never meet it.


def fault_schedules(
    *, within: float | str = "1h", kinds: Sequence[str] = FAULTS, most: int = 4
) -> st.SearchStrategy[Schedule]:
    """Values for `faults=`. Each fault begins `within` that time, and lasts no longer than it."""
    if isinstance(kinds, str) or not kinds:
        raise InputError(f'kinds is a list of one or more, such as ["call_hung"], and not {kinds!r}')
    span_s = max(int(parse_duration(within)), 1)

    def faults_of(kind: str) -> st.SearchStrategy[dict[str, Any]]:
        fault_of({"kind": kind})
        times = {"at": st.integers(0, span_s), "lasts": st.integers(1, span_s)}
        variations = {key: st.sampled_from(values) for key, values in (_VARIATIONS.get(kind, {}) | _ANY).items()}
        return st.fixed_dictionaries({"kind": st.just(kind), **times}, optional=variations)

    return st.lists(st.one_of([faults_of(kind) for kind in kinds]), max_size=most)


def smallest_failure(
    trial: Trial,
    *,
    seed: int,
    examples: int = 50,
    within: float | str = "1h",
    kinds: Sequence[str] = FAULTS,
    most: int = 4,
) -> Finding | None:
    """`trial` fails by an `assert`. The last call to it is with the schedule that is returned.

    Chance can miss a whole kind of fault, so each is first tried alone, for all of the time.
    """
    schedules = fault_schedules(within=within, kinds=kinds, most=most)
    if failure := _failure(trial, []):
        return [], failure
    for kind in kinds:
        faults = [{"kind": kind, "at": 0, "lasts": parse_duration(within), **_ALONE.get(kind, {})}]
        if _failure(trial, faults):
            alone = fault_schedules(within=within, kinds=[kind], most=1)
            return _pruned(trial, _searched(trial, alone, examples, seed) or faults)
    found = _searched(trial, schedules, examples, seed)
    return None if found is None else _pruned(trial, found)


def _failure(trial: Trial, faults: Schedule) -> BaseException | None:
    try:
        if trial(faults) is not None:
            raise InputError("the function that fleet_search is given must `assert` what should hold, and return None")
    except _FAILED as failure:
        return failure
    return None


def _pruned(trial: Trial, faults: Schedule) -> Finding:
    """Hypothesis can leave a fault that plays no part."""
    for at in range(len(faults)):
        if _failure(trial, fewer := faults[:at] + faults[at + 1 :]):
            return _pruned(trial, fewer)
    return faults, _failure(trial, faults) or AssertionError(
        "It passed when it was run again, so it is not repeatable."
    )


def _searched(trial: Trial, schedules: st.SearchStrategy[Schedule], examples: int, seed: int) -> Schedule | None:
    tried: list[Schedule] = []

    @seeded(seed)
    @settings(
        max_examples=examples,
        database=None,
        deadline=None,
        derandomize=False,
        phases=(Phase.generate, Phase.shrink),
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    @given(schedules)
    def search(faults: Schedule) -> None:
        tried[:] = [faults]
        if _failure(trial, faults):
            raise AssertionError

    try:
        search()
    except AssertionError:
        return tried[0]
    return None
