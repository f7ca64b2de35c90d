"""Finding, by experiment, the settings that are responsible for a failure and values that pass."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from math import inf
from typing import Any

from calibrate.model.description import Remedy
from calibrate.model.durations import HOUR, MINUTE
from calibrate.model.keys import DEFAULTS, Key, differences, key_named, keys_in, value_of, with_values
from calibrate.model.settings import Settings
from calibrate.rules.finding import Values
from calibrate.sim.parts.catalog import keys_read_by, parts_of
from calibrate.sim.schema import Scenario

FACTORS = (0.5, 0.25, 0.1, 2, 4)
SHORTEST_S, LARGEST_SHARE = 5, 0.99
_DURATIONS = (
    *(float(seconds) for seconds in (5, 10, 15, 20, 30, 45, 60, 90, 120, 150)),
    *(minutes * MINUTE for minutes in (3, 4, 5, 6, 8, 10, 12, 15, 20, 30, 45, 60, 90)),
    *(hours * HOUR for hours in (2, 3, 4, 6, 8, 12, 18, 24, 36, 48, 72, 168)),
)
_COUNTS = (*range(1, 10), *(tens * scale for scale in (1, 10, 100, 1000) for tens in (10, 12, 15, 20, 30, 40, 50, 75)))
_SHARES = tuple(percent / 100 for percent in (2, 4, 6, 8, 10, 12, *range(15, 100, 5)))


def remedy(
    scenario: Scenario, settings: Settings, passes: Callable[[Settings], bool], reference: Settings = DEFAULTS
) -> Values:
    """A change under which the scenario was seen to pass, with nothing needless in it. Empty if none was found."""

    def works(change: Values) -> bool:
        return passes(with_values(settings, change))

    keys = keys_read_by(parts_of(scenario.world), settings)
    if not reference.timers:  # To switch a user's timer off is no remedy.
        keys = [key for key in keys if key.section != "timers"]
    change: Values = next(filter(works, _candidates(keys, settings, reference)), {})
    return fewest(change, works, reversed(list(change)))


def fewest(change: Values, works: Callable[[Values], bool], keys: Iterable[str]) -> Values:
    """A change that works, less each of the keys in turn that it can do without."""
    for key in keys:
        rest = {other: value for other, value in change.items() if other != key}
        if rest and works(rest):
            change = rest
    return change


def nearest(change: Values, settings: Settings, passes: Callable[[Settings], bool]) -> Values:
    """The change, with each number brought as near to its present value as a round one can be and still pass."""
    change = dict(change)
    for name in change:
        failing, passing = -1, len(rungs := _rungs_between(name, value_of(settings, name), change[name]))
        while passing - failing > 1:
            # Where "off" passed, a finite value is probably near, so the search starts at that end.
            middle = (failing + passing) // 2 if change[name] is not None else min(2 * failing + 2, passing - 1)
            candidate = with_values(settings, change | {name: rungs[middle]})
            if _is_consistent(candidate) and passes(candidate):
                passing, change[name] = middle, rungs[middle]
            else:
                failing = middle
    return change


def _rungs_between(name: str, present: Any, passing: Any) -> list[float]:
    """From the present value towards the one that passes. A limit that is off is put right by its default."""
    about = key_named(name).about
    if not about.is_number or present is None:
        return []
    ladder: Sequence[float] = _DURATIONS if about.is_duration else _SHARES if about.kind == "share" else _COUNTS
    low, high = sorted((present, inf if passing is None else passing))
    between = [rung for rung in ladder if low < rung < high and (rung > 1 or about.kind != "streak")]
    return between if low == present else between[::-1]


def _is_consistent(settings: Settings) -> bool:
    bounded = [key for key in keys_in(settings) if key.about.at_most]
    return all(value_of(settings, key.name) <= value_of(settings, key.about.at_most or "") for key in bounded)


def _candidates(keys: Sequence[Key], settings: Settings, reference: Settings) -> Iterator[Values]:
    """The plainest first: one setting back at its reference value, then all of them, then values scaled from those."""
    changed = differences(settings, reference)
    # A safeguard is the last suspect: it could hide the setting that is really wrong.
    suspects = sorted((key for key in keys if key.name in changed), key=_can_hide_a_fault)
    restored = {key.name: value_of(reference, key.name) for key in suspects}
    for name, value in restored.items():
        yield {name: value}
    if len(restored) > 1:
        yield restored

    scalable = [key for key in keys if key.about.remedy is Remedy.SCALE_FIRST]
    scalable += [key for key in keys if key.about.remedy is Remedy.SCALE]
    for factor in FACTORS:
        scaled = {key.name: _scaled(key, reference, factor) for key in scalable}
        for name, value in scaled.items():
            yield restored | {name: value}
        if len(scaled) > 1:
            yield restored | scaled


def _can_hide_a_fault(key: Key) -> bool:
    return key.about.safeguard is not None and key.about.safeguard.assumed_missing


def _scaled(key: Key, reference: Settings, factor: float) -> float:
    value: float = value_of(reference, key.name) or value_of(DEFAULTS, key.name)
    if key.about.is_duration:
        return max(value * factor, SHORTEST_S)
    return min(round(value * factor, 3), LARGEST_SHARE)
