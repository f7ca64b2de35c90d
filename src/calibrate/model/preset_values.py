"""Completing a config's timers from their presets."""

from collections.abc import Iterator, Mapping
from typing import Any

from calibrate.model.keys import with_its_rival
from calibrate.model.timers.timer import Timer
from calibrate.sources.origin import Origin


def preset_values(timers: Mapping[str, Timer], sources: Mapping[str, Origin]) -> Iterator[tuple[str, Any]]:
    """For each key that no source sets."""
    for name, timer in timers.items():
        prefix = f"timers.{name}."
        # A variable replaces one value of a back-off, and a `backoff` in a file replaces all of it.
        of_backoff = [sources.get(f"{prefix}backoff.{key}") for key in vars(timer.backoff)]
        has_its_own_backoff = any(origin and not origin.variable for origin in of_backoff)
        values = {}
        for key, value in timer.quirks.values.items():
            is_set = any(each in sources for each in with_its_rival(prefix + key))
            if not is_set and not (key.startswith("backoff.") and has_its_own_backoff):
                values[key] = value
        if timer.quirks.pause_growth and f"{prefix}backoff.max" not in sources:
            values["backoff.max"] = timer.quirks.pause_growth * values.get("backoff.first", timer.backoff.first) or None
        # A config can be resolved again after more is laid over it, and the preset's count must then give way.
        for given, other in (("retries", "attempts"), ("attempts", "retries")):
            if prefix + given in sources and prefix + other not in sources:
                values[other] = None
        yield from ((prefix + key, value) for key, value in values.items())
