"""Wording shared by messages at every layer."""

import re
from collections.abc import Sequence

# C0 and C1 controls, line separators, the marks that reorder text, lone surrogates, and what XML forbids.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def printable(text: str) -> str:
    """The text on one line, with anything that a terminal would obey spelled out as an escape."""
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def quoted(value: object, limit: int = 60) -> str:
    """A user's value, short enough for an error message."""
    text = repr(value)
    return text if len(text) <= limit else text[:limit] + "..."


def words_of(name: str) -> list[str]:
    """Those of a name in any style, such as `ACK_WAIT` or `ackWait`, in lower case."""
    return [word.lower() for word in _WORDS.findall(name)]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def listed(words: Sequence[str]) -> str:
    """As in "a, b and c"."""
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def some_of(words: Sequence[str], most: int) -> str:
    """As in "a, b and 7 more"."""
    return listed(words if len(words) <= most + 1 else [*words[:most], f"{len(words) - most:,} more"])


def percent(share: float) -> str:
    """A share that never rounds to none or all unless it is."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share:.1%}".replace(".0%", "%")


def continued(sentence: str) -> str:
    """For the middle of another. A name keeps its capitals."""
    return sentence[0].lower() + sentence[1:] if re.match(r"[A-Z][a-z]*[ ,]", sentence) else sentence
