"""The parts of a call's arguments that have no effect on what it does, such as a comment in a command."""

import json
import re

_SHELL_KEYS = {"command", "commands", "commandline", "cmd", "script"}
_CODE_KEYS = {*_SHELL_KEYS, "code"}
_IDLE_KEYS = {"attempt", "retry", "try", "nonce", "_", "cache_bust", "thought", "reasoning", "timeout", "timeout_ms"}
# Beside a command these only say why it is run. Elsewhere they can be the work itself, as the text of a ticket is.
_REMARK_KEYS = {"description", "explanation", "justification"}

_QUOTED = r"""(?P<quoted>"(?:\\.|[^"\\])*+"|'[^']*+')"""
_IDLE_STEP = r"""(?:echo(?: (?:"[^"$`]*+"|'[^']*+'|[\w .:-])*+)?|sleep [\d.]+s? *)"""
_IDLE_ENDS = rf"^{_IDLE_STEP}(?:;|&&|\n)|(?:;|&&|\n) *{_IDLE_STEP}$"  # A first or last step that only prints or waits.
_IN_CODE = re.compile(rf"{_QUOTED}|{_IDLE_ENDS}|(?<!\S)#[^\n]*|(?:^|(?<=[;{{}}\n])) *//[^\n]*|/\* .*?\*/")
_IN_A_TEXT = re.compile(rf"{_QUOTED}|{_IDLE_ENDS}|(?<!\S)# [^\n]*")
_IN_SQL = re.compile(rf"{_QUOTED}|--[^\n]*|/\*.*?\*/", re.DOTALL)
_SQL = re.compile(r"(?:\s|--[^\n]*\n|/\*.*?\*/)*+(?:select|insert into|delete from|update \w+ set) ", re.IGNORECASE)
_INLINE_PROGRAM = re.compile(r"""(?<= -[ce] )(["'])(.*)\1""", re.DOTALL)
_WRITES_A_FILE = re.compile(r"\b(?:cat|tee)\b.*<<|<<.*(?:>|\btee\b)")
_CACHE_BUSTER = re.compile(r"[?&](?:_|nocache|cache_?bust\w*|cb|nonce|attempt|retry)=[\w.-]*")


def without_throwaways(arguments: str) -> str:
    try:
        if arguments.startswith("{"):
            return repr(_value(json.loads(arguments), ""))
    except (ValueError, RecursionError):
        pass
    return _text(arguments, _IN_A_TEXT)


def _value(value: object, key: str) -> object:
    if isinstance(value, dict):
        idle = _IDLE_KEYS | _REMARK_KEYS if _SHELL_KEYS.intersection(map(str.lower, value)) else _IDLE_KEYS
        kept = [name for name in sorted(value) if name.lower() not in idle] or sorted(value)
        return [(name, _value(value[name], name.lower())) for name in kept]
    if isinstance(value, list):
        return [_value(item, key) for item in value]
    if not isinstance(value, str):
        return value
    if key in _CODE_KEYS:
        return _text(_INLINE_PROGRAM.sub(r"\2", value), _IN_CODE)
    return _text(value, _IN_A_TEXT if key == "input" else None)


def _text(text: str, comments: re.Pattern[str] | None) -> str:
    """What a command writes into a file is all kept, and so is a text that would have nothing left."""
    if "<<" in text and _WRITES_A_FILE.search(text):
        return text
    stripped = _CACHE_BUSTER.sub("", text)
    if comments := _IN_SQL if _SQL.match(text) else comments:
        stripped = comments.sub(lambda found: found["quoted"] or "", stripped)
    return " ".join(stripped.split()) or text
