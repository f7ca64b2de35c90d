"""What one cell of a table says, in the many ways in which people and programs write it."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from calibrate.logs.columns import normal
from calibrate.logs.failures import failure_called
from calibrate.model.durations import parse_duration
from calibrate.text import quoted

Cells = Sequence[object]

DECIMAL_COMMAS = "; with decimal commas"  # The separator of a table that has shown such numbers.
_BLANKS = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "null", "none"})
_FALSE = _BLANKS | {"false", "f", "no", "n", "0", "0.0", "off", "[]", "{}"}
_OUTCOMES = {
    word: outcome
    for outcome, words in {
        "success": "success successful succeeded ok pass passed complete completed done resolved productive",
        "failure": "failure fail failed error errored crashed violated_policy",
        "timeout": "timeout timeouts time_out timed_out timedout deadline_exceeded killed sigterm sigkill",
        "noop": "noop",
        "stopped": "stopped cancelled canceled",
        "unknown": "unknown",
    }.items()
    for word in words.split()
}


class Ambiguous(ValueError):
    """A cell can be read in two ways. To skip its row would bend the rest, so the file is refused."""


@dataclass(slots=True)
class NamedCells:
    """The cells of one row, by our names for its columns. A column that the row lacks is blank."""

    columns: Mapping[str, int]
    cells: Cells

    def value(self, name: str) -> object:
        position = self.columns.get(name)
        return self.cells[position] if position is not None and position < len(self.cells) else None

    def text(self, name: str) -> str:
        value = self.value(name)
        return "" if value is None else str(value).strip()

    def flag(self, name: str) -> bool:
        return str(self.value(name) or "").strip().lower() not in _FALSE


def is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and value.strip().lower() in _BLANKS)


@lru_cache(maxsize=1024)
def outcome_of(word: str) -> str | None:
    if (plain := normal(word)) in _OUTCOMES:
        return _OUTCOMES[plain]
    return "timeout" if failure_called(word) == "timeout" else None


def duration_in(value: object, unit_s: float, separator: str) -> float | None:
    """None for a blank, and for 0, which logs write when they do not know. `separator` is that of the table."""
    if is_blank(value):
        return None
    if isinstance(value, str):
        value = _respelled_duration(unicodedata.normalize("NFKC", value).strip(), separator)
    return parse_duration(value, unit_s) or None


def _respelled_duration(text: str, separator: str) -> str | float:
    text = re.sub(r"(?<=\d)[\s'\u2019](?=\d{3}\b)", "", text)  # Spaces and apostrophes mark only thousands.
    if clock := re.fullmatch(r"(\d+):(\d\d):(\d\d(?:\.\d+)?)", text):
        return f"{clock[1]}h{clock[2]}m{clock[3]}s"
    if re.fullmatch(r"\d+:\d\d(\.\d+)?", text):
        if "." not in text:
            doubt = f"the duration {quoted(text)} could be minutes and seconds, or hours and minutes"
            raise Ambiguous(f"{doubt}; save the durations as h:mm:ss, or in seconds")
        return text.replace(":", "m") + "s"
    if re.fullmatch(r"\d+(\.\d+)?[eE][+-]?\d+", text):
        return float(text)
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text) and separator not in (",", ";", DECIMAL_COMMAS):
        raise ValueError(f"the comma in {quoted(text)} could mark decimals or thousands")
    # A table with semicolons comes from where the comma marks decimals, unless a point follows it.
    if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?", text) and (separator not in (";", DECIMAL_COMMAS) or "." in text):
        return text.replace(",", "")
    if "," in text or (separator == DECIMAL_COMMAS and re.fullmatch(r"[1-9]\d{0,2}(\.\d{3})+", text)):
        return text.replace(".", "").replace(",", ".")
    return text
