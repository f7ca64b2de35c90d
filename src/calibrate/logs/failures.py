"""Whether an error was a timeout, a cancel or something else, from its type and its message."""

import re
from functools import lru_cache

from calibrate.logs.columns import normal

TIMEOUT_STATUSES, CANCEL_STATUS = (408, 504, 524), 499
_HEAD = 200
_STATUS = re.compile(
    r"""(?:^|\b(?:code|status|http(?:/[\d.]+)?|error)\W{1,4}|\w(?:error|exception):\ )
        ([45]\d\d)\b(?![.,]\d|\ ?(?:m?s|(?:milli)?sec\w*)\b)""",
    re.VERBOSE,
)
# These three are matched against words that are joined by underscores.
_RAN_OUT = re.compile(
    r"""(?<![a-z])timed_out | timedout | timeout_?(?:error|exception|expired) | ^deadline$
    | (?:timeout|deadline|time_?limit)\w{0,20}(?:exceeded|expired|passed|reached)
    | exceeded\w{0,20}(?:timeout|deadline|time_limit)""",
    re.VERBOSE,
)
_NAMES_A_TIMEOUT = re.compile(r"(?<!no_)(?:timeout|(?<![a-z])time_out)")
_IS_ABOUT_A_PARAMETER = re.compile(
    r"invalid|unrecogni[sz]ed|unsupported|argument|parameter|field|must_|should_|(?:value|type|validation)_error"
)
_CANCEL = re.compile(r"cancell?(?:ed|ation)")


def outcome_of_status(status: int) -> str:
    """A request that was `refused`, or became a WebSocket, says nothing of what work needs. 460 is an ALB's 499."""
    if status in TIMEOUT_STATUSES:
        return "timeout"
    if status in (CANCEL_STATUS, 460):
        return "stopped"
    if status >= 500 or status == 429:
        return "failure"
    return "success" if 200 <= status < 400 else "refused"


def failure_called(*texts: str) -> str:
    """`timeout`, `stopped` or `failure`. Each text is the name of an error, or its message."""
    return _called(" ".join(filter(None, (text[:_HEAD].strip() for text in texts))))


@lru_cache(maxsize=1024)
def _called(text: str) -> str:
    status = int(found[1]) if (found := _STATUS.search(text.lower())) else None
    if status in TIMEOUT_STATUSES:
        return "timeout"
    if status == CANCEL_STATUS:
        return "stopped"
    if status and status < 500:  # The request was refused, whatever its text goes on to mention.
        return "failure"
    words = normal(text)
    if _RAN_OUT.search(words) or (_NAMES_A_TIMEOUT.search(words) and not _IS_ABOUT_A_PARAMETER.search(words)):
        return "timeout"
    return "stopped" if _CANCEL.search(words) else "failure"
