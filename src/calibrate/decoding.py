"""The one place where the bytes of a user's file become text."""

import codecs
import io
from math import inf
from typing import BinaryIO, TextIO, cast

_ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]  # Any bytes are Latin-1.
_MARKS = {codecs.BOM_UTF8: "utf_8", codecs.BOM_UTF16_LE: "utf_16_le", codecs.BOM_UTF16_BE: "utf_16_be"}
_SAMPLE_BYTES = 2**20


def _encoding_of(content: bytes) -> str:
    """The first that fits. The library gets one character to rate, or it would take some UTF-8 for Windows-1252."""
    from charset_normalizer import from_bytes

    found = from_bytes(
        content, steps=1, chunk_size=1, threshold=inf, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    )
    return found[0].encoding


def decoded(content: bytes) -> str:
    """With its line ends as they are, and without a byte-order mark."""
    return content.decode(_encoding_of(content)).removeprefix("\ufeff")


def decoding(stream: io.BufferedIOBase) -> TextIO:
    """The same for a file that is too large to hold, by its start."""
    sample = stream.read(_SAMPLE_BYTES)
    stream.seek(0)
    end = len(sample) & ~1
    while end and sample[end - 1] >= 0x80:  # The sample, or a log that is being written, can end inside a character.
        end -= 2
    encoding = _encoding_of(sample[:end]).replace("utf_8", "utf_8_sig")
    return io.TextIOWrapper(cast(BinaryIO, stream), encoding, errors="backslashreplace", newline="")


def encoded_like(old: bytes, text: str) -> bytes:
    """In the encoding of `old`, with its mark. Raises UnicodeEncodeError."""
    mark = next(filter(old.startswith, _MARKS), b"")
    return mark + text.encode(_MARKS.get(mark) or _encoding_of(old))
