"""Advice on what protects work from the gate. A team's own supervisor gains none of it from a line in a file."""

from collections.abc import Iterator
from dataclasses import replace

from calibrate.advice.gate.hold import Holds
from calibrate.advice.result import Advice, Objection, Tradeoff
from calibrate.evidence.samples import round_up
from calibrate.logs.checkins import Checkins
from calibrate.model.durations import HOUR, MINUTE, spoken
from calibrate.model.keys import DEFAULTS
from calibrate.model.settings import Settings
from calibrate.text import percent

_OFTEN = 0.1


def advise_safeguards(holds: Holds, busier: Holds, samples: int, settings: Settings) -> Iterator[Advice]:
    """The holds are those of the advised gate, on the log and on one with twice the check-ins."""
    yield _max_hold(holds, busier, samples, settings)
    yield _bypass(holds, samples, settings)


def _max_hold(holds: Holds, busier: Holds, samples: int, settings: Settings) -> Advice:
    def overridden(max_hold: float | None) -> float:
        return 0.0 if max_hold is None else float(holds.late_shares(max_hold).max())

    def objection(other: Settings) -> Objection | None:
        share = overridden(other.gate.max_hold)
        return Objection(f"lets {percent(share)} of nudges through a shut gate", share) if share > _OFTEN else None

    current = settings.gate.max_hold
    rare = min(max(round_up(busier.quantile(0.99)), 5 * MINUTE), HOUR)
    best = max(DEFAULTS.gate.max_hold or 0, rare)
    facts = Advice(
        key="gate.max_hold",
        status="measured",
        samples=samples,
        reason=f"From {spoken(rare)} it seldom overrides the gate, and it frees work when a human hovers.",
        best=best,
        low=min(rare, current or rare),
        high=max(HOUR, current or 0),
        objection=objection,
        tradeoff=Tradeoff("nudges let through a shut gate", "through_share", overridden, _OFTEN),
    )
    limit = f"a human who hovers holds work for up to {spoken(best)}"
    if current is None:
        cost = f"it lets {percent(overridden(best))} of nudges through a shut gate"
        is_ours = settings.supervisor == "calibrate"
        return replace(facts, action="optional", value=best, gain=limit, cost=cost, to_write=is_ours)
    if found := objection(settings):
        gain = f"it {found.text} today, and {percent(overridden(best))} after"
        return replace(facts, low=rare).changed_to(best, gain, limit)
    return facts.kept_at(current)


def _bypass(holds: Holds, samples: int, settings: Settings) -> Advice:
    hold = holds.quantile()
    facts = Advice(
        key="gate.priority_bypass",
        status="measured",
        samples=samples,
        reason=f"Without it each wakeup waits at the gate too: {spoken(hold)} at p95.",
        best=True,
        tradeoff=Tradeoff("p95 hold of a wakeup", "hold_s", lambda bypass: 0.0 if bypass else hold),
    )
    if settings.gate.priority_bypass or not hold:
        return facts.kept_at(settings.gate.priority_bypass)
    changed = facts.changed_to(
        True, f"a wakeup no longer waits {spoken(hold)} at p95", "a wakeup can land in a conversation"
    )
    return changed if settings.supervisor == "calibrate" else replace(changed, action="optional", to_write=False)


def advise_glances(checkins: Checkins, settings: Settings) -> Iterator[Advice]:
    if checkins.glance.any():
        share, current = percent(float(checkins.glance.mean())), settings.gate.count_glances
        reason = f"{share} of check-ins are glances; the gate is fitted for this setting."
        facts = Advice(key="gate.count_glances", status="measured", samples=len(checkins), reason=reason, best=current)
        yield facts.kept_at(current)
