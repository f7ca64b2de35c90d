"""What must hold of the health check."""

from itertools import pairwise
from math import inf

from calibrate.history.facts import FaultBegan
from calibrate.history.invariants.violation import Violation, Violations
from calibrate.history.record import History
from calibrate.model.durations import spoken
from calibrate.model.settings import LoopSettings
from calibrate.supervision.events import Alert
from calibrate.supervision.health import LoopRated, LoopSeen, Route, SessionWanted

_SLACK_S = 1e-3


def cooldown_breaches(history: History) -> Violations:
    """No health alert comes inside the cooldown of its key."""
    last: dict[str, float] = {}
    for at, actor, alert in history.of(Alert):
        if actor == "health" and not alert.key.startswith("loop:"):
            if at - last.get(alert.key, -inf) < history.settings.health.cooldown - _SLACK_S:
                yield Violation(at, actor, f"{alert.key} alerted again after {spoken(at - last[alert.key])}")
            last[alert.key] = at


def loop_breaches(history: History) -> Violations:
    """A loop gets the cooldown that `[loops]` gives it, and for just that long each session on its task is warned."""
    # A supervisor that restarts after its clock stepped back cannot know how long it was down.
    clock_stepped = any(fault.kind == "clock_step" for _, _, fault in history.of(FaultBegan))
    ends: dict[str, float] = {}
    # A decision follows its event at once.
    for (at, actor, event), (_, _, decision) in pairwise(history.entries):
        if isinstance(event, LoopSeen):
            given = decision.cooldown_s if isinstance(decision, LoopRated) else None
            due = _cooldown_for(event.repeats, history.settings.loops)
            may_be_cooling = clock_stepped or at < ends.get(event.subject, -inf) + _SLACK_S
            if given != due and not (given == 0 and may_be_cooling):
                yield Violation(at, actor, f"{event.repeats} repeats got a cooldown of {given} s, and not {due} s")
            if given:
                ends[event.subject] = at + given
        elif isinstance(event, SessionWanted) and isinstance(decision, Route):
            warned = any(f"looped on {event.subject}:" in line for line in decision.guidance)
            left = ends.get(event.subject, -inf) - at
            if not warned and left > _SLACK_S:
                yield Violation(at, actor, f"a session on {event.subject} was not warned, with {spoken(left)} to go")
            elif warned and left < -_SLACK_S and not clock_stepped:
                yield Violation(at, actor, f"a session on {event.subject} was warned outside any cooldown")


def _cooldown_for(repeats: int, loops: LoopSettings) -> float | None:
    """Worked out afresh, so that the invariant does not lean on the code that it checks."""
    if repeats >= loops.severe_repeats:
        return loops.severe_cooldown
    if repeats >= loops.moderate_repeats:
        return loops.moderate_cooldown
    return loops.mild_cooldown if repeats >= loops.mild_repeats else None
