"""Validating one value of a setting."""

import re
from functools import cache
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError

from calibrate.errors import did_you_mean
from calibrate.model.description import Description
from calibrate.model.distributions import BadDistribution, Distribution, parse_distribution
from calibrate.model.durations import SHORTEST_S, parse_duration
from calibrate.model.timers.presets import UNLIMITED
from calibrate.text import quoted

FEW_CHOICES = 4
# The name of an agent or a task becomes part of a NATS subject and of a file's name.
NAME, NAME_RULE = r"[A-Za-z0-9_-]{1,64}", "use up to 64 letters, digits, - and _"
_OFF = ("off", "none", "never", "disabled", "false")
_SCALARS: dict[str, tuple[Any, str]] = {
    "flag": (bool, "true or false"),
    "share": (Annotated[float, Field(gt=0, lt=1)], 'a share above 0 and below 1, such as 0.15 or "15%"'),
    "rate": (Annotated[float, Field(ge=0, le=1)], 'a share from 0 to 1, such as 0.01 or "1%"'),
    "factor": (Annotated[float, Field(ge=1, le=1000)], "a number from 1 to 1,000"),
    "retries": (Annotated[int, Field(ge=0, le=10**10)], 'a whole number from 0, or "unlimited"'),
    "attempts": (Annotated[int, Field(ge=1, le=10**10)], 'a whole number from 1, or "unlimited"'),
    "patterns": (tuple[str, ...], 'a list of names, such as ["chat *"]'),
    "count": (Annotated[int, Field(ge=1, le=10**9)], "a whole number from 1"),
    "cap": (Annotated[int, Field(ge=1, le=10**9)], 'a whole number from 1, or "off"'),
    "streak": (Annotated[int, Field(ge=2, le=10**9)], 'a whole number from 2, or "off"'),
    "text": (str, "text"),
    "secret": (str, "text"),
    "line": (str, "one line of plain text, of up to 300 characters"),
    "pattern": (str, "a regular expression"),
    "panes": (dict[str, str], "a table of agents and their tmux targets, or a list of session names"),
    "names": (tuple[str, ...], "a list of names"),
    "variables": (tuple[str, ...], "a list of variable names"),
    "table": (dict[str, Any], "a table, with a name of your choice for each entry"),
}


def parse_value(about: Description, raw: object, unit_s: float = 1.0) -> Any:
    """The value as `Settings` holds it. A bare duration counts in `unit_s`. Raises ValueError."""
    word = str(raw).strip().lower()
    if about.can_be_off and word in _OFF:
        return None
    if word == UNLIMITED and about.kind in ("retries", "attempts", "cap"):
        return None if about.kind == "cap" else UNLIMITED
    if about.kind == "distribution":
        return _distribution(raw)
    if about.is_duration:
        return _duration(about, raw, unit_s)
    if about.kind == "choice":
        if word not in about.choices and len(about.choices) > FEW_CHOICES:
            raise ValueError(f"{quoted(raw)} is unknown{did_you_mean(word, about.choices)}")
        if word not in about.choices:
            raise ValueError(f"expected {' or '.join(about.choices)}, not {quoted(raw)}")
        return word
    if about.kind == "panes":
        return _panes(raw)
    value = _scalar(about.kind, _respelled(about.kind, raw))
    _require_usable(about.kind, value)
    return value


def what_is_valid(about: Description) -> str:
    """For an error that must not show the value."""
    if about.is_duration:
        least = "0" if about.kind == "delay" else "10 ms"
        return f'a duration from {least} to 10 years, such as 90 or "90s"' + (', or "off"' if about.can_be_off else "")
    if about.kind == "choice":
        return f"one of {', '.join(about.choices)}"
    if about.kind == "distribution":
        return "a duration or a number"
    return _SCALARS[about.kind][1]


def _respelled(kind: str, raw: object) -> object:
    """The other ways in which people write a value of this kind."""
    if kind in ("share", "rate") and re.fullmatch(r"\d+(\.\d+)? ?%", text := str(raw).strip()):
        return float(text.rstrip("% ")) / 100
    if kind in ("names", "variables") and isinstance(raw, str):
        return raw.replace(",", " ").split()
    if kind == "patterns" and isinstance(raw, str):
        return [raw]
    if kind == "text" and type(raw) is int:  # Such as the id of a chat.
        return str(raw)
    return raw


def _require_usable(kind: str, value: Any) -> None:
    if kind == "line" and not (value.strip() and value.isprintable() and len(value) <= 300):
        raise ValueError(f"expected {_SCALARS[kind][1]}")
    if kind == "variables" and not (value and all(re.fullmatch(r"[A-Za-z_]\w*", name) for name in value)):
        raise ValueError("expected the names of one or more variables, and never the password itself")
    if kind == "pattern":
        try:
            re.compile(value)
        except re.error as error:
            raise ValueError(f"not a regular expression: {error}") from None


def _panes(raw: object) -> dict[str, str]:
    """A table, or a list in which `cto` stands for the session of that name, and `cto=work:1` for another target."""
    entries = raw.replace(",", " ").split() if isinstance(raw, str) else raw
    if isinstance(entries, list):
        entries = {str(entry).partition("=")[0]: str(entry).rpartition("=")[2] for entry in entries}
    panes: dict[str, str] = _scalar("panes", entries)
    for name, target in panes.items():
        if not re.fullmatch(NAME, name):
            raise ValueError(f'{quoted(name)} cannot name an agent: {NAME_RULE}, as in {{ cto = "work:1.0" }}')
        if not target.strip() or list(panes.values()).count(target) > 1:
            raise ValueError(f"{name} needs a pane of its own")
    return panes


def _distribution(raw: object) -> Distribution:
    try:
        return parse_distribution(raw)
    except BadDistribution as error:
        raise ValueError(": ".join([*error.within, str(error)])) from None


def _duration(about: Description, raw: object, unit_s: float) -> float:
    seconds = parse_duration(raw, unit_s)
    if seconds < SHORTEST_S and about.kind != "delay":
        way_out = '; write "off" for no limit' if about.can_be_off else ""
        raise ValueError(f"{quoted(raw)} is too short, the least is 10 ms{way_out}")
    return seconds


@cache
def _adapter(kind: str) -> TypeAdapter[Any]:
    return TypeAdapter(_SCALARS[kind][0])


def _scalar(kind: str, raw: object) -> Any:
    try:
        return _adapter(kind).validate_python(raw, strict=isinstance(raw, bool))
    except ValidationError:
        given = "" if kind in ("secret", "variables") else f", not {quoted(raw)}"
        raise ValueError(f"expected {_SCALARS[kind][1]}{given}") from None
