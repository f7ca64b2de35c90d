"""Settings by dotted key, such as `gate.timeout`."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import reduce
from typing import Any

from calibrate.config.durations import HOUR, exact, plain_number
from calibrate.config.settings import Settings

DEFAULTS = Settings()
_COUNTED_IN_SECONDS = ("gate.timeout", "session.", "turn.")


@dataclass(frozen=True, kw_only=True)
class Key:
    name: str
    kind: str
    meaning: str
    variable: str | None = None
    unit: str = "s"
    choices: tuple[str, ...] = ()

    @property
    def is_duration(self) -> bool:
        return self.kind in ("duration", "delay", "limit")

    @property
    def can_be_off(self) -> bool:
        return self.kind in ("limit", "cap", "streak")


def _keys(section: Any, prefix: str = "") -> Iterator[Key]:
    for field in fields(section):
        if is_dataclass(inner := getattr(section, field.name)):
            yield from _keys(inner, f"{field.name}.")
        else:
            yield Key(name=prefix + field.name, **field.metadata)


KEYS = {key.name: key for key in _keys(DEFAULTS)}


def section_of(key: str) -> str:
    return key.partition(".")[0]


def value_of(settings: Settings, key: str) -> Any:
    return reduce(getattr, key.split("."), settings)


def with_values(settings: Settings, values: Mapping[str, Any]) -> Settings:
    """A copy with these parsed values in place."""
    for key, value in values.items():
        section, _, name = key.partition(".")
        settings = replace(
            settings, **{section: replace(getattr(settings, section), **{name: value}) if name else value}
        )
    return settings


def differences(settings: Settings, base: Settings = DEFAULTS) -> dict[str, Any]:
    """The values of `settings` that are not those of `base`."""
    return {key: value for key in KEYS if (value := value_of(settings, key)) != value_of(base, key)}


def stored(key: str, value: Any) -> Any:
    """The value as a TOML file holds it."""
    if value is None:
        return "off"
    if KEYS[key].kind == "durations":
        return {name: exact(seconds) for name, seconds in value.items()}
    if KEYS[key].is_duration and key.startswith(_COUNTED_IN_SECONDS) and value < HOUR:
        return plain_number(value) + "s"
    if KEYS[key].is_duration:
        return exact(value)
    return list(value) if isinstance(value, tuple) else value


def shown(key: str, value: Any) -> str:
    """The value for a message. One that may hold a secret is withheld."""
    if value is None and not KEYS[key].can_be_off:
        return "unset"
    if KEYS[key].kind == "secret" and value != value_of(DEFAULTS, key):
        return "(set)"
    plain = stored(key, value)
    return plain if isinstance(plain, str) else json.dumps(plain)
