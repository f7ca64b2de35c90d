"""Environment variables that stand for settings, and their references to one another."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from calibrate.config.keys import FIXED_KEYS


@dataclass(frozen=True)
class Binding:
    """The setting that a variable sets, and the unit of a bare number in it. `source` is its line under `[env]`."""

    key: str
    unit: str = "s"
    unit_is_given: bool = False  # Or else a timer's preset decides.
    preset: str | None = None
    source: str = ""

    @property
    def timer(self) -> str | None:
        section, _, rest = self.key.partition(".")
        return rest.partition(".")[0] if section == "timers" else None


@dataclass(frozen=True)
class Variable:
    """A variable of a deployment. `value` is None when it is set from something that we cannot see."""

    value: str | None = field(repr=False)
    source: str
    secret: bool = False
    unresolved: bool = False  # Its value still refers to a variable that no file gave.


Environment = Mapping[str, Variable]

MAX_VALUE = 10_000
_REFERENCE = re.compile(
    r"""\$(?:
          \$                                                              # a dollar sign
        | \{(?P<braced>\w+)(?:(?P<operator>:?[-?])(?P<default>[^}$]*))?\}
        | \((?P<bracketed>\w+)\)
        | (?P<bare>[A-Za-z_]\w*)
        | \{                                                              # a form that we cannot fill in
    )""",
    re.VERBOSE,
)


def _bindings() -> dict[str, Binding]:
    keys = [key for key in FIXED_KEYS.values() if key.about.kind != "table"]
    ours = {"_".join(["calibrate", *key.path]).upper(): Binding(key.name) for key in keys}
    theirs = {key.about.variable: Binding(key.name, key.about.unit) for key in keys if key.about.variable}
    return ours | theirs


BINDINGS = _bindings()
"""Where two variables set one key, the later one wins, and is the one that gets written."""


def expanded(text: str | None, source: str, known: Environment) -> Variable:
    """The variable, with references to others filled in. One that cannot be stays, and leaves it `unresolved`."""
    if text is None:
        return Variable(None, source)
    used: list[Variable] = []
    unfilled: list[str] = []

    def fill(reference: re.Match[str]) -> str:
        if reference[0] == "$$":
            return "$"
        other = known.get(reference["braced"] or reference["bracketed"] or reference["bare"])
        unset = other is None or (reference["operator"] == ":-" and other.value == "")
        if unset and reference["operator"] in ("-", ":-"):
            return reference["default"]
        if other:
            used.append(other)
        if other is None or other.value is None:
            unfilled.append(reference[0])
            return reference[0]
        return other.value

    value = _REFERENCE.sub(fill, text)[:MAX_VALUE]
    unresolved = bool(unfilled) or any(other.unresolved for other in used)
    return Variable(value, source, any(other.secret for other in used), unresolved)
