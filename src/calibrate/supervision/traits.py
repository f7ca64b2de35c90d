"""What the monitor must know of arguments and results, beyond whether two are equal.

A log keeps no text, so the fingerprint that stands for a text carries its traits along, after an equals sign:
`CORE?` for arguments and `SHAPE-WORDS!` for a result. Each part is a checksum or a mark, and may be missing.
"""

import re
from typing import NamedTuple
from zlib import crc32

from calibrate.supervision.failed_results import reports_a_failure
from calibrate.supervision.throwaway import without_throwaways

_LONGEST_ARGUMENTS, _LONGEST_WITH_AN_ID, _LONGEST_RESULT = 2000, 600, 20_000
_FINGERPRINT = re.compile(r"#[0-9a-f]{16}(?:=([0-9a-f!?-]+))?")
_SOME_KEYS = re.compile(r"""\bchars\\?["']: ?\\?["'](?!\\?["'][,}])""")
_RANDOM_ID = re.compile(r"\b(?=[\w-]*\d)(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=\w*[a-z])[0-9a-z]{8,})\b")
_PREFIX_OF_AN_ID = re.compile(r"(?<=[a-z])_(?=\w{8})")
_MARKS_AS_SPACES = bytes.maketrans(b"""[]{}()<>,;|:"'""", b" " * 14)


class Arguments(NamedTuple):
    """`core` is the same for arguments that differ only in what has no effect."""

    core: str
    sends_keys: bool


class Result(NamedTuple):
    """`shape` is the same for results that differ only in random ids, and `words` for those that differ in order."""

    shape: str
    words: str
    failed: bool


def argument_traits(text: str) -> str:
    if found := _FINGERPRINT.fullmatch(text):
        return found[1] or ""
    core = _checksum(without_throwaways(text)) if len(text) <= _LONGEST_ARGUMENTS else ""
    return core + ("?" if "chars" in text and _SOME_KEYS.search(text) else "")


def result_traits(result: object, masked_text: str) -> str:
    if found := _FINGERPRINT.fullmatch(masked_text):
        return found[1] or ""
    if reports_a_failure(result):
        return _shape(masked_text, _LONGEST_RESULT) + "!"
    return _shape(masked_text, _LONGEST_WITH_AN_ID) + _words(masked_text)


def arguments_of(text: str) -> Arguments:
    traits = argument_traits(text)
    return Arguments(traits.rstrip("?") or text, traits.endswith("?"))


def result_of(result: object, masked_text: str) -> Result:
    traits = result_traits(result, masked_text)
    shape, _, words = traits.rstrip("!").partition("-")
    return Result(shape or masked_text, words or masked_text, traits.endswith("!"))


def _shape(text: str, longest: int) -> str:
    if len(text) > longest:
        return ""
    without_ids, ids = _RANDOM_ID.subn("~", _PREFIX_OF_AN_ID.sub(" ", text.lower()))
    return _checksum(without_ids) if ids else ""


def _words(text: str) -> str:
    if len(text) > _LONGEST_RESULT:
        return ""
    words = text.encode(errors="replace").translate(_MARKS_AS_SPACES).split()
    return f"-{crc32(b' '.join(sorted(words))):08x}" if len(words) > 1 else ""


def _checksum(text: str) -> str:
    return f"{crc32(text.encode(errors='replace')):08x}"
