"""Files of NAME=value lines that are given by themselves. Compose reads its own by other rules."""

import io
import re
from pathlib import Path

from dotenv.parser import Original, parse_stream

from calibrate.config.files import read_text
from calibrate.config.sources.interpolation import interpolated
from calibrate.config.sources.variables import Variable
from calibrate.errors import InputError

_SHELL_OPTION = re.compile(r"\s*set [+-][\w ]+\s*")  # As in a file that a shell sources.


def is_env_file(path: Path) -> bool:
    return path.suffix.lower() not in (".toml", ".yaml", ".yml", ".json") and "toml" not in path.name.lower()


def read_env_file(path: Path) -> dict[str, Variable]:
    variables: dict[str, Variable] = {}
    for entry in parse_stream(io.StringIO(read_text(path))):
        text = entry.original.string
        source = f"{path}:{_line_number(entry.original)}"
        if entry.error and not _SHELL_OPTION.fullmatch(text):
            raise InputError(f"{source}: expected NAME=value")
        if not entry.key:
            continue
        single_quoted = text.partition("=")[2].lstrip().startswith("'")
        if single_quoted or entry.value is None:
            variables[entry.key] = Variable(entry.value, source)
        else:
            variables[entry.key] = interpolated(entry.value, source, variables)
    return variables


def _line_number(entry: Original) -> int:
    """The parser counts the blank lines before an entry as its own."""
    blank = entry.string.removesuffix(entry.string.lstrip())
    return entry.line + blank.count("\n")
