"""Laying files and variables over the defaults, and remembering where each value came from."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from calibrate.config.durations import UNITS
from calibrate.config.files import TomlFile
from calibrate.config.keys import DEFAULTS, KEYS, section_of, shown, value_of, with_values
from calibrate.config.settings import Settings
from calibrate.config.sources.variables import BINDINGS, Binding, Environment, is_env_file, read_env_file
from calibrate.config.values import parse_value
from calibrate.errors import InputError, did_you_mean
from calibrate.text import quoted

_SECTIONS = {section_of(key) for key in KEYS if "." in key}
WITHOUT_SAFEGUARD = {
    "gate.priority_bypass": False,
    "gate.max_hold": None,
    "nats.delivery": "core",
    "session.on_deadline": "kill",
}
_ASCENDING = [
    ("health.backend_warning", "health.backend_critical"),
    ("loops.mild_repeats", "loops.moderate_repeats"),
    ("loops.moderate_repeats", "loops.severe_repeats"),
]


@dataclass(frozen=True)
class Config:
    """Settings, with the place that declared each key. A key without a source is a default."""

    settings: Settings = DEFAULTS
    sources: Mapping[str, str] = field(default_factory=dict)
    bindings: Mapping[str, Binding] = field(default_factory=lambda: BINDINGS)

    @property
    def credited(self) -> Settings:
        """The settings to judge by. A team's own supervisor has only the safeguards that it declares."""
        lacking = {key: value for key, value in WITHOUT_SAFEGUARD.items() if key not in self.sources}
        return with_values(self.settings, lacking) if self.settings.supervisor == "own" else self.settings

    def source_of(self, key: str) -> str:
        return self.sources.get(key, "default")

    def with_value(self, key: str, value: Any, source: str) -> "Config":
        return replace(self, settings=with_values(self.settings, {key: value}), sources={**self.sources, key: source})

    def without_toml(self) -> "Config":
        """Variables alone belong to a team's own supervisor, unless they say otherwise."""
        if "supervisor" in self.sources:
            return self
        return self.with_value("supervisor", "own", "implied, as no TOML file was given")

    def with_table(self, file: TomlFile, table: Mapping[str, Any], under: tuple[str, ...] = ()) -> "Config":
        config = self
        for path, raw in _leaves(table):
            key, source = ".".join(path).lower(), file.place(under + path)
            if key in _SECTIONS:
                raise InputError(f"{source}: {key} is a section: write [{key}], and its settings below that")
            if key not in KEYS:
                raise InputError(f"{source}: unknown setting {quoted(key)}{_nearest_key(key)}")
            try:
                config = config.with_value(key, parse_value(KEYS[key], raw), source)
            except ValueError as error:
                raise InputError(f"{source}: {key}: {error}") from None
        return config

    def with_toml(self, file: TomlFile) -> "Config":
        if not file.data:
            raise InputError(f"{file.path}: holds no settings; it is empty, or all comments")
        settings = {name: table for name, table in file.data.items() if name.lower() != "env"}
        return self.with_table(file, settings).with_bindings(file)

    def with_bindings(self, file: TomlFile) -> "Config":
        return replace(self, bindings={**self.bindings, **dict(_bindings(file))})

    def with_environment(self, environment: Environment) -> "Config":
        config = self
        for name, binding in self.bindings.items():
            if (variable := environment.get(name)) is None:
                continue
            key, source = KEYS[binding.key], f"{variable.source} ({name})"
            value = variable.value
            if key.kind in ("text", "secret"):
                # That these are set matters, and what they hold does not.
                hidden = value is None or (value and variable.secret and key.kind == "text")
                config = config.with_value(key.name, f"${name}" if hidden else value or None, source)
            elif value is None or "$" in value:
                raise InputError(f"{source}: the value of {key.name} cannot be resolved from the files given")
            else:
                try:
                    config = config.with_value(key.name, parse_value(key, value, UNITS[binding.unit]), source)
                except ValueError as error:
                    raise InputError(f"{source}: {key.name}: {'not valid' if variable.secret else error}") from None
        return config

    def validated(self) -> "Config":
        """This config, unless two of its values contradict each other."""
        for lower, upper in _ASCENDING:
            low, high = value_of(self.settings, lower), value_of(self.settings, upper)
            if low > high:
                source = self.sources.get(lower) or self.sources[upper]
                raise InputError(f"{source}: {lower} ({shown(lower, low)}) is above {upper} ({shown(upper, high)})")
        return self


def load_config(path: Path | None) -> Config:
    """The config in one TOML or env file, or the defaults for None."""
    if path is None:
        return Config()
    if not is_env_file(path):
        return Config().with_toml(TomlFile(path)).validated()
    config = Config().with_environment(read_env_file(path))
    if not config.sources:
        raise InputError(f"{path}: sets no variable that stands for a setting, such as CONVERSATION_TIMEOUT")
    return config.validated()


def _leaves(table: Mapping[str, Any], path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    for name, value in table.items():
        if isinstance(value, dict) and not path and (value or name.lower() in _SECTIONS):
            yield from _leaves(value, (name,))
        else:
            yield (*path, name), value


def _nearest_key(key: str) -> str:
    same_name = [known for known in KEYS if known.rpartition(".")[2] == key.rpartition(".")[2]]
    return did_you_mean(key, same_name or KEYS)


def _bindings(file: TomlFile) -> Iterator[tuple[str, Binding]]:
    heading = next((name for name in file.data if name.lower() == "env"), "env")
    table = file.data.get(heading, {})
    if not isinstance(table, dict):
        raise InputError(f"{file.place([heading])}: env is a section: write [env], and a variable on each line")
    for name, entry in table.items():
        place = f"{file.place([heading, name])}: env.{name}"
        spec = {"key": entry} if isinstance(entry, str) else entry
        if not isinstance(spec, dict) or "key" not in spec or spec.keys() - {"key", "unit"}:
            raise InputError(f'{place}: expected a setting\'s key, or {{ key = "gate.timeout", unit = "ms" }}')
        binding = Binding(str(spec["key"]).lower(), str(spec.get("unit", "s")).lower())
        if binding.key not in KEYS:
            raise InputError(f"{place}: not the key of a setting{_nearest_key(binding.key)}")
        if binding.unit not in UNITS:
            raise InputError(f"{place}: the unit is ms, s, m, h or d, not {quoted(binding.unit)}")
        yield name, binding
