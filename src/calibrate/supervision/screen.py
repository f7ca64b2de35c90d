"""What an agent's screen says. Anything that is not plainly an empty prompt is not safe to type into."""

import re
from dataclasses import dataclass

from calibrate.config import WatchSettings
from calibrate.supervision.nudges import PaneState

# How far above the input line a spinner, or the question of a dialog, can stand.
WORKING_ROWS, DIALOG_ROWS, BOTTOM_ROWS = 12, 2, 15
_ESCAPE = re.compile(r"\x1b\[([\d;:]*)m|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|[\x0e\x0f]")
_FRAME = re.compile(r"[\s\u2500-\u257f]+")


@dataclass(frozen=True)
class Screen:
    """`typed` is in the prompt and `above` stands before it, both `squeezed`. `scrolled` counts lines off the top."""

    state: PaneState
    typed: str = ""
    above: str = ""
    scrolled: int = 0


def squeezed(text: str) -> str:
    """Without spaces and frames, so that wrapping changes nothing."""
    return _FRAME.sub("", text)


def read_screen(capture: str, width: int, cursor_row: int | None, scrolled: int, settings: WatchSettings) -> Screen:
    """`capture` has its colour codes. `cursor_row` is None when the program hides the cursor."""
    plain, solid = _rows(capture)
    wrapped = [False, *(len(row) >= width and bool(squeezed(row[-1:])) for row in plain)]
    prompts = [
        (n, found.end())
        for n, row in enumerate(plain)
        if not wrapped[n] and (found := re.search(settings.prompt_pattern, row))
    ]
    row, column = prompts[-1] if prompts else (max(len("\n".join(plain).rstrip().split("\n")) - BOTTOM_ROWS, 0), 0)
    bare = [n for n in range(row + 1, len(plain)) if not squeezed(plain[n])]
    # A prompt in a box runs to the bottom of the box, over any blank lines of a draft. Another ends at a blank line.
    bottoms = [n for n in bare if "─" in plain[n] and row and "─" in plain[row - 1]]
    end = [*bottoms, *bare, len(plain)][0]
    typed = squeezed("".join([solid[row][column:], *solid[row + 1 : end]])) if prompts else ""
    # A plain program leaves the cursor below a line that it has taken.
    taken = bool(prompts) and cursor_row is not None and cursor_row >= end + wrapped[end]

    # Typed text may quote a spinner. It is searched for a dialog all the same, since choices look like a prompt.
    untyped = plain[max(row - WORKING_ROWS, 0) : row] + plain[end if prompts else row :]
    state: PaneState
    if any(re.search(settings.dialog_pattern, each) for each in plain[max(row - DIALOG_ROWS, 0) :]):
        state = "dialog"
    elif taken or any(re.search(settings.working_pattern, each) for each in untyped):
        state = "working"
    else:
        state = "unknown" if not prompts else "draft" if typed else "idle"
    return Screen(state, "" if taken else typed, squeezed("".join(plain if taken else plain[:row])), scrolled)


def _rows(capture: str) -> tuple[list[str], list[str]]:
    """The rows as they read, and again with a placeholder blanked: dim text, and a drawn cursor on its first letter."""
    plain, solid = "", ""
    dim = grey = inverse = after_inverse = False
    parts = _ESCAPE.split(capture)
    for text, codes in zip(parts[::2], [*parts[1::2], None], strict=True):
        if text:
            if (dim or grey) and after_inverse:
                solid = solid[:-1] + " "
            plain += text
            solid += re.sub(r"[^\n]", " ", text) if dim or grey else text
            after_inverse = inverse and len(text) == 1 and text != "\n"
        for code in re.findall(r"[345]8;5;\d+|[345]8;2;\d+;\d+;\d+|[\d:]+", codes or "0") if codes is not None else ():
            dim = code == "2" or (dim and code not in ("0", "22"))
            grey = code == "90" or (grey and not re.match(r"0$|3\d|9\d", code))
            inverse = code == "7" or (inverse and code not in ("0", "27"))
    return plain.split("\n"), solid.split("\n")
