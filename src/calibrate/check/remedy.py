"""Finding, by experiment, the settings that are responsible for a failure and values that pass."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from calibrate.config import Settings
from calibrate.config.description import Remedy
from calibrate.config.keys import DEFAULTS, Key, differences, spelled, value_of, with_values
from calibrate.sim.parts.catalog import keys_read_by, parts_of
from calibrate.sim.scenario.schema import Scenario

Values = dict[str, Any]
FACTORS = (0.5, 0.25, 0.1, 2, 4)
SHORTEST_S, LARGEST_SHARE = 5, 0.99


def remedy(
    scenario: Scenario, settings: Settings, passes: Callable[[Settings], bool], reference: Settings = DEFAULTS
) -> Values:
    """A change under which the scenario was seen to pass, with nothing needless in it. Empty if none was found."""

    def works(change: Values) -> bool:
        return passes(with_values(settings, change))

    keys = keys_read_by(parts_of(scenario.world), settings)
    change = next(filter(works, _candidates(keys, settings, reference)), {})
    for name in reversed(list(change)):
        rest = {other: value for other, value in change.items() if other != name}
        if rest and works(rest):
            change = rest
    return change


def culprits(change: Values, settings: Settings) -> str:
    """The settings that a remedy changes, as they are now."""
    return spelled({name: value_of(settings, name) for name in change}) or "This config"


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
