"""What a check finds."""

from dataclasses import dataclass
from typing import Literal

from calibrate.sources.origin import Origin

Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")
Basis = Literal["observed", "declared", "built-in"]
ALSO_IN_BASELINE = "The baseline fails this too."

RULES = ("units", "required", "password", "misspelled", "unseen", "safeguard")
TIMER_RULES = (
    *("healthy_jobs", "rollout", "too_few_workers", "in_doubt", "unmatched", "loop_blocked", "regression"),
    *("too_short", "no_room", "retries_multiply", "unbounded_hang", "endless_retries", "slow_heartbeat"),
)
"""The rules that are no scenario. A waiver can name one of these, a scenario, or the key of a setting."""


@dataclass(frozen=True)
class Finding:
    """Only an error fails the check. `source` is where the setting was given, and `rule` the name to waive it by."""

    severity: Severity
    source: Origin
    setting: str
    message: str
    rule: str = ""
    workload: Basis | None = None  # None where no workload had a say.
