"""A new value, spelled as the user spelled the old one."""

import re
from typing import Any

from calibrate.model.durations import UNITS, plain_number
from calibrate.model.keys import key_named, shown

_LAST_UNIT = re.compile(r"[\d.](\s*)([a-z]+)$", re.IGNORECASE)
_LETTERS = ("d", "h", "m", "s", "ms")
_WORDS = ("day", "hour", "minute", "second", "millisecond")
_SHORT_WORDS = ("day", "hr", "min", "sec", "ms")


def in_form_of(old: str, key: str, value: Any, unit_s: float = 1.0) -> str:
    """A bare number counts in `unit_s`, and is what takes the place of a word such as `off`."""
    about, old = key_named(key).about, old.strip()
    if value is not None and about.is_duration:
        return duration_like(old, value, unit_s)
    if old.endswith("%") and isinstance(value, float):
        return plain_number(100 * value) + (" %" if old.endswith(" %") else "%")
    if isinstance(value, tuple):
        return ",".join(value)
    return shown(key, value)


def duration_like(old: str, seconds: float, unit_s: float = 1.0) -> str:
    """In the old value's last unit, or in a smaller one where that would need a fraction."""
    found = _LAST_UNIT.search(old)
    if not found or found[2].lower() not in UNITS:
        number = plain_number(seconds / unit_s)
        return f"{number}.0" if "." in old and "." not in number else number
    space, old_unit = found.groups()
    is_iso = old[0] in "pP"
    unit = _whole_unit(seconds, old_unit.lower(), smallest_s=1.0 if is_iso else UNITS["ms"])
    number = plain_number(seconds / UNITS[unit])
    if unit.removesuffix("s") in _WORDS:
        unit = unit.removesuffix("s") + ("" if number == "1" else "s")
    text = f"{number}{space}{unit}"
    if is_iso:
        text = f"p{text}" if unit == "d" else f"pt{text}"
    return text.upper() if old_unit.isupper() else text


def _whole_unit(seconds: float, old_unit: str, smallest_s: float) -> str:
    family = next((each for each in (_LETTERS, _WORDS) if old_unit in each or old_unit[:-1] in each), _SHORT_WORDS)
    units = [old_unit, *(unit for unit in family if smallest_s <= UNITS[unit] < UNITS[old_unit])]
    return next((unit for unit in units if round(seconds / UNITS[unit], 6).is_integer()), units[-1])
