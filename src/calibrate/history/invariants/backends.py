"""What must hold of the health check."""

from math import inf

from calibrate.config.durations import spoken
from calibrate.history.invariants.violation import Violation, Violations
from calibrate.history.record import History
from calibrate.supervision.events import Alert

_SLACK_S = 1e-3


def cooldown_breaches(history: History) -> Violations:
    """No health alert comes inside the cooldown of its key."""
    last: dict[str, float] = {}
    for at, actor, alert in history.of(Alert):
        if actor == "health" and not alert.key.startswith("loop:"):
            if at - last.get(alert.key, -inf) < history.settings.health.cooldown - _SLACK_S:
                yield Violation(at, actor, f"{alert.key} alerted again after {spoken(at - last[alert.key])}")
            last[alert.key] = at
