"""Laying files and variables over the defaults, and remembering where each value came from."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from calibrate.errors import InputError, did_you_mean
from calibrate.model.bindings import BINDINGS, Binding
from calibrate.model.description import Description
from calibrate.model.distributions import Observed
from calibrate.model.durations import DAY, UNITS
from calibrate.model.keys import (
    DEFAULTS,
    FIXED_KEYS,
    Key,
    find_key,
    key_named,
    keys_in,
    nearest_key,
    shown,
    value_of,
    with_values,
)
from calibrate.model.plan import SECTIONS as PLAN_SECTIONS
from calibrate.model.plan import Plan
from calibrate.model.settings import Settings
from calibrate.model.timers.presets import PRESETS, UNLIMITED
from calibrate.model.timers.resolve import resolved
from calibrate.model.values import NAME, NAME_RULE, parse_value, what_is_valid
from calibrate.sources.env_files import is_env_file, read_env_file
from calibrate.sources.origin import DEFAULT, Origin
from calibrate.sources.secrets import holds_another_variable
from calibrate.sources.toml_file import TomlFile
from calibrate.sources.variables import Environment, Variable
from calibrate.text import quoted

_SECTIONS = {key.section for key in FIXED_KEYS.values() if len(key.path) > 1}
_FREE_TEXT = ("line", "pattern", "panes")


@dataclass(frozen=True)
class Config:
    """Settings, with the place that declared each key. A key without a source is a default.

    `timer_places` has the heading of each timer, and `fields` are those of the container that a preset may read.
    `variables` has, by key, the deployed variable or field that gave its value.
    """

    settings: Settings = DEFAULTS
    sources: Mapping[str, Origin] = field(default_factory=dict)
    bindings: Mapping[str, Binding] = field(default_factory=lambda: BINDINGS)
    plan: Plan = field(default_factory=Plan)
    timer_places: Mapping[str, Origin] = field(default_factory=dict)
    fields: Mapping[str, Variable] = field(default_factory=dict)
    variables: Mapping[str, Variable] = field(default_factory=dict)

    @property
    def keys(self) -> list[Key]:
        """Ours, and those that this config's user has named."""
        return list(keys_in(self.settings))

    @property
    def declared(self) -> list[Key]:
        """The keys that a file or a variable has set. A table counts through its entries."""
        keys = map(key_named, self.sources)
        return [key for key in keys if key.about.kind != "table"]

    @property
    def credited(self) -> Settings:
        """The settings to judge by. A team's own supervisor has only the safeguards that it declares."""
        if self.settings.supervisor != "own":
            return self.settings
        lacking = {}
        for key in self.keys:
            safeguard = key.about.safeguard
            if safeguard and safeguard.assumed_missing and key.name not in self.sources:
                lacking[key.name] = safeguard.without
        return with_values(self.settings, lacking)

    def source_of(self, key: str) -> Origin:
        return self.sources.get(key, DEFAULT)

    def place_of(self, key: str) -> Origin:
        """Its source. A timer's key that is not set has the place of that timer."""
        return self.sources.get(key) or self.timer_places.get(key.split(".")[1], DEFAULT)

    @property
    def has_only_timers(self) -> bool:
        """Then none of our own mechanisms is judged or advised on."""
        sections = {key.section for key in self.declared} - {"supervisor", "objectives", "store"}
        return self.settings.supervisor == "own" and sections == {"timers"}

    def without_timers(self) -> "Config":
        sources = {key: place for key, place in self.sources.items() if not key.startswith("timers")}
        bindings = {name: binding for name, binding in self.bindings.items() if not binding.timer}
        settings = replace(self.settings, timers={})
        return replace(self, settings=settings, sources=sources, bindings=bindings, timer_places={})

    def with_value(self, key: str, value: Any, source: Origin) -> "Config":
        return replace(self, settings=with_values(self.settings, {key: value}), sources={**self.sources, key: source})

    def with_deployed(self, key: str, value: Any, name: str, variable: Variable) -> "Config":
        config = self.with_value(key, value, variable.source.of(name))
        return replace(config, variables={**self.variables, key: variable})

    def without_toml(self) -> "Config":
        """Variables alone belong to a team's own supervisor, unless they say otherwise."""
        if "supervisor" in self.sources:
            return self
        return self.with_value("supervisor", "own", Origin(label="implied, as no TOML file was given"))

    def with_table(self, file: TomlFile, table: Mapping[str, Any], under: tuple[str, ...] = ()) -> "Config":
        """`under` is where the table stands in the file."""
        config = self
        for path, raw in _assignments(table):
            name = ".".join(path)
            source = file.place(under + path)
            if name.lower() in _SECTIONS:
                section = name.lower()
                raise InputError(f"{source}: {section} is a section: write [{section}], and its settings below that")
            if cause := _with_a_timer(path):
                raise InputError(f"{source}: {cause}")
            if (key := find_key(name)) is None:
                raise InputError(f"{source}: unknown setting {quoted(name.lower())}{nearest_key(name)}")
            try:
                config = config._with_key(key, _beside(file, parse_value(key.about, raw)), source)
            except ValueError as error:
                raise InputError(f"{source}: {key.name}: {error}") from None
            if key.table == "timers" and path[1] not in config.timer_places:
                config = replace(config, timer_places={**config.timer_places, path[1]: file.place(under + path[:2])})
        return config

    def _with_key(self, key: Key, value: Any, source: Origin) -> "Config":
        """A table that is set anew loses its earlier entries, so their sources go too."""
        kept = {name: place for name, place in self.sources.items() if not name.startswith(f"{key.name}.")}
        return replace(self, sources=kept).with_value(key.name, value, source)

    def with_toml(self, file: TomlFile) -> "Config":
        if not file.data:
            raise InputError(f"{file.path}: holds no settings; it is empty, or all comments")
        settings = {name: table for name, table in file.data.items() if name.lower() not in ("env", *PLAN_SECTIONS)}
        return replace(self.with_table(file, settings).with_bindings(file), plan=self.plan.with_toml(file))

    def with_bindings(self, file: TomlFile) -> "Config":
        """A variable of a timer counts in the unit of that timer's preset, which this file may be the one to name."""
        presets = {name: timer.preset for name, timer in self.settings.timers.items()} | _presets_in(file)
        bindings = {**self.bindings, **dict(_bindings(file))}
        for name, binding in bindings.items():
            if preset := presets.get(binding.timer or ""):
                unit = binding.unit if binding.unit_is_given else PRESETS[preset].unit
                bindings[name] = replace(binding, unit=unit, preset=preset)
        return replace(self, bindings=bindings)

    def with_environment(self, environment: Environment) -> "Config":
        config = self
        for name, binding in self.bindings.items():
            if variable := environment.get(name):
                config = config.with_deployed(binding.key, _value_in(variable, name, binding), name, variable)
        return config

    def validated(self) -> "Config":
        """This config with its timers completed, unless two of its values contradict each other."""
        self._refuse_undeclared_timers()
        if (retention := self.settings.store.retention) is not None and retention < DAY:  # It would cost the history.
            cause = f'{shown("store.retention", retention)} is under a day; write days, as in "90d"'
            raise InputError(f"{self.source_of('store.retention')}: store.retention: {cause}")
        for key in self.keys:
            lower, upper = key.name, key.about.at_most
            if upper is None:
                continue
            low, high = value_of(self.settings, lower), value_of(self.settings, upper)
            if low > high:
                source = self.sources.get(lower) or self.sources[upper]
                raise InputError(f"{source}: {lower} ({shown(lower, low)}) is above {upper} ({shown(upper, high)})")
        return resolved(self)

    def _refuse_undeclared_timers(self) -> None:
        for name, binding in self.bindings.items():
            if binding.timer and binding.timer not in self.timer_places:
                cause = f"there is no [timers.{binding.timer}]{did_you_mean(binding.timer, self.timer_places)}"
                raise InputError(f"{binding.source}: env.{name}: {cause}")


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


def _assignments(table: Mapping[str, Any], path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each value in a TOML table, with its path. A table of single values replaces an earlier one, so is emptied."""
    for word, value in table.items():
        here = (*path, word)
        key = find_key(".".join(here))
        if len(here) == 2 and here[0].lower() == "timers" and value == {}:  # A timer may have no keys of its own.
            value = {"redraw": False}
        if not isinstance(value, dict):
            has_keys_inside = False
        elif key:
            has_keys_inside = key.about.kind == "table"
        else:  # An unknown heading with nothing under it must be seen, to be refused.
            has_keys_inside = bool(value) or word.lower() in _SECTIONS
        if not has_keys_inside:
            yield here, value
            continue
        if key and isinstance(key.about.entry, Description):
            yield here, {}
        yield from _assignments(value, here)


def _with_a_timer(path: tuple[str, ...]) -> str | None:
    if path[0].lower() != "timers" or len(path) < 2:
        return None
    if not re.fullmatch(NAME, path[1]):
        return f"{quoted(path[1])} cannot name a timer: {NAME_RULE}; `match` takes its name in your logs"
    if len(path) == 2:
        return f"timers.{path[1]} is a section: write [timers.{path[1]}], and its keys below that"
    if len(path) == 3 and path[2].lower() == "backoff":
        return f'timers.{path[1]}.backoff: expected a table, such as {{ first = "1s", factor = 2, max = "30s" }}'
    return None


def _beside(file: TomlFile, value: Any) -> Any:
    """The log of an observed distribution is named from the folder of its file."""
    if not isinstance(value, Observed) or not value.log:
        return value
    log = file.path.parent / Path(value.log).expanduser()
    if not log.exists():
        raise ValueError(f"{log} does not exist")
    return value.model_copy(update={"log": str(log)})


def _presets_in(file: TomlFile) -> dict[str, str]:
    tables = {name: table for name, table in file.data.items() if name.lower() == "timers"}
    timers = Config().with_table(file, tables).settings.timers
    return {name: timer.preset for name, timer in timers.items() if timer.preset}


def _value_in(variable: Variable, name: str, binding: Binding) -> Any:
    """An error never shows the text, in which a slip of a quote or a line end can leave a secret."""
    about, source = key_named(binding.key).about, variable.source.of(name)
    if about.kind != "secret" and holds_another_variable(variable.value or "", is_free_text=about.kind in _FREE_TEXT):
        raise InputError(f"{source}: its value runs into another line or variable; is a quote or a line end missing?")
    if about.kind in ("text", "secret"):  # That these are set matters, and what they hold does not.
        from_a_secret = variable.secret and about.kind == "text"
        if variable.value is None or variable.unresolved or (variable.value and from_a_secret):
            return f"${name}"
        return variable.value or None
    if variable.value is None or variable.unresolved:
        raise InputError(f"{source}: the value of {binding.key} cannot be resolved from the files given")
    if binding.preset and PRESETS[binding.preset].zero_is_endless:
        if about.kind == "attempts" and variable.value.strip() in ("0", "-1"):
            return UNLIMITED
        if about.kind == "limit" and variable.value.strip() == "0":
            return None
    try:
        return parse_value(about, variable.value, UNITS[binding.unit])
    except ValueError:
        hint = "; it holds a reference that is not filled in" if "$" in variable.value else ""
        raise InputError(f"{source}: {binding.key}: expected {what_is_valid(about)}{hint}") from None


def _bindings(file: TomlFile) -> Iterator[tuple[str, Binding]]:
    heading = next((name for name in file.data if name.lower() == "env"), "env")
    table = file.data.get(heading, {})
    if not isinstance(table, dict):
        raise InputError(f"{file.place([heading])}: env is a section: write [env], and a variable on each line")
    for name, entry in table.items():
        source = file.place([heading, name])
        place = f"{source}: env.{name}"
        spec = {"key": entry} if isinstance(entry, str) else entry
        if not isinstance(spec, dict) or "key" not in spec or spec.keys() - {"key", "unit"}:
            raise InputError(f'{place}: expected a setting\'s key, or {{ key = "gate.timeout", unit = "ms" }}')
        key = find_key(str(spec["key"]))
        unit = str(spec.get("unit", "s")).lower()
        if key is None:
            raise InputError(f"{place}: not the key of a setting{nearest_key(str(spec['key']))}")
        if unit not in UNITS:
            raise InputError(f"{place}: the unit is ms, s, m, h or d, not {quoted(unit)}")
        yield name, Binding(key.name, unit, "unit" in spec, source=source)
