"""Changing the text of an env file, a manifest or a TOML file, and no more of it than the value."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import tomlkit
from tomlkit.items import String

from calibrate.model.durations import plain_number
from calibrate.model.forms import in_form_of
from calibrate.model.keys import UserName, key_named, stored
from calibrate.sources.variables import Spot

_LINE_END = re.compile(r"\r?\n")


@dataclass(frozen=True)
class Edit:
    start: int
    end: int
    new: str


def edited(text: str, edits: Iterable[Edit]) -> str:
    pieces, position = [], 0
    for edit in sorted(edits, key=lambda each: each.start):
        pieces += [text[position : edit.start], edit.new]
        position = edit.end
    return "".join([*pieces, text[position:]])


def replacing(text: str, spot: Spot, old: str, new: str) -> Edit | None:
    """None if the old value does not stand there as it is, or has an anchor by which anything could refer to it."""
    written = text[spot.start : spot.end]
    found = re.search(rf"(?<![\w.]){re.escape(old.strip())}(?![\w.])", written) or re.fullmatch(r"[\d_.]+", written)
    if not found or written.startswith("&"):
        return None
    return Edit(spot.start + found.start(), spot.start + found.end(), new)


def adding_a_field(text: str, spot: Spot, name: str, value: str) -> Edit:
    """Before the key at this spot, and in its style."""
    line_start = text.rfind("\n", 0, spot.start) + 1
    before = text[line_start : spot.start]
    if spot.path.suffix.lower() == ".json":
        name, value = f'"{name}"', value if value.isdecimal() else f'"{value}"'
    new_line = _line_end(text, spot.start) + re.sub(r"\S", " ", before)
    if spot.in_braces:
        return Edit(spot.start, spot.start, f"{name}: {value},{' ' if before.strip() else new_line}")
    return Edit(spot.start, spot.start, f"{name}: {value}{new_line}")


def adding_a_variable(text: str, name: str, value: str) -> Edit:
    """At the end. A file that a shell sources needs its `export`."""
    line = f"export {name}={value}" if re.search(r"(?m)^export \w+=", text) else f"{name}={value}"
    end = _line_end(text, 0)
    return Edit(len(text), len(text), line + end if not text or text.endswith("\n") else end + line)


def _line_end(text: str, start: int) -> str:
    found = _LINE_END.search(text, start) or _LINE_END.search(text)
    return found[0] if found else "\n"


def edited_toml(text: str, values: Mapping[str, Any]) -> tuple[str, dict[str, str]]:
    """Also how each value came to be written."""
    is_all_crlf = set(_LINE_END.findall(text)) == {"\r\n"}
    document = tomlkit.parse(text.replace("\r\n", "\n") if is_all_crlf else text)
    written = {}
    for key, value in values.items():
        table, name = _entry_for(key, document)
        table[name] = new = _like(table.get(name), key, value)
        written[key] = str(new)
    new_text = tomlkit.dumps(document)
    return new_text.replace("\n", "\r\n") if is_all_crlf else new_text, written


def _entry_for(key: str, document: tomlkit.TOMLDocument) -> tuple[Any, str]:
    *sections, last = key_named(key).path
    table: Any = document
    for section in sections:
        new = tomlkit.table() if table is document else tomlkit.inline_table()
        table = table.setdefault(_as_spelled(section, table), new)
    return table, _as_spelled(last, table)


def _as_spelled(word: str, table: Mapping[str, Any]) -> str:
    if isinstance(word, UserName):
        return str(word)
    return next((each for each in table if each.lower() == word), word)


def _like(old: object, key: str, value: Any) -> Any:
    """A number stays a number, and a text keeps its unit and its quotes."""
    if isinstance(old, String) and re.search(r"\d", old) and isinstance(value, int | float):
        return tomlkit.string(in_form_of(old, key, value), literal=old.as_string().startswith("'"))
    if isinstance(old, int | float) and value is not None and key_named(key).about.is_duration:
        return int(value) if isinstance(old, int) and "." not in plain_number(value) else float(value)
    return stored(key, value)
