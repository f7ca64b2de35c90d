"""Writing values into a TOML or env file, keeping everything else in it."""

import io
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit
from dotenv.parser import parse_stream

from calibrate.config.durations import UNITS, plain_number
from calibrate.config.files import TomlFile, read_text, rewrite_text
from calibrate.config.keys import UserName, key_named, shown, stored
from calibrate.config.loader import Config
from calibrate.config.sources.env_files import is_env_file, read_env_file
from calibrate.config.sources.variables import Binding
from calibrate.errors import InputError

# What follows the equals sign, up to a closing quote, a comment or the end of the line.
_ENV_VALUE = re.compile(r"""(=[ \t]*["']?)[^"'#\n]*?(?=["']|[ \t]+#|$)""")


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
        with_a_variable = {binding.key for binding in config.bindings.values()}
        values = {key: value for key, value in values.items() if key in with_a_variable}
        text = _edited_env(text, values, config.bindings)
    else:
        text = _edited_toml(text, values)
    rewrite_text(path, text.replace("\n", line_end))
    return list(values)


def _edited_toml(text: str, values: Mapping[str, Any]) -> str:
    document = tomlkit.parse(text)
    for key, value in values.items():
        *sections, last = key_named(key).path
        table: Any = document
        for section in sections:
            new = tomlkit.table() if table is document else tomlkit.inline_table()
            table = table.setdefault(_as_spelled(section, table), new)
        table[_as_spelled(last, table)] = stored(key, value)
    return tomlkit.dumps(document)


def _as_spelled(word: str, table: Mapping[str, Any]) -> str:
    if isinstance(word, UserName):
        return str(word)
    return next((each for each in table if each.lower() == word), word)


def _edited_env(text: str, values: Mapping[str, Any], bindings: Mapping[str, Binding]) -> str:
    def spelled(name: str) -> str:
        key = bindings[name].key
        value = values[key]
        if value is None or not key_named(key).about.is_duration:
            return shown(key, value)
        return plain_number(value / UNITS[bindings[name].unit])

    missing = {binding.key: name for name, binding in bindings.items() if binding.key in values}
    edited = ""
    for entry in parse_stream(io.StringIO(text)):
        line = entry.original.string
        if entry.key and entry.key in bindings and bindings[entry.key].key in values:
            missing.pop(bindings[entry.key].key, None)
            line = _ENV_VALUE.sub(rf"\g<1>{spelled(entry.key)}", line, count=1)
        edited += line
    if edited and not edited.endswith("\n"):
        edited += "\n"
    return edited + "".join(f"{name}={spelled(name)}\n" for name in missing.values())
