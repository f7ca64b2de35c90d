"""What an agent's screen says. Anything that is not plainly an empty prompt is not safe to type into."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from itertools import takewhile

from calibrate.model.settings import WatchSettings
from calibrate.supervision.colours import rows_of
from calibrate.supervision.nudges import PaneState

# How far above the input line a spinner, or the question of a dialog, can stand.
WORKING_ROWS, DIALOG_ROWS = 12, 2
# With no input line to go by, only this many of the last rows are taken for the present.
BOTTOM_ROWS = 15
_FRAME = re.compile(r"[\s\u2500-\u257f]+")
_BOX_EDGE = "─"
# What was said, by the human or the model, starts with one of these marks, and goes on in indented rows.
_SAID = re.compile(r"[⏺●•>\u276f\u203a] ")
_TIMER = re.compile(r"\(\d+[smh]\b")  # Codex's spinner has the mark of an answer, and this.
_ECHO = re.compile(r"[>\u276f\u203a] ")
_FAILURE = re.compile(r"\s*[∷⎿]\s+(API Error|.*\blimit\b.*\bresets\b|You.ve hit your)|■ (?!Conversation interrupted)")
_INTERRUPTION = re.compile(r"\s*[∷⎿]\s+Interrupted|■ Conversation interrupted")
_HINT_INDENT = " " * 8


@dataclass(frozen=True, kw_only=True)
class Capture:
    """One look at a terminal."""

    text: str  # With its colour codes.
    width: int
    cursor_row: int | None = None  # None when the program hides the cursor.
    scrolled: int = 0  # Lines that have gone off the top.
    agent_runs: bool = True
    takes_keys: bool = True  # It does not in copy mode.
    input_unread: bool = False  # A line was entered, and the program has not read it.


@dataclass(frozen=True)
class Screen:
    """`typed` is in the prompt and `above` stands before it, both `squeezed`. `why` explains an unknown state.

    `failure` is set when the last exchange shows an error of the model's service, and `exchanges` has the first row
    of each prompt with its own such error, the latest first. With `may_be_quoted`, the only sign of work is where an
    answer could have drawn it.
    """

    state: PaneState
    typed: str = ""
    above: str = ""
    scrolled: int = 0
    why: str = ""
    failure: str = ""
    was_interrupted: bool = False
    may_be_quoted: bool = False
    in_a_box: bool = False  # The prompt is.
    exchanges: tuple[tuple[str, str], ...] = field(default=(), compare=False)

    def failure_of(self, lines: Collection[str]) -> str:
        """Of the latest prompt that was one of these lines, though a human's may have followed it."""
        for start, failure in self.exchanges:
            if start and any(squeezed(line).startswith(start) for line in lines):
                return failure
        return ""


@dataclass(frozen=True)
class _Prompt:
    """The input starts at this row and column, and stops before the row `end`."""

    row: int
    column: int
    end: int


def squeezed(text: str) -> str:
    """Without spaces and frames, so that wrapping changes nothing."""
    return _FRAME.sub("", text)


def read_screen(capture: Capture, settings: WatchSettings) -> Screen:
    if not capture.agent_runs:  # Its last prompt may still be on the screen, above a shell.
        return Screen("gone")
    rows, solid_rows = rows_of(capture.text)
    if prompt := _last_prompt(rows, capture.width, settings.prompt_pattern):
        screen = _with_prompt(prompt, rows, solid_rows, capture, settings)
    else:
        screen = _without_prompt(rows, capture, settings)
    if screen.state == "working" and capture.input_unread:  # The terminal has echoed the line by itself.
        return replace(screen, state="unknown", why="the agent has not read its last line")
    if not capture.takes_keys and screen.state not in ("working", "dialog"):
        return replace(screen, state="scrolling", why="")
    return screen


def _with_prompt(
    prompt: _Prompt, rows: list[str], solid_rows: list[str], capture: Capture, settings: WatchSettings
) -> Screen:
    # A plain program leaves the cursor below a line that it has taken.
    first_row_below = prompt.end + 1 if _continues(rows, prompt.end, capture.width) else prompt.end
    cursor_is_below = capture.cursor_row is not None and capture.cursor_row >= first_row_below
    in_a_box = prompt.row > 0 and all(_BOX_EDGE in "".join(rows[at : at + 1]) for at in (prompt.row - 1, prompt.end))
    taken = not in_a_box and (cursor_is_below or _works_right_below(prompt, rows, capture.width, settings))
    if taken:
        typed, above = "", rows
    else:
        typed = squeezed("".join(solid_rows[prompt.row : prompt.end])[prompt.column :])
        above = _without_the_hint(rows[: prompt.row])

    # Typed text may quote a spinner. It is searched for a dialog all the same, since choices look like a prompt.
    works_below = taken or _shows(settings.working_pattern, rows[prompt.end :])
    works_above = _shows(settings.working_pattern, _without_quotes(rows[: prompt.row])[-WORKING_ROWS:])
    state: PaneState
    if _shows(settings.dialog_pattern, rows[max(prompt.row - DIALOG_ROWS, 0) :]):
        state = "dialog"
    elif works_below or works_above:
        state = "working"
    elif cursor_is_below:
        state = "unknown"
    else:
        state = "draft" if typed else "idle"
    last_exchange = list(takewhile(lambda row: not _ECHO.match(row), reversed(above)))
    return Screen(
        state,
        typed,
        squeezed("".join(above)),
        capture.scrolled,
        why="the cursor is not in the prompt" if state == "unknown" else "",
        failure=_failure_in(last_exchange),
        was_interrupted=any(map(_INTERRUPTION.match, last_exchange)),
        may_be_quoted=state == "working" and not works_below,
        in_a_box=in_a_box,
        exchanges=tuple(_exchanges_in(above)),
    )


def _exchanges_in(rows: list[str]) -> Iterator[tuple[str, str]]:
    end = len(rows)
    for number in reversed(range(end)):
        if echo := _ECHO.match(rows[number]):
            yield squeezed(rows[number][echo.end() :]), _failure_in(rows[number + 1 : end])
            end = number


def _works_right_below(prompt: _Prompt, rows: list[str], width: int, settings: WatchSettings) -> bool:
    """A plain program may leave no blank row. A row of the input would be indented, or the rest of a full one."""
    below = (number for number in range(prompt.row + 1, prompt.end) if not _continues(rows, number, width))
    return _shows(settings.working_pattern, [rows[number] for number in below if not rows[number].startswith(" ")])


def _without_the_hint(rows: list[str]) -> list[str]:
    """Hints come and go on the right, just above the box of the prompt."""
    has_one = len(rows) > 1 and _BOX_EDGE in rows[-1] and rows[-2].startswith(_HINT_INDENT)
    return rows[:-2] if has_one else rows


def _without_quotes(rows: list[str]) -> list[str]:
    """With the rows of prompts and answers left blank."""
    kept, is_said = [], bool(rows) and rows[0].startswith("  ")  # The start of an answer may have scrolled away.
    for row in rows:
        if row.strip() and not row.startswith("  "):
            is_said = bool(_SAID.match(row))
        kept.append("" if is_said and not _TIMER.search(row) else row)
    return kept


def _failure_in(rows: list[str]) -> str:
    for row in rows:
        if _FAILURE.match(row):
            return "a usage limit" if re.search(r"limit|hit your", row) else "an API error"
    return ""


def _without_prompt(rows: list[str], capture: Capture, settings: WatchSettings) -> Screen:
    rows_in_use = len("\n".join(rows).rstrip().split("\n"))
    top = max(rows_in_use - BOTTOM_ROWS, 0)
    screen = Screen("unknown", above=squeezed("".join(rows[:top])), scrolled=capture.scrolled)
    if _shows(settings.dialog_pattern, rows[max(top - DIALOG_ROWS, 0) :]):
        return replace(screen, state="dialog")
    if _shows(settings.working_pattern, rows[max(top - WORKING_ROWS, 0) :]):
        return replace(screen, state="working")
    return replace(screen, why="no line matches watch.prompt_pattern")


def _last_prompt(rows: list[str], width: int, pattern: str) -> _Prompt | None:
    last = None
    for number in reversed(range(len(rows))):
        if last and not squeezed(rows[number]):
            break
        found = re.search(pattern, rows[number])
        if found and not _continues(rows, number, width):
            prompt = _Prompt(number, found.end(), _end_of_input(rows, number))
            # An indented sign may start a wrapped row of the input, whose real start is then further up.
            if not rows[number].startswith(" "):
                return prompt
            last = last or prompt
    return last


def _continues(rows: list[str], number: int, width: int) -> bool:
    """Whether this row is the rest of a line that filled the row above."""
    if number == 0:
        return False
    above = rows[number - 1]
    return len(above) >= width and bool(squeezed(above[-1:]))


def _end_of_input(rows: list[str], start: int) -> int:
    """A prompt in a box runs to the bottom of the box, over any blank lines of a draft. Another ends at a blank row."""
    blank = [number for number in range(start + 1, len(rows)) if not squeezed(rows[number])]
    in_a_box = start > 0 and _BOX_EDGE in rows[start - 1]
    bottoms = [number for number in blank if _BOX_EDGE in rows[number]]
    if in_a_box and bottoms:
        return bottoms[0]
    return blank[0] if blank else len(rows)


def _shows(pattern: str, rows: list[str]) -> bool:
    return any(re.search(pattern, row) for row in rows)
