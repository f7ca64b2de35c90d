"""Durations as people write them, and as we print them."""

import re

from calibrate.text import quoted

MINUTE, HOUR, DAY = 60.0, 3600.0, 86400.0
WEEK = 7 * DAY
SHORTEST_S, LONGEST_S = 0.01, 3650 * DAY
# The limits that people choose.
ROUND_DURATIONS = (
    *(0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 1.0, 1.5),
    *map(float, (2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40, 45, 50, 60, 75, 90, 100, 120, 150)),
    *(minutes * MINUTE for minutes in (3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40, 45, 60, 75, 90)),
    *(hours * HOUR for hours in (2, 2.5, 3, 4, 5, 6, 8, 10, 12, 18, 24, 36, 48, 72, 168, 336, 720)),
)

UNITS = {
    spelling: seconds
    for spellings, seconds in [
        ("ms msec millis millisecond milliseconds", 0.001),
        ("s sec secs second seconds", 1.0),
        ("m min mins minute minutes", MINUTE),
        ("h hr hrs hour hours", HOUR),
        ("d day days", DAY),
    ]
    for spelling in spellings.split()
}
_NUMBER = r"(?:\d+(?:\.\d*)?|\.\d+)"
_PART = re.compile(rf"({_NUMBER})\s*([a-z]+)\s*")
_ISO_8601 = re.compile(
    rf"p(?=.)(?:(?P<d>{_NUMBER})d)?(?:t(?=.)(?:(?P<h>{_NUMBER})h)?(?:(?P<m>{_NUMBER})m)?(?:(?P<s>{_NUMBER})s)?)?"
)
_LONGEST_TEXT = 80


def parse_duration(value: object, unit_s: float = 1.0) -> float:
    """Seconds, from a bare number of `unit_s` or from text such as "1h30m" or "PT2M". Raises ValueError."""
    text = str(value).strip().lower()
    if isinstance(value, int | float) and not isinstance(value, bool):
        seconds = value * unit_s
    elif re.fullmatch(rf"-?{_NUMBER}", text):
        seconds = float(text) * unit_s
    elif iso := _ISO_8601.fullmatch(text):
        seconds = sum(float(number) * UNITS[unit] for unit, number in iso.groupdict().items() if number)
    elif _has_units(text):
        seconds = sum(float(number) * UNITS[unit] for number, unit in _PART.findall(text))
    else:
        raise ValueError(f'{quoted(value)} is not a duration; write seconds, or text such as "90s", "1h30m" or "30d"')
    if not 0 <= seconds <= LONGEST_S:
        raise ValueError(f"{quoted(value)} is out of range; a duration is from 0 to 10 years")
    return float(seconds)


def _has_units(text: str) -> bool:
    """Whether it is made of nothing but numbers, each with a unit that we know."""
    if not 0 < len(text) < _LONGEST_TEXT:
        return False
    left_over = _PART.sub("", text)
    return not left_over and all(unit in UNITS for _, unit in _PART.findall(text))


def round_duration_above(seconds: float) -> float:
    """The least round duration that is longer."""
    return next((each for each in ROUND_DURATIONS if each > seconds), (seconds // DAY + 1) * DAY)


def round_duration_below(seconds: float) -> float:
    return max((each for each in ROUND_DURATIONS if each < seconds), default=ROUND_DURATIONS[0])


def plain_number(number: float) -> str:
    """With no exponent and no trailing zeros."""
    return f"{number:f}".rstrip("0").rstrip(".")


def exact(seconds: float) -> str:
    """The duration as a config file would hold it: `parse_duration` gives it back."""
    for unit, size, least in (("h", HOUR, HOUR), ("m", MINUTE, 5 * MINUTE)):
        if seconds >= least and seconds % size == 0:
            return f"{seconds / size:.0f}{unit}"
    return plain_number(seconds) + "s"


def spoken(seconds: float) -> str:
    """The duration rounded for a sentence."""
    if seconds < 10:
        return f"{round(seconds, 2):g} s"
    if round(seconds) < MINUTE:
        return f"{seconds:.0f} s"
    if seconds < 10 * MINUTE:
        return _in_two_units(round(seconds), "min", "s")
    if round(seconds / MINUTE) < 60:
        return f"{seconds / MINUTE:.0f} min"
    if seconds < 10 * HOUR:
        return _in_two_units(round(seconds / MINUTE), "h", "min")
    if seconds < 3 * DAY:
        return f"{seconds / HOUR:.0f} h"
    return f"{round(seconds / DAY, 1):g} days"


def _in_two_units(small: int, large_unit: str, small_unit: str) -> str:
    large, rest = divmod(small, 60)
    return f"{large} {large_unit} {rest} {small_unit}" if rest else f"{large} {large_unit}"
