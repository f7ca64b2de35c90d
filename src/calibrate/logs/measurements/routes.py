"""The route of a request: its path, without the ids and tokens that make each one different or secret."""

import re

_ORIGIN, _PARAMETERS = re.compile(r"^\w+://[^/\n]*", re.MULTILINE), re.compile(r"[?#;].*")
_AN_ID = re.compile(r"/(?:\d++|(?=[^/\n\d]*+\d)[^/\n]{8,}+|[^/\n]{32,}+|[^/\n@=%]*+[@=%][^/\n]*+)(?![^/\n])")


def route_of(path: str) -> str:
    """It also takes a whole URL, or many paths on a line each."""
    path = _ORIGIN.sub("", path) if "://" in path else path
    return _AN_ID.sub("/{id}", _PARAMETERS.sub("", path))
