"""Finding, by experiment, the settings that are responsible for a failure and values that pass."""

from collections.abc import Callable, Mapping
from typing import Any

from calibrate.check.coverage import keys_of
from calibrate.config import Settings
from calibrate.config.keys import DEFAULTS, KEYS, differences, shown, value_of, with_values
from calibrate.config.loader import WITHOUT_SAFEGUARD
from calibrate.sim.scenario.file import Scenario

# Where the reference values fail too, these are scaled until one passes.
_DIALS = ("watchdog.reminder_interval", "gate.timeout", "health.backend_warning", "session.idle_warning")
_FACTORS = (0.5, 0.25, 0.1, 2, 4)


def remedy(
    scenario: Scenario, settings: Settings, passes: Callable[[Settings], bool], reference: Settings = DEFAULTS
) -> dict[str, Any]:
    """A change under which the scenario was seen to pass, with nothing needless in it. Empty if none was found."""
    keys = keys_of(scenario.world.parts)
    # A safeguard is the last suspect: it could hide the setting that is really wrong.
    suspects = sorted((k for k in differences(settings, reference) if k in keys), key=WITHOUT_SAFEGUARD.__contains__)
    change = {key: value_of(reference, key) for key in suspects}

    def works(values: Mapping[str, Any]) -> bool:
        return passes(with_values(settings, values))

    for key in suspects:
        if works({key: change[key]}):
            return {key: change[key]}
    if len(suspects) < 2 or not works(change):
        dials = [key for key in _DIALS if key in keys]
        turned = (
            {key: _scaled(key, value_of(reference, key) or value_of(DEFAULTS, key), factor) for key in together}
            for factor in _FACTORS
            for together in [*([key] for key in dials), *([dials] if len(dials) > 1 else [])]
        )
        change = next((change | values for values in turned if works(change | values)), {})
    for key in reversed(list(change)):
        if len(change) > 1 and works(rest := {other: change[other] for other in change if other != key}):
            change = rest
    return change


def _scaled(key: str, value: float, factor: float) -> float:
    return max(value * factor, 5) if KEYS[key].is_duration else min(round(value * factor, 3), 0.99)


def spelled(values: Mapping[str, Any]) -> str:
    return " and ".join(f"{key} = {shown(key, value)}" for key, value in values.items())
