"""The table of calls: anything that has a name and a duration, such as a model's request, a tool or a whole job."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import translate
from functools import lru_cache
from itertools import pairwise

# The names under which a timer finds every call of a kind, when no other timer asks for them by name.
KIND_WORDS = {
    "model": ("model", "llm", "chat"),
    "tool": ("tool", "tools"),
    "agent": ("agent",),
}
JOB_WORDS = ("job", "turn", "run", "session")


@dataclass(slots=True, eq=False)
class TimedCall:
    """`name` is that of the model, tool or agent, and `label` that of its span.

    `kind` is model, tool or agent, or empty if the log does not say. A trace's outermost span may be of none of those,
    and is then of the kind job. `session` is set for the call that is a whole job.
    """

    name: str
    duration_s: float | None
    timestamp: float | None = None
    outcome: str = "success"
    first_output_s: float | None = None
    kind: str = ""
    label: str = ""
    provider: str = ""
    session: str = ""
    parent: "TimedCall | None" = field(default=None, repr=False)
    file: str = ""  # Of an outermost call.
    worked_for_s: float | None = None  # Of a job that was killed: from its first call to the end of its last.

    @property
    def job(self) -> "TimedCall":
        """The outermost call around it, or itself."""
        call = self
        while call.parent:
            call = call.parent
        return call

    def is_named(self, patterns: tuple[str, ...]) -> bool:
        return matches_any(patterns, (self.name, self.label))

    def is_a(self, patterns: tuple[str, ...]) -> bool:
        """Whether a pattern is a word for its kind."""
        return matches_any(patterns, KIND_WORDS.get(self.kind, ()) + (JOB_WORDS if self.session else ()))


@lru_cache(maxsize=4096)
def matches_any(patterns: tuple[str, ...], names: tuple[str, ...]) -> bool:
    return any(name in patterns or _any_of(patterns).match(name) for name in names if name)


@lru_cache(maxsize=256)
def _any_of(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, patterns)), re.IGNORECASE)


def gaps_between(calls: Sequence[TimedCall]) -> list[float]:
    """Between their starts, in order of time."""
    starts = sorted(call.timestamp for call in calls if call.timestamp is not None)
    return [later - earlier for earlier, later in pairwise(starts)]
