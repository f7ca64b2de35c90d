"""The route of a request: its path, without the ids and tokens that make each one different or secret."""

import re

_ORIGIN, _PARAMETERS = re.compile(r"^(\w+://|[^/\n]*@)[^/\n]*", re.MULTILINE), re.compile(r"[?#;].*")
_IDS = (
    r"\d++",
    r"(?=[^/\n\d]*+\d)[^/\n]{8,}+",  # With a digit.
    r"(?=[^/\nA-Z]*+[A-Z])[^/\n]{24,}+",  # With a capital.
    r"[^/\n]{32,}+",
    r"[^/\n@=%]*+[@=%][^/\n]*+",
)
_AN_ID = re.compile(rf"/(?:{'|'.join(_IDS)})(?![^/\n])")


def route_of(path: str) -> str:
    """It also takes a whole URL, or many paths on a line each."""
    path = _ORIGIN.sub("", path) if "://" in path or "@" in path else path
    return _AN_ID.sub("/{id}", _PARAMETERS.sub("", path))
