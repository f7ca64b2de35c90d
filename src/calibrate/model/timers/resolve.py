"""Completing a config's timers: from the container's fields, and then from each preset."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from calibrate.errors import InputError
from calibrate.model.keys import key_named, with_its_rival, with_values
from calibrate.model.timers.fields import Reading, readings
from calibrate.model.timers.problems import problems

if TYPE_CHECKING:
    from calibrate.model.loader import Config


def resolved(config: "Config") -> "Config":
    """Raises `InputError`, with the file and the line, if the timers make no sense."""
    for name, timer in config.settings.timers.items():
        for reading in readings(timer.preset, config.fields):
            config = _with_reading(config, name, reading)
    config = replace(config, settings=with_values(config.settings, dict(_preset_values(config))))
    for name, keys, cause in problems(config.settings.timers):
        key = next((key for each in keys if (key := f"timers.{name}.{each}") in config.sources), f"timers.{name}")
        raise InputError(f"{config.place_of(key)}: {key}: {cause}")
    return config


def _with_reading(config: "Config", name: str, reading: Reading) -> "Config":
    """What is deployed wins over a TOML file, even where that is the platform's default. A mapped variable wins too."""
    keys, field = with_its_rival(f"timers.{name}.{reading.key}"), reading.fields[0]
    if any(key in config.variables for key in keys):
        return config
    config = replace(config, sources={key: place for key, place in config.sources.items() if key not in keys})
    return config.with_deployed(keys[0], reading.value, field, config.fields[field])


def fields_read(config: "Config") -> Iterator[str]:
    """The names of the container's fields that its timers took."""
    for name, timer in config.settings.timers.items():
        for reading in readings(timer.preset, config.fields):
            if config.source_of(f"timers.{name}.{reading.key}").variable == reading.fields[0]:
                yield from (each for each in reading.fields if each in config.fields)


def _is_set(config: "Config", name: str, key: str) -> bool:
    """A variable replaces one value of a back-off, and a `backoff` in a file replaces all of it."""
    prefix = f"timers.{name}."
    if key.startswith("backoff."):
        places = [place for other, place in config.sources.items() if other.startswith(f"{prefix}backoff.")]
        if not all(place.variable for place in places):
            return True
    return any(each in config.sources for each in with_its_rival(prefix + key))


def _preset_values(config: "Config") -> Iterator[tuple[str, Any]]:
    for name, timer in config.settings.timers.items():
        for key, value in timer.quirks.values.items():
            if not _is_set(config, name, key):
                yield key_named(f"timers.{name}.{key}").name, value
        # A config can be resolved again after more is laid over it, and the preset's count must then give way.
        for given, other in (("retries", "attempts"), ("attempts", "retries")):
            if f"timers.{name}.{given}" in config.sources and f"timers.{name}.{other}" not in config.sources:
                yield f"timers.{name}.{other}", None
