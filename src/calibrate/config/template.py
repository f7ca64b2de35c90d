"""A config file that explains itself."""

from itertools import groupby

import tomlkit

from calibrate.config.keys import DEFAULTS, KEYS, Key, stored, value_of

_HEAD = """\
# Settings for calibrate. A line that is commented out shows the default.
# A duration is seconds, or text such as "90s", "5m" or "1h30m". A limit can be "off".
"""
_TAIL = """
# Your own variables, for `calibrate check` and `calibrate suggest --write`.
# [env]
# HUMAN_GATE_MS = { key = "gate.timeout", unit = "ms" }
"""
_SET = ("supervisor", "gate.timeout", "watchdog.reminder_interval")
_EXAMPLES = {
    "nats.url": "nats://127.0.0.1:4222",
    "nats.user": "fleet",
    "watch.socket": "/run/fleet/tmux",
    "alerts.webhook_url": "https://example.org/hook",
    "alerts.telegram_chat": "-1001234567890",
}


def template() -> str:
    text = _HEAD
    for section, keys in groupby(KEYS.values(), lambda key: key.name.rpartition(".")[0]):
        text += (f"\n[{section}]\n" if section else "\n") + "".join(map(_line, keys))
    return text + _TAIL


def _line(key: Key) -> str:
    default = value_of(DEFAULTS, key.name)
    example = default is None and not key.can_be_off
    value = _EXAMPLES.get(key.name, "") if example else stored(key.name, default)
    spelled = (
        "{}"
        if value == {}
        else f"'{value}'"
        if key.kind == "pattern" and "'" not in value
        else tomlkit.item(value).as_string()
    )
    line = f"{'' if key.name in _SET else '# '}{key.name.rpartition('.')[2]} = {spelled}"
    return f"{line:<36}  # {'an example: ' if example else ''}{key.meaning}\n"
