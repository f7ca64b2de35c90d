"""The parts of a call's arguments that have no effect on what it does, such as a comment in a command."""

import json
import re

_COMMAND_KEYS = {"command", "cmd", "script", "code", "sql"}
_IDLE_KEYS = {"attempt", "retry", "try", "nonce", "_", "cache_bust", "cachebust", "thought", "reasoning", "timeout"}
_IDLE_KEYS |= {"timeout_ms"}
# Beside a command these only say why it is run. Elsewhere they can be the work itself, as the text of a ticket is.
_REMARK_KEYS = {"description", "explanation", "justification", "reason", "comment"}
_QUOTED = r"""(?P<quoted>"(?:\\.|[^"\\])*+"|'[^']*+')"""
_IDLE_STEP = r"""(?:echo(?:\ (?:"[^"$`]*+"|'[^']*+'|[\w .:-])*+)?|sleep\ [\d.]+s?\ *)"""
_IDLE_ENDS = rf"^{_IDLE_STEP}(?:;|&&)|(?:;|&&) *{_IDLE_STEP}$"  # A first or last step that only prints or waits.
_IN_A_COMMAND = re.compile(rf"{_QUOTED}|{_IDLE_ENDS}|(?<!\S)(?:#(?!\d)|// )[^\n]*|/\* .*?\*/")
_IN_SQL = re.compile(rf"{_QUOTED}|--[^\n]*|/\*.*?\*/", re.DOTALL)
_IN_A_TEXT = re.compile(rf"{_QUOTED}|{_IDLE_ENDS}|(?<=\s)#\s[^\n]*")
_SQL = re.compile(r"\s*(?:--[^\n]*\n\s*)?(?:select|with|insert|update|delete)\b.*\b(?:from|into|set)\b", re.I | re.S)
_CACHE_BUSTER = re.compile(r"[?&](?:_|nocache|cache_?bust\w*|cb|nonce|attempt|retry)=[\w.-]*")


def without_throwaways(arguments: str) -> str:
    try:
        fields = json.loads(arguments) if arguments.startswith("{") else None
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        return _text(arguments, is_a_command=False)
    idle = _IDLE_KEYS | _REMARK_KEYS if fields.keys() & _COMMAND_KEYS else _IDLE_KEYS
    kept = {key: _value(value, key in _COMMAND_KEYS) for key, value in fields.items() if key not in idle}
    return repr(sorted(kept.items()))


def _value(value: object, is_a_command: bool) -> str:
    if isinstance(value, list) and is_a_command:
        return repr([_text(str(word), is_a_command) for word in value])
    return _text(value, is_a_command) if isinstance(value, str) else repr(value)


def _text(text: str, is_a_command: bool) -> str:
    """What a command writes into a file is all kept, and so is a text that would have nothing left."""
    if "<<" in text:
        return text
    comments = _IN_A_COMMAND if is_a_command else _IN_A_TEXT
    if _SQL.match(text):
        comments = _IN_SQL
    stripped = comments.sub(lambda found: found["quoted"] or "", _CACHE_BUSTER.sub("", text))
    return " ".join(stripped.split()) or text
