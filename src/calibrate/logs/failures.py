"""Whether an error was a timeout, a cancel or something else, from its type and its message."""

import re
from functools import lru_cache

from calibrate.logs.columns import normal

TIMEOUT_STATUSES, CANCEL_STATUS = (408, 504, 524), 499
_HEAD = 200
_STATUS = re.compile(
    r"(?:^|\b(?:code|status|http(?:/[\d.]+)?|error)\W{1,4}|\w(?:error|exception): )([45]\d\d)\b(?![.,]\d| ?m?s\b)"
)
# In the name of a type or of a code, as in `APITimeoutError` or `DEADLINE_EXCEEDED`.
_TIMEOUT_NAME = re.compile(r"(?<!no_)timed?out|(?<!no_)(?<![a-z])timed?_out|deadline|time_?limit")
# In a sentence. A timeout that is only mentioned, as the name of a parameter is, has not happened.
_TIMEOUT_WORDS = re.compile(
    r"""(?<![\w'"`.-])(?<!invalid\ )(?<!unknown\ )(?<!no\ )(?<!parameter\ )(?<!parameter:\ )(?<!argument\ )
        (?:read|connect|write|pool)?timed?[ -]?out\b
        (?!=|\ (?:value\ |parameter\ )?(?:must|should|is|cannot)\b)
    | \b(?:deadline|time[ _]limit)\b.{0,20}\b(?:exceeded|expired|passed|reached)
    | \bexceeded\b.{0,20}\b(?:deadline|time\ limit)
    | timeout(?:error|exception|expired)\b | timedout\b | deadline_?exceeded | timelimitexceeded""",
    re.VERBOSE,
)
_CANCEL = re.compile(r"cancell?(?:ed|ation)")


def failure_called(*texts: str) -> str:
    """`timeout`, `stopped` or `failure`. Each text is the name of an error, or its message."""
    heads = [text[:_HEAD].strip() for text in texts]
    statuses = [int(found[1]) for head in heads if (found := _STATUS.search(head.lower()))]
    if any(status in TIMEOUT_STATUSES for status in statuses):
        return "timeout"
    if CANCEL_STATUS in statuses:
        return "stopped"
    if any(status < 500 for status in statuses):  # The request was refused, whatever its text goes on to mention.
        return "failure"
    if any(map(is_a_timeout, heads)):
        return "timeout"
    return "stopped" if any(_CANCEL.search(head.lower()) for head in heads) else "failure"


@lru_cache(maxsize=1024)
def is_a_timeout(text: str) -> bool:
    name = text.partition(":")[0]
    if re.fullmatch(r"[\w.-]+(\(.*\))?", name.strip()) and _TIMEOUT_NAME.search(normal(name.partition("(")[0])):
        return True
    return bool(_TIMEOUT_WORDS.search(text.lower()))
