"""The colour codes of a screen. They tell what a human typed from the faint hint that an empty prompt shows."""

import re
from dataclasses import dataclass

_ESCAPE = re.compile(
    r"""
      \x1b\[([\d;:]*)m                  # a change of style, with its codes
    | \x1b\][^\x07\x1b]*(?:\x07|\x1b\\) # a link or a title
    | [\x0e\x0f]                        # a change of character set
    """,
    re.VERBOSE,
)
# A colour given by number takes several fields, none of which is a code of its own.
_CODE = re.compile(r"[345]8;5;\d+|[345]8;2;\d+;\d+;\d+|[\d:]+")
_TEXT_COLOUR = re.compile(r"3\d|9\d")
_RESET, _DIM, _NOT_DIM, _INVERSE, _NOT_INVERSE, _GREY = "0", "2", "22", "7", "27", "90"


@dataclass
class _Style:
    dim: bool = False
    grey: bool = False
    inverse: bool = False

    def apply(self, codes: str) -> None:
        for code in _CODE.findall(codes or _RESET):
            if code == _RESET:
                self.dim = self.grey = self.inverse = False
            elif code in (_DIM, _NOT_DIM):
                self.dim = code == _DIM
            elif code in (_INVERSE, _NOT_INVERSE):
                self.inverse = code == _INVERSE
            elif _TEXT_COLOUR.match(code):
                self.grey = code == _GREY


def rows_of(text: str) -> tuple[list[str], list[str]]:
    """The rows as they read, and again with any hint blanked: faint text, and a drawn cursor on its first letter."""
    plain = solid = ""
    style, after_a_cursor = _Style(), False
    pieces = _ESCAPE.split(text)  # Runs of text, with the codes of the escape between each two.
    for codes, run in zip([None, *pieces[1::2]], pieces[::2], strict=True):
        if codes is not None:
            style.apply(codes)
        if not run:
            continue
        plain += run
        if style.dim or style.grey:
            if after_a_cursor:
                solid = solid[:-1] + " "
            solid += re.sub(r"[^\n]", " ", run)
        else:
            solid += run
        after_a_cursor = style.inverse and len(run) == 1 and run != "\n"
    return plain.split("\n"), solid.split("\n")
