"""All that can be said about one setting. It is said once, beside the setting's field in `settings`."""

from dataclasses import dataclass, field
from enum import Enum, auto
from math import inf
from typing import Any, Literal

Kind = Literal[
    "duration",  # At least 10 ms.
    "delay",  # A duration that may be 0.
    "limit",  # A duration, or off.
    "count",
    "cap",  # A count, or off.
    "streak",  # A count from 2, or off.
    "share",
    "rate",  # A share that may be none or all.
    "factor",
    "retries",  # A count from 0, or unlimited.
    "attempts",  # A count from 1, or unlimited.
    "distribution",
    "flag",
    "choice",
    "text",
    "secret",  # Text that is never printed.
    "line",  # Text that is typed into a prompt.
    "pattern",
    "names",
    "patterns",  # Names with wildcards, which may have spaces in them.
    "variables",  # The names of environment variables.
    "panes",
    "table",  # Entries under names that the user chooses. Each has a key of its own.
]


class Judge(Enum):
    """What in `calibrate check` would object to a bad value."""

    SCENARIOS = auto()
    OUR_SCENARIOS = auto()  # Scenarios that apply only where our supervisor runs.
    LOGS = auto()  # Only the user's own logs.
    VARIABLES = auto()  # A look at the deployment's values, with no replay.
    TIMERS = auto()  # The rules and replays that are made from the user's tree of timers.
    YARDSTICK = auto()  # Nothing needs to: the other settings are judged by this one.


@dataclass(frozen=True)
class Unjudged:
    """Nothing would object to a bad value. `check` says so, with this reason, to whoever sets one."""

    reason: str


class Log(Enum):
    """A kind of log from which `calibrate suggest` can advise a setting, in the words with which it asks for one."""

    CHECKINS = "30 or more check-ins, as Claude Code and Codex transcripts hold"
    GLANCES = "check-ins that mark glances, as `calibrate watch --dry-run` records"
    DURATIONS = "sessions with durations"
    TIMED_SESSIONS = "sessions with timestamps"
    TIMED_CALLS = "tool calls with timestamps, or transcripts"
    CALLS = "tool calls, or transcripts"


class Remedy(Enum):
    """What `check` tries on a setting when a scenario fails."""

    RESTORE = auto()  # Only the default, or the baseline's value.
    SCALE = auto()  # Also fractions and multiples of that.
    SCALE_FIRST = auto()  # The same, before any other setting is scaled.


@dataclass(frozen=True, kw_only=True)
class Safeguard:
    """A protection that a config can lack. A built-in scenario that tests it applies only to those that have it."""

    consequence: str | None  # Of lacking it. With None, that is worth no warning.
    without: object = None  # The value that lacks it.
    assumed_missing: bool = False  # A team's own supervisor is simulated `without` it, unless it is declared.
    expected: bool = True  # Whether to warn a team's own supervisor that does not declare it.
    matters_with: str | None = None  # The key of a setting without which it makes no difference.


@dataclass(frozen=True)
class Description:
    kind: Kind
    meaning: str
    judge: Judge | Unjudged
    safeguard: Safeguard | None = None
    informed_by: Log | None = None
    remedy: Remedy = Remedy.RESTORE
    detector: str | None = None  # The name under which a guard reports this limit, if that is not its own.
    judged_range: tuple[float, float] = (0, inf)  # No scenario finds harm beyond an end, so it is not judged there.
    workload: str | None = None  # The entry of `[workload]` that shows how much of this limit healthy work needs.
    variable: str | None = None  # A name that other products give it in the environment.
    unit: str = "s"  # Of a bare number in that variable.
    choices: tuple[str, ...] = ()
    at_most: str | None = None  # The key of a setting that this one may not exceed.
    implausible_from: float = inf  # So many seconds were probably meant as milliseconds.
    in_seconds: bool = False  # People say "600s" of it, and not "10m".
    essential: bool = False  # `init` and `suggest --write` spell it out, even at its default.
    starter: str | None = None  # What `init` writes, where that is not the default.
    example: str | None = None  # For a setting with no default.
    entry: "Description | type | None" = None  # Of a table: each entry is one such value, or a section of this class.
    fallback: str | None = None  # Of an entry: the key that applies to a name that the table lacks.

    @property
    def is_duration(self) -> bool:
        return self.kind in ("duration", "delay", "limit")

    @property
    def is_number(self) -> bool:
        return self.is_duration or self.kind in ("count", "cap", "streak", "share")

    @property
    def can_be_off(self) -> bool:
        return self.kind in ("limit", "cap", "streak")


def setting(default: Any, kind: Kind, meaning: str, *, judge: Judge | Unjudged, **more: Any) -> Any:
    """A field of a settings class. `more` takes the other fields of `Description`."""
    metadata = {"description": Description(kind, meaning, judge, **more)}
    if isinstance(default, dict):
        return field(default_factory=dict, metadata=metadata, hash=False)
    return field(default=default, metadata=metadata)
