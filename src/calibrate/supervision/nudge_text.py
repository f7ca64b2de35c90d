"""The line that announces a task: it carries the task's text, or else the path of a file that does."""

import re
import unicodedata
from functools import lru_cache

from calibrate.model.keys import DEFAULTS
from calibrate.model.settings import WatchSettings
from calibrate.model.values import NAME
from calibrate.text import printable

# Agents fold a longer paste into a placeholder, which would hide whether it arrived.
LONGEST_INLINE = 400
# With more of the screen filled, the start of the prompt may scroll away.
SHARE_OF_SCREEN = 0.25
_MEANS_MORE = r"\\$|(?<!\S)@"  # To an agent, a final backslash continues the line, and @ mentions a file.
# Such a last word can open a list of emoji, skills, commands or channels, and Enter would then pick from it.
_OPENS_A_COMPLETION = r"(?<!\w)[:$@]\S*$|(?<!\S)[/#][^\s/]*$"


def fits_inline(text: str, watch: WatchSettings, screen_cells: int) -> bool:
    """Whether the nudge can carry the text: one short line that a screen shows as it is, and that means no more."""
    text = text.strip()
    room = min(LONGEST_INLINE, SHARE_OF_SCREEN * screen_cells - len(watch.wakeup_text))
    if "{text}" not in watch.wakeup_text or len(text) > room:
        return False
    # A terminal may draw joined and combining characters otherwise than they were sent.
    combining = any(unicodedata.category(letter).startswith("M") for letter in text)
    if combining or not text.isprintable():
        return False
    unsafe = (_MEANS_MORE, _OPENS_A_COMPLETION, watch.dialog_pattern, watch.working_pattern)
    return not any(re.search(pattern, text) for pattern in unsafe)


def inline_wakeup(template: str, task: str, text: str) -> str:
    values = {"{id}": task, "{text}": text.strip()}
    line = re.sub(r"\{id\}|\{text\}", lambda found: values[found[0]], template)
    # At the start of a line, a sign such as ! or / would make it a command of the agent, or of its shell.
    starts_with_their_text = template.lstrip().startswith("{")
    if starts_with_their_text and not line[:1].isalnum():
        return f"Task: {line}"
    return line


def is_a_nudge(text: str, watch: WatchSettings) -> bool:
    """By these settings or by the defaults, which an older transcript may hold."""
    templates = (
        text for each in (watch, DEFAULTS.watch) for text in (each.idle_text, each.reminder_text, each.wakeup_text)
    )
    return any(pattern.fullmatch(text.strip()) for pattern in _patterns(*templates))


@lru_cache(maxsize=8)
def _patterns(*templates: str) -> list[re.Pattern[str]]:
    """A template with no word of its own would fit anything that a human types."""
    worded = [each for each in templates if re.search(r"\w", re.sub(r"\{id\}|\{text\}", "", each))]
    escaped = [re.escape(each.strip()).replace(r"\{id\}", NAME).replace(r"\{text\}", ".+") for each in worded]
    return [re.compile(f"(?:Task: )?{each}") for each in escaped]


def wakeup_by_file(template: str, task: str, file: str) -> str:
    return inline_wakeup(template, task, f"read it in {printable(file)}")
