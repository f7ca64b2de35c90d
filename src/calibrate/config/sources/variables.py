"""Environment variables that stand for settings, and the env files that hold them."""

import io
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from dotenv.parser import parse_stream

from calibrate.config.files import read_text
from calibrate.config.keys import KEYS
from calibrate.errors import InputError


@dataclass(frozen=True)
class Binding:
    """The setting that a variable sets, and the unit of a bare number in it."""

    key: str
    unit: str = "s"


@dataclass(frozen=True)
class Variable:
    """A variable of a deployment. `value` is None when it is set from something that we cannot see."""

    value: str | None = field(repr=False)
    source: str
    secret: bool = False


Environment = Mapping[str, Variable]

MAX_VALUE = 10_000
_REFERENCE = re.compile(r"\$(?:\{(\w+)(?:(:?[-?])([^}$]*))?\}|\((\w+)\)|(\w+))")

# Where two variables set one key, the later one wins, and is the one that gets written.
BINDINGS = {
    **{"CALIBRATE_" + name.upper().replace(".", "_"): Binding(name) for name in KEYS if KEYS[name].kind != "durations"},
    **{key.variable: Binding(key.name, key.unit) for key in KEYS.values() if key.variable},
}


def is_env_file(path: Path) -> bool:
    return path.suffix.lower() not in (".toml", ".yaml", ".yml", ".json") and "toml" not in path.name.lower()


def first_line(text: str, line: int) -> int:
    """The line on which an entry stands: the parser counts the blank lines before it as its own."""
    return line + text[: len(text) - len(text.lstrip())].count("\n")


def read_env_file(path: Path) -> dict[str, Variable]:
    variables: dict[str, Variable] = {}
    for entry in parse_stream(io.StringIO(read_text(path))):
        source = f"{path}:{first_line(entry.original.string, entry.original.line)}"
        if entry.error and not re.fullmatch(r"\s*set [+-][\w ]+\s*", entry.original.string):  # As in a sourced file.
            raise InputError(f"{source}: expected NAME=value")
        if entry.key:
            variables[entry.key] = expanded(entry.value, source, variables)
    return variables


def expanded(text: str | None, source: str, known: Environment) -> Variable:
    """The variable, with references to others filled in. One that cannot be stays, and is never a valid value."""
    if text is None:
        return Variable(None, source)
    used = []

    def fill(reference: re.Match[str]) -> str:
        other = known.get(reference[1] or reference[4] or reference[5])
        if other is None or (reference[2] == ":-" and other.value == ""):
            return reference[3] if reference[2] in ("-", ":-") else reference[0]
        used.append(other)
        return reference[0] if other.value is None else other.value

    return Variable(_REFERENCE.sub(fill, text)[:MAX_VALUE], source, any(other.secret for other in used))
