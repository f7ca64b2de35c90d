"""The route of a request: its path, without the ids and tokens that make each one different or secret."""

import re

_ORIGIN = re.compile(r"^\w+://[^/\n]*|[?#;].*", re.MULTILINE)
_AN_ID = re.compile(r"(?<=/)(?:\d+|(?=[^/\n]*\d)[^/\n]{8,}|[^/\n]{32,}|[^/\n]*[@=%][^/\n]*)(?=/|$)", re.MULTILINE)


def route_of(path: str) -> str:
    """It also takes a whole URL, or many paths on a line each."""
    return _AN_ID.sub("{id}", _ORIGIN.sub("", path))
