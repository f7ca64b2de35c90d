"""What a check finds."""

from dataclasses import dataclass
from typing import Literal

Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")


@dataclass(frozen=True)
class Finding:
    """Only an error fails the check. `source` is where the setting was given."""

    severity: Severity
    source: str
    setting: str
    message: str
