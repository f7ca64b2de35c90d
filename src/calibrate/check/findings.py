"""What a check finds."""

from dataclasses import dataclass
from typing import Literal

Severity = Literal["error", "warning", "note"]


@dataclass(frozen=True)
class Finding:
    """Only an error fails the check. `source` is where the setting was given."""

    severity: Severity
    source: str
    setting: str
    message: str


# The settings that can change the outcome of each part of a simulated world.
SECTIONS = {
    "fleet": ("gate", "watchdog", "nats"),
    "traffic": ("health",),
    "turns": ("turn", "progress"),
    "runs": ("session", "progress"),
}
