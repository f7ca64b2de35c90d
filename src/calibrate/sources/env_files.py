"""Files of NAME=value lines that are given by themselves. Compose reads its own by other rules."""

import io
import re
from pathlib import Path

from dotenv.parser import Original, parse_stream

from calibrate.errors import InputError
from calibrate.sources.files import read_text
from calibrate.sources.interpolation import interpolated
from calibrate.sources.origin import Origin
from calibrate.sources.variables import Spot, Variable

_SHELL_OPTION = re.compile(r"\s*set [+-][\w ]+\s*")  # As in a file that a shell sources.


def is_env_file(path: Path) -> bool:
    return path.suffix.lower() not in (".toml", ".yaml", ".yml", ".json") and "toml" not in path.name.lower()


def read_env_file(path: Path) -> dict[str, Variable]:
    return variables_in_text(read_text(path), path)


def variables_in_text(text: str, path: Path) -> dict[str, Variable]:
    variables: dict[str, Variable] = {}
    end = 0
    for entry in parse_stream(io.StringIO(text)):
        written = entry.original.string
        source, end = Origin(path, _line_number(entry.original)), end + len(written)
        if entry.error and not _SHELL_OPTION.fullmatch(written):
            raise InputError(f"{source}: expected NAME=value")
        if not entry.key:
            continue
        after_the_name = written.partition("=")[2]
        spot = Spot(source, end - len(after_the_name), end, entry.key)
        if after_the_name.lstrip().startswith("'") or entry.value is None:
            variables[entry.key] = Variable(entry.value, source, spot=spot)
        else:
            variables[entry.key] = interpolated(entry.value, source, variables, spot)
    return variables


def _line_number(entry: Original) -> int:
    """The parser counts the blank lines before an entry as its own."""
    blank = entry.string.removesuffix(entry.string.lstrip())
    return entry.line + blank.count("\n")
