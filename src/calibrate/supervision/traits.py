"""What the monitor must know of arguments and results, beyond whether two are equal.

A log keeps no text, so the fingerprint that stands for a text carries its traits along.
"""

import re
from typing import NamedTuple
from zlib import crc32

PARTS = 4
_LONGEST_ARGUMENTS, _LONGEST_RESULT, _LONGEST_ERROR_PAGE, _HEAD = 2000, 600, 20_000, 300
_FINGERPRINT = re.compile(r"#[0-9a-f]{16}(?:=([0-9a-f!?-]+))?")
_WORD = re.compile(r"[\w.-]+")
_SOME_KEYS = re.compile(r"""\bchars\\?["']: ?\\?["'](?!\\?["'][,}])""")
_RANDOM_ID = re.compile(r"\b(?=[\w-]*\d)(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=\w*[a-z])[0-9a-z]{8,})\b")
_PREFIX_OF_AN_ID = re.compile(r"(?<=[a-z])_(?=\w{8})")
_ERROR_PAGE = re.compile(
    r"""^\W*(?:error|fatal|exception|traceback|failed|failure|\w+\ failed|sorry|!doctype\ html|html>|html\ )
    | "error":\ ?["{] | \b(?:http|status|code|error)\W{1,3}[45]\d\d\b | 404\W+not\ found | page\ not\ found | forbidden
    | unauthorized | access\ denied | permission\ denied | rate.limit | too\ many\ requests | captcha | went\ wrong
    | unavailable | server\ error | bad\ gateway | error\ occurred""",
    re.VERBOSE,
)
_NO_MATCH = re.compile(r"\b(?:no|0) (?:\w+ )?(?:match|result|file|hit)|nothing found")


class Arguments(NamedTuple):
    """`parts` has a checksum for every fourth word, so texts that differ in one word differ in one part."""

    parts: tuple[str, ...]
    sends_keys: bool

    def is_within_a_word_of(self, other: "Arguments") -> bool:
        pairs = zip(self.parts, other.parts, strict=False)
        return bool(self.parts and other.parts) and sum(ours != theirs for ours, theirs in pairs) <= 1


class Result(NamedTuple):
    """`shape` is the same for results that differ only in random ids, and empty where there are none."""

    shape: str
    looks_failed: bool


def argument_traits(text: str) -> str:
    if found := _FINGERPRINT.fullmatch(text):
        return found[1] or ""
    words = _WORD.findall(text) if len(text) <= _LONGEST_ARGUMENTS else []
    parts = [_checksum(" ".join(words[part::PARTS]))[:4] for part in range(PARTS)] if len(words) > 1 else []
    return "-".join(parts) + ("?" if "chars" in text and _SOME_KEYS.search(text) else "")


def result_traits(masked_text: str) -> str:
    if found := _FINGERPRINT.fullmatch(masked_text):
        return found[1] or ""
    head = masked_text[:_HEAD].lower()
    looks_failed = bool(_ERROR_PAGE.search(head)) and not _NO_MATCH.search(head)
    shape = ""
    if len(masked_text) <= (_LONGEST_ERROR_PAGE if looks_failed else _LONGEST_RESULT):
        without_ids, ids = _RANDOM_ID.subn("~", _PREFIX_OF_AN_ID.sub(" ", masked_text.lower()))
        shape = _checksum(without_ids) if ids else ""
    return shape + ("!" if looks_failed else "")


def arguments_of(text: str) -> Arguments:
    traits = argument_traits(text)
    return Arguments(tuple(filter(None, traits.rstrip("?").split("-"))), traits.endswith("?"))


def result_of(masked_text: str) -> Result:
    traits = result_traits(masked_text)
    return Result(traits.rstrip("!"), traits.endswith("!"))


def _checksum(text: str) -> str:
    return f"{crc32(text.encode(errors='replace')):08x}"
