"""A tool call as every log gives it, whether the log is read from a file or as it is written."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from calibrate.supervision.rounds import Call, Round, as_text, masked
from calibrate.supervision.traits import argument_traits, result_traits


@dataclass(slots=True)
class ToolCall:
    """`args`, `result` and `text` are fingerprints, so that no text of a transcript can reach any output.

    Calls of one session that share a `turn` and a `round` were made at once. One with no `round` was made alone.
    """

    session: str
    tool: str
    args: str
    result: str = ""
    error: bool = False
    text: str = ""
    turn: str = ""
    round: str = ""
    timestamp: float | None = None
    end: float | None = None
    outcome: str = ""
    rejected: bool = False
    is_also_a_call: bool = False  # The table of calls has it too.


def fingerprint(value: object, *, mask: bool = False) -> str:
    """Empty for a value that says nothing. With `mask`, times and the like make no difference to it."""
    if value is None:
        return ""
    return _hashed(masked(value) if mask else as_text(value))


def of_arguments(value: object) -> str:
    """A fingerprint that also has their traits."""
    text = "" if value is None else as_text(value)
    return _hashed(text, argument_traits(text))


def of_result(value: object) -> str:
    text = "" if value is None else masked(value)
    return _hashed(text, result_traits(value, text))


def _hashed(text: str, traits: str = "") -> str:
    if not text.strip():
        return ""
    digest = hashlib.blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()
    return f"#{digest}={traits}" if traits else f"#{digest}"


def round_of(calls: Sequence[ToolCall], turn: int = 0) -> Round:
    """These calls, as the progress monitor takes them."""
    made = tuple(Call(call.tool, call.args, call.result, call.error) for call in calls)
    return Round(made, "".join(call.text for call in calls), turn)
