"""How long a container's `preStop` hook sleeps, and whether it does anything else."""

import re
from collections.abc import Mapping
from typing import Any

from calibrate.sources.container import Container
from calibrate.sources.fields import PRE_STOP, PRE_STOP_COMMAND
from calibrate.sources.interpolation import interpolated
from calibrate.sources.variables import Variable, made_from
from calibrate.sources.yaml_documents import Scalar

_PROGRAM = r"(?<![\w./-])(?:[\w./-]*/|time\.)?sleep"
_SLEEP = re.compile(_PROGRAM + r"(?:\((?P<call>[^)]*)\)?|[ \t]+(?P<words>[^;&|\n>#]+))")
_TIME = re.compile(r"(\d+\.?\d*|\.\d+)([smhd]?)")
_SUFFIXES = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
_SHELL = re.compile(r"^\S*sh\s+-\w*c\b")
_LOOP = re.compile(r"\A(?>.*?\b(?:while|until|for)\b).*\bdo\b", re.DOTALL)


def add_pre_stop(container: Container, hook: Mapping[str, Any], owner: Scalar) -> None:
    container.take_field(PRE_STOP, hook.get("sleep") or {}, owner)
    words = (hook.get("exec") or {}).get("command") or []
    command = " ".join(map(str, words))
    sleeps = [found["call"] or found["words"] or "" for found in _SLEEP.finditer(command)]
    if not sleeps:
        return
    last = words[-1]
    filled = interpolated(" ".join(sleeps), last.source, container.environment, last.spot)
    times = [_TIME.fullmatch(word.strip("\"'")) for word in filled.value.split()] if filled.value else []
    if times and all(times) and not filled.unresolved and not _LOOP.search(command):
        seconds = sum(float(time[1]) * _SUFFIXES[time[2]] for time in times if time)
        container.fields[PRE_STOP] = made_from(f"{seconds:f}", last.source, [filled], None)
    else:
        container.fields[PRE_STOP] = Variable(None, last.source)
    if re.search(r"\w", _SLEEP.sub("", _SHELL.sub("", command))):
        container.fields[PRE_STOP_COMMAND] = Variable("", last.source)
