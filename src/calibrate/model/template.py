"""A config file that explains itself."""

from itertools import groupby
from typing import Any

import tomlkit

from calibrate.model.keys import DEFAULTS, FIXED_KEYS, Key, stored, value_of

_HEAD = """\
# Settings for calibrate. A line that is commented out shows the default.
# A duration is seconds, or text such as "90s", "5m" or "1h30m". A limit can be "off".
"""
_TAIL = """
# What `calibrate check`, `calibrate suggest` and pytest read with this file: all that is deployed, and your logs.
# [check]
# sources = ["deploy/prod.env", "deploy/agents.yaml"]
# logs = ["logs"]

# Your workload, where you have no logs of it. It takes the place of the built-in one.
# [workload]
# run = { dist = "lognormal", median = "40s", sigma = 0.6 }

# Your own timers: requests, retries, queues and pods. `calibrate init --from FILE...` drafts them.
# [timers.job]
# timeout = "10m"
# [timers.model]
# inside = "job"
# preset = "openai"

# Scenarios and rules that you accept failing, each with your reason.
# [waive]
# short_gate = "nobody talks to these agents"

# Your own variables, for `calibrate check` and `calibrate suggest --write`.
# [env]
# HUMAN_GATE_MS = { key = "gate.timeout", unit = "ms" }
"""


def template() -> str:
    text = _HEAD
    fixed = [key for key in FIXED_KEYS.values() if key.name != "timers"]
    for section, keys in groupby(fixed, lambda key: ".".join(key.path[:-1])):
        text += f"\n[{section}]\n" if section else "\n"
        text += "".join(map(_line, keys))
    return text + _TAIL


def _line(key: Key) -> str:
    about = key.about
    if about.example:
        value, comment = about.example, f"an example: {about.meaning}"
    elif about.starter:
        value, comment = about.starter, about.meaning
    else:
        value, comment = stored(key.name, value_of(DEFAULTS, key.name)), about.meaning
    assignment = f"{key.path[-1]} = {_as_toml(value, is_pattern=about.kind == 'pattern')}"
    if not about.essential and not about.starter:
        assignment = f"# {assignment}"
    return f"{assignment:<36}  # {comment}\n"


def _as_toml(value: Any, is_pattern: bool) -> str:
    if value == {}:
        return "{}"
    if is_pattern and "'" not in value:  # In single quotes, its backslashes need no doubling.
        return f"'{value}'"
    return str(tomlkit.item(value).as_string())
