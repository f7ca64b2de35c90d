"""A round of tool calls, and what makes two rounds the same."""

import json
import re

from calibrate.supervision.events import Record

# What differs between two runs of one command when nothing has changed. Other numbers stay: they may be progress.
_VOLATILE = re.compile(
    r"""
    # No match starts anywhere else, and testing that first is several times as fast.
    (?:\b(?=[\dacdelprtuw])(?=\d|t[ohri]|unt|e[tlx]|p[pir]|dur|lat|wal|r[uea]|at|chu|cor)|(?=[\[/]))(?:
      (?P<progress>\b(?:to|through|until|eta):?\ [\d:.,TZ+-]+ | \b[\d:.]{1,12}\ ?[a-z]{0,7}\ (?:remaining|left)\b)
    | \b\d{4}[-/]\d\d[-/]\d\d[T ]\d\d[:_]\d\d(?:[:_]\d\d(?:[.,_]\d+)?)?(?:Z|[+-]\d\d:?\d\d)?   # a date with a time
    | \b\d\d?:\d\d:\d\d(?:[.,]\d+)?\b                                                    # a time of day
    | \b1[5-9]\d{8}(?:\d{3}|\.\d+)?\b                                                    # epoch seconds or ms
    | \b(?:p?pid|process[ _]id)["']?[ :=#]{0,3}\d+\b | \bprocess\ \d{3,}\b | \[\d{3,7}\]:\s
    | \b(?:duration|elapsed|latency|took|(?:wall|run|execution)[ _]?time|time_m?s)\w{0,12}\\?["']?[ :=]{1,3}
      \d+(?:\.\d+)?(?:e-\d+)?(?:\ ?[mnu]?s\b)?
    | \b(?:\d{1,4}m\ ?)?\d{1,9}(?:\.\d{1,9})?\ ?(?:[mnuµ]?s|secs?|(?:milli)?seconds?)\b  # a duration
    | \bat\ 0x[0-9a-f]{6,16}\b | /pytest-\d+/ | /tmp/tmp\w+                              # made-up places
    | \b(?:request|req|trace|correlation|ray)[ _-]?id\\?["']?[ :=]{1,3}\\?["']?[\w-]{8,} | \breq_\w{8,}
    | \bchunk[ _]id\\?["']?:\ ?\\?["']?\w+
    )""",
    re.VERBOSE | re.IGNORECASE,
)


class Call(Record):
    """One finished tool call. `args` and `result` are text, or anything that JSON can hold."""

    tool: str
    args: object = ""
    result: object = ""
    error: bool = False


class Round(Record):
    """The calls that a model made at once, and the text that it showed with them.

    `turn` tells apart the turns of one process, those of its sub-agents included, so that each is judged alone.
    """

    calls: tuple[Call, ...]
    text: str = ""
    turn: int = 0


def as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    try:
        return json.dumps(value, sort_keys=True, default=_plain)
    except (TypeError, ValueError):  # Keys that JSON cannot hold or sort, or a cycle.
        return repr(value)


def _plain(value: object) -> object:
    """The contents of a value whose repr would hide them: an array, or an object with no repr of its own."""
    if hasattr(value, "tolist"):
        return value.tolist()
    has_no_repr = type(value).__repr__ is object.__repr__
    return vars(value) if has_no_repr and hasattr(value, "__dict__") else repr(value)


def masked(value: object) -> str:
    """The text of a result, without timestamps, durations, process ids and the like. A bare exit code says nothing."""
    text = as_text(value).replace("\\n", "\n")
    if text == "Exit code 1":
        return ""
    return _VOLATILE.sub(lambda found: found["progress"] or "~", text)
