"""An env file in Compose's own dialect, which differs from python-dotenv's in its escapes, comments and precedence."""

import re
from collections import ChainMap
from pathlib import Path

from calibrate.errors import InputError
from calibrate.sources.files import read_text
from calibrate.sources.interpolation import interpolated
from calibrate.sources.origin import Origin
from calibrate.sources.variables import Environment, Spot, Variable

_BETWEEN = re.compile(r"(?:\s++|#[^\n]*+)*+")
_ENTRY = re.compile(
    r"""(?:export\s+)?(?P<name>[\w.\[\]-]*+)[^\S\n]*+
    (?: (?P<bare>\n|\Z)
      | [=:][^\S\n]*+(?: "(?P<double>(?:\\.|[^"\\])*+)" | '(?P<single>(?:\\.|[^'\\])*+)' | (?P<plain>(?!["'])[^\n]*) )
    )""",
    re.VERBOSE | re.DOTALL,
)
_RAW_ENTRY = re.compile(r"(?P<name>[^\s=]++)(?:(?P<bare>\r?\n|\Z)|=(?P<plain>[^\r\n]*))")
_ESCAPE = re.compile(r"""\\(0[0-3][0-7]{2}|[abfnrtv$"\\])""")
_ESCAPED = {"a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v", "$": "$$"}


def read_over(earlier: Environment, path: Path, outer: Environment, raw: bool = False) -> dict[str, Variable]:
    """`earlier` with this file's variables. In a reference, `outer` wins over both."""
    variables = dict(earlier)
    known = ChainMap({name: each for name, each in outer.items() if each.value is not None}, variables)
    text = read_text(path)
    position, line = 0, 1
    while (between := _BETWEEN.match(text, position)) and (start := between.end()) < len(text):
        line += text.count("\n", position, start)
        source = Origin(path, line)
        if not (entry := (_RAW_ENTRY if raw else _ENTRY).match(text, start)):
            raise InputError(f"{source}: expected NAME=value")
        if entry["bare"] is None:
            spot = Spot(source, entry.end("name"), entry.end(), entry["name"])
            variables[entry["name"]] = (
                Variable(entry["plain"], source, spot=spot) if raw else _value(entry, spot, known)
            )
        elif entry["bare"] or raw:  # Compose drops a bare name that no line end follows.
            variables[entry["name"]] = known.get(entry["name"], Variable(None, source))
        position = entry.end()
        line += entry[0].count("\n")
    return variables


def _value(entry: re.Match[str], spot: Spot, known: Environment) -> Variable:
    if entry["single"] is not None:
        text = re.sub(r"\\(.)", lambda pair: "'" if pair[1] == "'" else pair[0], entry["single"])
        return Variable(text, spot.place, spot=spot)
    if entry["double"] is not None:
        return interpolated(_ESCAPE.sub(_unescaped, entry["double"]), spot.place, known, spot)
    return interpolated(entry["plain"].partition(" #")[0].rstrip(), spot.place, known, spot)


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 8)) if escape[1].isdigit() else _ESCAPED.get(escape[1], escape[1])
