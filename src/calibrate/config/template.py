"""A config file that explains itself."""

from itertools import groupby
from typing import Any

import tomlkit

from calibrate.config.keys import DEFAULTS, FIXED_KEYS, Key, stored, value_of

_HEAD = """\
# Settings for calibrate. A line that is commented out shows the default.
# A duration is seconds, or text such as "90s", "5m" or "1h30m". A limit can be "off".
"""
_TAIL = """
# Your own variables, for `calibrate check` and `calibrate suggest --write`.
# [env]
# HUMAN_GATE_MS = { key = "gate.timeout", unit = "ms" }
"""


def template() -> str:
    text = _HEAD
    for section, keys in groupby(FIXED_KEYS.values(), lambda key: ".".join(key.path[:-1])):
        text += f"\n[{section}]\n" if section else "\n"
        text += "".join(map(_line, keys))
    return text + _TAIL


def _line(key: Key) -> str:
    about = key.about
    if about.example:
        value, comment = about.example, f"an example: {about.meaning}"
    else:
        value, comment = stored(key.name, value_of(DEFAULTS, key.name)), about.meaning
    assignment = f"{key.path[-1]} = {_as_toml(value, is_pattern=about.kind == 'pattern')}"
    if not about.essential:
        assignment = f"# {assignment}"
    return f"{assignment:<36}  # {comment}\n"


def _as_toml(value: Any, is_pattern: bool) -> str:
    if value == {}:
        return "{}"
    if is_pattern and "'" not in value:  # In single quotes, its backslashes need no doubling.
        return f"'{value}'"
    return str(tomlkit.item(value).as_string())
