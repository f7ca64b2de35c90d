"""What there is to know of a product's timer, and of how Python code spells it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from math import inf
from typing import Any

from calibrate.model.timers import fields

UNLIMITED = "unlimited"


class Role(Enum):
    MODEL = auto()  # It asks a model.
    REQUEST = auto()  # It asks a model if its URL or its body says so.
    AROUND = auto()  # It is around its argument, its `with` block or the function that it decorates.
    RESULT = auto()  # It waits for what it is called on.
    JOB = auto()  # Its argument, or the function that it decorates, runs as a queued job.
    CONSUMER = auto()  # Its callback, or else the function that it stands in, handles a queue's messages.


@dataclass(frozen=True, kw_only=True)
class Spelling:
    """How a product's timer is written in Python code.

    `made` is a pattern for how the object is reached, as in `openai.OpenAI()`, and `used` for what is called on it.
    `words` are the names that stand last in such calls.

    `arguments` has, for each key of a timer, the paths to try in turn:

        config/read_timeout    a keyword of a keyword
        timeout@1              a keyword that may also be the second argument
        =Retry                 a value that must be made by a call of that name
        attempts=5             a keyword, and its value if it is left out
        *                      each item of a list
        !timeout               an attribute that is set on the object
        .timeout               one that is set somewhere else, and gives way to all other paths
    """

    role: Role
    libraries: str  # The names by which they are imported.
    made: str
    used: str = ""
    words: str
    arguments: Mapping[str, str]
    line: str = ""  # What to add for a timeout, with `{}` for the number. By default it is the first keyword.
    unit_s: float = 1.0
    values: Mapping[str, Any] = field(default_factory=dict)  # Defaults that differ from the preset's.
    none_is_default: bool = False  # Or else None takes the limit off.
    none_is_default_when_made: bool = False  # On a call it still takes the limit off.
    repeats_a_post_if: str = ""  # The path of the methods that it retries, where POST is not among them by default.
    only_if_written: bool = False
    ending: str = ""  # Added to the timer's name, where one call has several timers.


@dataclass(frozen=True, kw_only=True)
class Preset:
    """`values` are the product's defaults, by the keys of a timer. The other fields are its quirks."""

    source: str
    note: str = ""  # For the manual: what its other fields do not say there.
    was_run: bool = False  # A test runs the real thing. Otherwise its source was only read.
    values: Mapping[str, Any] = field(default_factory=dict)
    unit: str = "s"  # Of a bare number in a variable.
    step: float = 0  # Its timeout is a whole number of so many seconds.
    shortest: float = 0  # The shortest timeout that it takes.
    longest: float = inf
    longest_advised: float = inf  # Beyond it, only some accounts or kinds of the product take a value.
    way_out: str = ""  # What to do where that is too short, if not what its kind says.
    special: Mapping[tuple[str, str], Any] = field(default_factory=dict)  # What it takes a key's number to mean.
    reads: Callable[[fields.Fields], Iterator[fields.Reading]] | None = None  # Its values from a container's fields.
    in_code: tuple[Spelling, ...] = ()
    before: tuple[str, tuple[int, int], Mapping[str, Any]] | None = None  # Other defaults, before a package's version.
    is_client: bool = False  # It wraps one request, and never a whole job.
    is_a_proxy: bool = False  # It sees only what the service sends.
    waits_for_a_human: bool = False
    retry_layers: int = 1  # So many loops, one inside the other, each add `retries` attempts.
    pause_growth: float | None = None  # Unless set, its longest pause is so many times its first.
    pause_extra: float = 0  # It adds up to so many seconds to each pause, by chance.
    pauses_at_the_end: bool = False  # Also after its last attempt.
    longest_retry_after: float = 0  # It waits as the server asks, up to this long.
    gives_up_on_longer: bool = False  # Or else it falls back on its own pause.
    retries_streams: bool = True  # Whether it repeats an attempt that has begun to answer.
    prefetch: int = 0  # Jobs that each worker holds beside its own. Their leases run while they wait.
    retries_failures: bool = True  # Whether a job that failed is handed out again.


def backoff(first: float, most: float | None, jitter: float = 0.0) -> dict[str, Any]:
    return {"backoff.first": first, "backoff.max": most, "backoff.jitter": jitter}


ZERO_IS_OFF = {("timeout", "0"): None}
NO_ATTEMPTS_MEANS_UNLIMITED = {("attempts", "0"): UNLIMITED}

# The objects that stand for a value in code: where that is among their arguments, and what it is if left out.
HOLDERS: Mapping[str, tuple[str, float | None]] = {
    "Timeout": ("read timeout@0 total", None),
    "ClientTimeout": ("total@0", None),
    "Retry": ("total@0 max", 10),
}
