"""Writing values into a TOML or env file, keeping everything else in it."""

import io
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit
from dotenv.parser import parse_stream

from calibrate.config.durations import UNITS, plain_number
from calibrate.config.files import TomlFile, read_text, replace_text
from calibrate.config.keys import KEYS, shown, stored
from calibrate.config.loader import Config
from calibrate.config.sources.variables import Binding, is_env_file, read_env_file
from calibrate.errors import InputError


def read_target(path: Path, base: Config) -> Config:
    """`base` with what the file holds now laid over it. The file may be missing or empty."""
    if not is_env_file(path) and path.suffix.lower() != ".toml":
        raise InputError(f"{path}: settings are written to a .toml file or a .env file")
    if not path.exists():
        return base
    if is_env_file(path):
        return base.with_environment(read_env_file(path))
    file = TomlFile(path)
    return base.with_toml(file) if file.data else base


def write_values(path: Path, values: Mapping[str, Any], base: Config) -> list[str]:
    """Set these keys in the file, all at once or not at all. Returns the keys that it has a place for."""
    config = read_target(path, base)
    text = read_text(path) if path.exists() else ""
    line_end = "\r\n" if "\r\n" in text else "\n"
    text = text.replace("\r\n", "\n")
    if is_env_file(path):
        values = {key: value for key, value in values.items() if KEYS[key].kind != "durations"}
        text = _edited_env(text, values, config.bindings)
    else:
        text = _edited_toml(text, values)
    replace_text(path, text.replace("\n", line_end))
    return list(values)


def _edited_toml(text: str, values: Mapping[str, Any]) -> str:
    document = tomlkit.parse(text)
    for key, value in values.items():
        section, name = key.split(".")
        table = document.setdefault(_as_spelled(section, document), tomlkit.table())
        name = _as_spelled(name, table)
        if isinstance(plain := stored(key, value), dict):
            table.setdefault(name, tomlkit.inline_table()).update(plain)
        else:
            table[name] = plain
    return tomlkit.dumps(document)


def _as_spelled(name: str, table: Mapping[str, Any]) -> str:
    return next((key for key in table if key.lower() == name), name)


def _edited_env(text: str, values: Mapping[str, Any], bindings: Mapping[str, Binding]) -> str:
    def spelled(name: str) -> str:
        key, value = bindings[name].key, values[bindings[name].key]
        if value is None or not KEYS[key].is_duration:
            return shown(key, value)
        return plain_number(value / UNITS[bindings[name].unit])

    missing = {binding.key: name for name, binding in bindings.items() if binding.key in values}
    edited = ""
    for entry in parse_stream(io.StringIO(text)):
        line = entry.original.string
        if entry.key and entry.key in bindings and bindings[entry.key].key in values:
            missing.pop(bindings[entry.key].key, None)
            line = re.sub(
                r"""(=[ \t]*["']?)[^"'#\n]*?(?=["']|[ \t]+#|$)""", rf"\g<1>{spelled(entry.key)}", line, count=1
            )
        edited += line
    if edited and not edited.endswith("\n"):
        edited += "\n"
    return edited + "".join(f"{name}={spelled(name)}\n" for name in missing.values())
