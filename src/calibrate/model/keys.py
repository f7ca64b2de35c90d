"""Settings by dotted key, such as `gate.timeout` or `session.backend_deadlines.codex`.

A section can hold settings, further sections, and tables whose entries the user names. So the set of keys belongs to a
config: `keys_in` lists it, and `find_key` also knows the keys that a config could have.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from typing import Any, TypeVar

from calibrate.errors import did_you_mean
from calibrate.model.description import Description
from calibrate.model.durations import HOUR, exact, plain_number
from calibrate.model.settings import Settings
from calibrate.model.timers.timer import TimerTable

DEFAULTS = Settings()
Root = TypeVar("Root")


class UserName(str):
    """A step of a key's path that the user chose. Unlike our own words, it keeps its letter case."""


@dataclass(frozen=True)
class Key:
    path: tuple[str, ...]
    about: Description

    @property
    def name(self) -> str:
        return ".".join(self.path)

    @property
    def section(self) -> str:
        return self.path[0]

    @property
    def table(self) -> str | None:
        """For an entry, the key of its table."""
        depth = next((n for n, step in enumerate(self.path) if isinstance(step, UserName)), None)
        return None if depth is None else ".".join(self.path[:depth])


def keys_in(section: Any, path: tuple[str, ...] = ()) -> Iterator[Key]:
    """The keys of these settings. A table has a key, and so has each of its entries."""
    for field in fields(section):
        here = (*path, field.name)
        inner = getattr(section, field.name)
        about = field.metadata.get("description")
        if about is None:
            yield from keys_in(inner, here)
            continue
        yield Key(here, about)
        if isinstance(about.entry, Description):
            yield from (Key((*here, UserName(name)), about.entry) for name in inner)
        elif about.entry:
            for name, entry in inner.items():
                yield from keys_in(entry, (*here, UserName(name)))


FIXED_KEYS = {key.name: key for key in keys_in(DEFAULTS)}
"""The keys that every config has."""


def find_key(name: str, section: Any = DEFAULTS, path: tuple[str, ...] = ()) -> Key | None:
    """The key that this name spells, in any letter case, whether or not a config has that entry yet."""
    word, _, rest = name.partition(".")
    field = next((each for each in fields(section) if each.name == word.lower()), None)
    if field is None:
        return None
    here = (*path, field.name)
    about = field.metadata.get("description")
    if about is None:
        return find_key(rest, getattr(section, field.name), here)
    if not rest:
        return Key(here, about)
    if isinstance(about.entry, Description):  # The name is all that is left, since that of a model has dots in it.
        return Key((*here, UserName(rest)), about.entry)
    if about.entry:
        entry_name, _, rest = rest.partition(".")
        return find_key(rest, about.entry(), (*here, UserName(entry_name)))
    return None


def key_named(name: str, root: Any = DEFAULTS) -> Key:
    """For a name that is known to be good. Raises KeyError."""
    if (key := (isinstance(root, Settings) and _key_of_ours(name)) or find_key(name, root)) is None:
        raise KeyError(name)
    return key


_key_of_ours = lru_cache(maxsize=8192)(find_key)


def nearest_key(name: str) -> str:
    """A clause to end an error message with. A setting that is right but in the wrong section comes first."""
    last_word = name.lower().rpartition(".")[2]
    if name.lower().startswith("timers.") and name.count(".") > 1:
        timer = name.split(".")[1]
        return did_you_mean(name, [key.name for key in keys_in(TimerTable(), ("timers", timer))])
    elsewhere = [key.name for key in FIXED_KEYS.values() if key.path[-1] == last_word]
    return did_you_mean(name.lower(), elsewhere or FIXED_KEYS)


def value_of(settings: Any, name: str) -> Any:
    """An entry that its table lacks has the value of its fallback, or else its default."""
    key = key_named(name, settings)
    value = settings
    for depth, step in enumerate(key.path):
        if not isinstance(step, UserName):
            value = getattr(value, step)
        elif step in value:
            value = value[step]
        elif key.about.fallback:
            return value_of(settings, key.about.fallback)
        else:
            value = _new_entry(settings, key.path[:depth])
    return value


def is_missing_entry(settings: Any, name: str) -> bool:
    """Whether it names an entry that its table lacks, as for a backend that follows the overall deadline."""
    key = key_named(name, settings)
    return key.table is not None and key.path[key.table.count(".") + 1] not in value_of(settings, key.table)


def with_values(settings: Root, values: Mapping[str, Any]) -> Root:
    """A copy with these parsed values in place. None takes an entry out of its table."""

    def changed(old: Any, path: Sequence[str], depth: int, value: Any) -> Any:
        if depth == len(path):
            return value
        step = path[depth]
        if not isinstance(step, UserName):
            return replace(old, **{step: changed(getattr(old, step), path, depth + 1, value)})
        entry = old.get(step) or _new_entry(settings, path[:depth])
        table = {**old, str(step): changed(entry, path, depth + 1, value)}
        return {name: each for name, each in table.items() if each is not None}

    for name, value in values.items():
        settings = changed(settings, key_named(name, settings).path, 0, value)
    return settings


def _new_entry(settings: Any, table: Sequence[str]) -> Any:
    entry = key_named(".".join(table), settings).about.entry
    return entry() if isinstance(entry, type) else None


def differences(settings: Settings, base: Settings = DEFAULTS) -> dict[str, Any]:
    """The values of `settings` that are not those of `base`. A table differs entry by entry."""
    names = [key.name for key in (*keys_in(settings), *keys_in(base)) if key.about.kind != "table"]
    return {name: value_of(settings, name) for name in names if value_of(settings, name) != value_of(base, name)}


def stored(name: str, value: Any) -> Any:
    """The value as a TOML file holds it."""
    about = key_named(name).about
    if value is None:
        return "off"
    if about.kind == "table":
        return {entry: stored(f"{name}.{entry}", each) for entry, each in value.items()}
    if about.kind == "distribution":
        return value.as_written()
    if about.is_duration and about.in_seconds and value < HOUR:
        return plain_number(value) + "s"
    if about.is_duration:
        return exact(value)
    return list(value) if isinstance(value, tuple) else value


def shown(name: str, value: Any) -> str:
    """The value for a message. One that may hold a secret is withheld."""
    about = key_named(name).about
    if value is None and about.fallback:
        return shown(about.fallback, None)
    if value is None and not about.can_be_off:
        return "unset"
    if about.kind == "secret" and value != value_of(DEFAULTS, name):
        return "(set)"
    plain = stored(name, value)
    return plain if isinstance(plain, str) else json.dumps(plain)


def spelled(values: Mapping[str, Any]) -> str:
    return " and ".join(f"{name} = {shown(name, value)}" for name, value in values.items())


def with_its_rival(key: str) -> tuple[str, ...]:
    """The key, and any other that it takes the place of. A timer counts either retries or attempts."""
    word = key.rpartition(".")[2]
    rival = {"retries": "attempts", "attempts": "retries"}.get(word)
    return (key, key.removesuffix(word) + rival) if rival else (key,)
