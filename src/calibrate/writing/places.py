"""Where a new value takes effect, and the changes that put it there."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from calibrate.model.bindings import BINDINGS
from calibrate.model.durations import UNITS
from calibrate.model.forms import in_form_of
from calibrate.model.keys import spelled
from calibrate.model.loader import Config
from calibrate.model.names import Names
from calibrate.model.sources import is_toml
from calibrate.model.timers.tree import timer_of
from calibrate.sources.env_files import is_env_file
from calibrate.sources.files import read_text
from calibrate.sources.variables import Variable
from calibrate.writing.edits import Edit, adding_a_field, adding_a_variable, edited, edited_toml, replacing


@dataclass
class Target:
    """A file that may be changed. `in_toml` are its new values if it is TOML, and `edits` if it is not."""

    path: Path
    text: str
    edits: dict[Edit, str] = field(default_factory=dict)  # Each with what to tell the user of it.
    in_toml: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def at(cls, path: Path) -> "Target":
        return cls(path, read_text(path) if path.exists() else "")

    def changed(self) -> tuple[str, list[str]]:
        """Its new text, and what is new in that."""
        if not self.in_toml:
            return edited(self.text, self.edits), list(dict.fromkeys(self.edits.values()))
        text, written = edited_toml(self.text, self.in_toml)
        return text, [f"{key} = {value}" for key, value in written.items()]


def file_for(key: str, config: Config, toml: Path) -> Path | None:
    """The file to give as a target. None if the value must be set by hand."""
    if variable := config.variables.get(key):
        return variable.spot.path if variable.spot else None
    return None if _unset_variable(key, config) else toml


def place(key: str, value: Any, config: Config, targets: Sequence[Target], may_add_ours: bool) -> str | None:
    """Adds the change to one of the targets, or else says where to make it."""
    if variable := config.variables.get(key):
        return _in_its_spot(variable, key, value, config, targets)
    unset = _unset_variable(key, config)
    toml = next((each for each in targets if is_toml(each.path)), None)
    if toml and not unset:
        toml.in_toml[key] = value
        return None
    env_file = next((each for each in targets if is_env_file(each.path)), None)
    names = [name for name, binding in config.bindings.items() if binding.key == key]
    if env_file and names and (may_add_ours or not names[-1].startswith("CALIBRATE_")):
        new = in_form_of("", key, value, UNITS[config.bindings[names[-1]].unit])
        env_file.edits[adding_a_variable(env_file.text, names[-1], new)] = f"{names[-1]}={new}"
        return None
    if unset:
        setting = Names(config).setting(key, value)
        return f"{config.bindings[unset].source}: no file sets {unset}; add {setting} to your env file or manifest"
    where = config.sources.get(key) or config.timer_places.get(timer_of(key) or "") or "a TOML file"
    return f"{where}: {spelled({key: value})} belongs there, unless you map a variable for it under [env]"


def _unset_variable(key: str, config: Config) -> str | None:
    """The user's own code reads it, and no TOML file. A value there would only hide that it is not set."""
    if key in config.sources or not (key.startswith("timers.") or config.settings.supervisor == "own"):
        return None
    return next((name for name, each in config.bindings.items() if each.key == key and name not in BINDINGS), None)


def _in_its_spot(variable: Variable, key: str, value: Any, config: Config, targets: Sequence[Target]) -> str | None:
    names, spot = Names(config), variable.spot
    setting, new = names.setting(key, value), names.written(key, value)
    by_hand = f"{variable.source}: set {setting} by hand, as its value is not written out plainly there"
    if spot is None:
        return by_hand
    target = next((each for each in targets if each.path.resolve() == spot.path.resolve()), None)
    if target is None:
        return f"{spot.place}: {setting} takes effect only there"
    if spot.is_a_neighbour:
        target.edits[adding_a_field(target.text, spot, names.of(key).rpartition(".")[2], new)] = setting
    elif edit := replacing(target.text, spot, variable.value or "", new):
        target.edits[edit] = setting if spot.name in ("", names.of(key)) else f"{spot.name}={new} (for {names.of(key)})"
    else:
        return by_hand
    return None
