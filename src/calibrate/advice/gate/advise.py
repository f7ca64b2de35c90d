"""Advice on the gate and the reminder, from check-ins."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrate.advice.gate.hold import ALONE_FROM, Holds, doubled, worst_group
from calibrate.advice.gate.safe_range import HEADROOM, GateRange, gate_range
from calibrate.advice.gate.safeguards import advise_glances, advise_safeguards
from calibrate.advice.gate.timers import GATE, REMINDER, Choice, Timers
from calibrate.advice.result import Advice, Look, Section, Tradeoff
from calibrate.evidence.drift import drift_message, recent_start
from calibrate.evidence.samples import MIN_SAMPLES, round_up
from calibrate.logs.checkins import ABSENCE_S, Attended, Checkins
from calibrate.model.durations import HOUR, spoken
from calibrate.model.keys import value_of
from calibrate.model.settings import Settings
from calibrate.text import counted, percent

_ENOUGH_TO_RELAX = 100
_MOST_FOLLOWED = 50  # Agents whose habits are followed one by one.
_MANY_OPEN = 0.5


@dataclass(frozen=True)
class GateEvidence:
    """`attended` is the part of the log that the advice goes by."""

    attended: Attended
    safe: GateRange
    current: float
    proposed: float
    max_wait: float
    judged_by: str


def advise_gate(checkins: Checkins, settings: Settings, explain: bool = True) -> Section:
    """Unless `explain`, no replay is run just to tell more of a value: each `best` is then the advised one."""
    if not len(checkins):
        return Section()
    in_all, checkins = len(checkins), checkins.latest(settings.gate.count_glances)
    attended = checkins.attended(settings.gate.count_glances)
    if len(attended) < MIN_SAMPLES:
        return _too_little(checkins, attended, settings)
    recent, looks = _recent_part(attended)
    del attended  # After a drift, `recent` is a copy, and both may be huge.
    timers, max_wait = Timers(recent, settings), settings.objectives.max_wait
    choice = timers.advised()
    gate = choice.gate if choice else settings.gate.timeout
    worst = _held_longest(timers, gate, settings)
    evidence = GateEvidence(recent, timers.safe, settings.gate.timeout, gate, max_wait, _group_name(worst, checkins))
    if choice is None:
        return Section(_none_passes(timers, len(recent)), looks, evidence)

    busier = doubled(worst)
    reason = _reason(timers.safe, gate, max_wait) + _ways_to_cover_more(checkins, busier, timers.safe, gate, settings)
    if len(checkins) < in_all:
        reason += f" It goes by each agent's latest check-ins, {len(checkins):,} of {in_all:,}."
    best = (timers.best or choice) if explain else choice
    advice = [_gate(timers, choice, best, reason, len(recent), settings)]
    if settings.objectives.max_backup_wait is not None:
        advice.append(_reminder(timers, choice, best, len(recent), settings, explain))
    advice += advise_safeguards(Holds(worst, gate), Holds(busier, gate), len(recent), settings)
    advice += advise_glances(checkins, settings)
    return Section(advice, looks, evidence)


def values_advised(attended: Attended, settings: Settings) -> dict[str, Any] | None:
    """Just what `advise_gate` would have written, or None if it would give no value. This takes fewer replays."""
    if len(attended) < MIN_SAMPLES:
        return None
    recent, _ = _recent_part(attended)
    timers = Timers(recent, settings)
    if (choice := timers.advised()) is None:
        return None
    worst = _held_longest(timers, choice.gate, settings)
    safeguards = advise_safeguards(Holds(worst, choice.gate), Holds(doubled(worst), choice.gate), len(recent), settings)
    chosen = {GATE: choice.gate, REMINDER: choice.reminder}
    changed = {key: value for key, value in chosen.items() if value != value_of(settings, key)}
    return changed | {advice.key: advice.value for advice in safeguards if advice.to_write}


def _held_longest(timers: Timers, gate: float, settings: Settings) -> Attended:
    return worst_group(timers.judged, max(timers.safe.top + 1, gate), settings.objectives.max_wait)


def _recent_part(attended: Attended) -> tuple[Attended, list[Look]]:
    is_old, has_changed = np.zeros(len(attended), bool), np.zeros(len(attended), bool)
    for places in _places_to_follow(attended):
        if start := recent_start(attended.gaps[places], lambda part: 1 / float(part.mean()), _ENOUGH_TO_RELAX):
            is_old[places[:start]] = True
            has_changed[places[start:]] = True
    if not is_old.any():
        return attended, []
    before, after = (spoken(float(np.median(attended.gaps[part]))) for part in (is_old, has_changed))
    message = drift_message("gaps between check-ins", int(has_changed.sum()), before, after)
    return attended[~is_old], [Look("drift", "check-ins", message)]


def _places_to_follow(attended: Attended) -> Iterator[NDArray[np.intp]]:
    """In order of time. Each busy agent is alone, since a change in which agents are used is no change of habit."""
    counts = np.bincount(attended.agent)
    ends = np.cumsum(counts)
    is_left = np.ones(len(attended), bool)
    for agent in np.argsort(-counts)[:_MOST_FOLLOWED]:
        if counts[agent] >= ALONE_FROM:
            places = np.arange(ends[agent] - counts[agent], ends[agent])
            is_left[places] = False
            yield places
    if is_left.any():
        places = np.argsort(attended.at, kind="stable")
        places = places[is_left[places]]
        yield places


def _group_name(worst: Attended, checkins: Checkins) -> str:
    group = int(worst.agent[0])
    if group == 0:
        return f"agents under {ALONE_FROM} gaps, pooled"
    return f"the worst agent, {checkins.names[group - 1]}"


def _too_little(checkins: Checkins, attended: Attended, settings: Settings) -> Section:
    counting = len(checkins) if settings.gate.count_glances else int((~checkins.glance).sum())
    absences = counting - len(checkins.names)
    spread_out = float(np.ptp(checkins.time)) > MIN_SAMPLES * ABSENCE_S
    current = {key: value_of(settings, key) for key in (GATE, REMINDER)}
    if not len(attended) and spread_out and absences >= MIN_SAMPLES:
        reason = "Check-ins are always over 2 h apart, so the log shows no attended time; keep the current value."
        kept = [
            Advice(key=key, status="measured", samples=absences, reason=reason, low=value, high=value).kept_at(value)
            for key, value in current.items()
        ]
        return Section(kept)
    reason = (
        f"The log has {counted(len(attended), 'usable gap')} and advice needs at least {MIN_SAMPLES}: "
        f"collect {MIN_SAMPLES - len(attended)} more check-ins, each within 2 h of the last at the same agent."
    )
    return Section([Advice(key=key, status="insufficient", samples=len(attended), reason=reason) for key in current])


def _none_passes(timers: Timers, samples: int) -> list[Advice]:
    reason = (
        f"No value is proposed: every gate up to {spoken(timers.safe.best)} failed its replay, so another setting or "
        "an objective is the cause; `calibrate check` names it."
    )
    gate = Advice(key=GATE, status="insufficient", samples=samples, reason=reason)
    return [replace(gate, objection=lambda other: timers.objection(other.gate.timeout)), replace(gate, key=REMINDER)]


def _gate(timers: Timers, choice: Choice, best: Choice, reason: str, samples: int, settings: Settings) -> Advice:
    current, gate, pauses = settings.gate.timeout, choice.gate, timers.safe.pauses
    facts = Advice(
        key=GATE,
        status="measured",
        samples=samples,
        reason=reason,
        best=best.gate,
        low=min(pauses.usual_end, gate),
        high=max(timers.safe.top_if_doubled, gate),
        objection=lambda other: timers.objection(other.gate.timeout),
        tradeoff=Tradeoff("p95 hold of a nudge", "hold_s", timers.hold, settings.objectives.max_wait),
    )
    if gate == current:
        return facts.kept_at(current)
    holds = f"a nudge is held {spoken(timers.hold(gate))} at p95, not {spoken(timers.hold(current))}"
    now, then = (percent(pauses.left_open(each)) for each in (current, gate))
    if now == then and gate < current:
        left_open = f"a pause of over {spoken(gate)} is open to an interruption ({then} of {pauses.name})"
    elif now == then:
        left_open = "short pauses are covered"
    else:
        left_open = f"{then} of {pauses.name} are open to an interruption, not {now}"
    return facts.changed_to(gate, holds, left_open) if gate < current else facts.changed_to(gate, left_open, holds)


def _reason(safe: GateRange, gate: float, max_wait: float) -> str:
    reason = f"Up to {spoken(max(safe.top, gate))}, the p95 hold stays within {spoken(max_wait)}"
    if gate <= safe.top_if_doubled:
        reason += f", and up to {spoken(safe.top_if_doubled)} even if check-ins double."
    else:
        reason += (
            f". The margin for twice the check-ins is given up: it would take a gate of {spoken(safe.top_if_doubled)}, "
            "which lets a nudge interrupt more."
        )
    assumed = "" if safe.pauses.valley else " (assumed)"
    return f"{reason} Pauses in conversations run to {spoken(safe.pauses.usual_end)}{assumed}."


def _ways_to_cover_more(checkins: Checkins, busier: Attended, safe: GateRange, gate: float, settings: Settings) -> str:
    """Nothing, unless the gate has to be shorter than the pauses."""
    pauses = safe.pauses
    covering = pauses.usual_end
    if not pauses.valley and pauses.left_open(gate) > _MANY_OPEN:
        covering = max(covering, pauses.shortest_gate(_MANY_OPEN))
    if max(gate, safe.top) >= covering:
        return ""
    what = "those pauses" if pauses.valley else "the short gaps between check-ins"
    roomy = covering / HEADROOM
    ways = []
    if (needed := max(Holds(busier, roomy).quantile(), roomy)) <= HOUR:
        ways.append(f"raise objectives.max_wait to {spoken(round_up(needed))}")
    if _glances_are_the_cause(checkins, settings):
        ways.append("set gate.count_glances = false")
    return (
        f" Availability wins, at a cost: a nudge can interrupt {percent(pauses.left_open(gate))} of {what}. "
        f"To open the range, {' or '.join(ways) or 'look in less often'}."
    )


def _glances_are_the_cause(checkins: Checkins, settings: Settings) -> bool:
    if not (settings.gate.count_glances and checkins.glance.any()):
        return False
    typing = checkins.attended(count_glances=False)
    if len(typing) < MIN_SAMPLES:
        return True
    safe = gate_range(typing, settings.objectives.max_wait)
    return safe.top >= safe.pauses.usual_end


def _reminder(timers: Timers, choice: Choice, best: Choice, samples: int, settings: Settings, explain: bool) -> Advice:
    def wait(reminder: float | None) -> float:
        return timers.wait(Choice(choice.gate, reminder), True)

    current, objective = settings.watchdog.reminder_interval, settings.objectives.max_backup_wait or 0
    reminder = choice.reminder or 0
    reason = "With wakeups dead, a task waits for a reminder and then for the gate"
    if explain:
        reason += f": {spoken(wait(choice.reminder))} at p95 in replay, against an objective of {spoken(objective)}"
    facts = Advice(
        key=REMINDER,
        status="measured",
        samples=samples,
        reason=f"{reason}.",
        best=best.reminder or 0,
        low=min(settings.watchdog.idle_after, reminder),
        high=max(round(timers.longest_reminder(choice.gate)), reminder),
        tradeoff=Tradeoff("p95 wait with wakeups dead", "wait_s", wait, objective, (reminder / 2, 2 * reminder)),
    )
    if choice.reminder == current:
        return facts.kept_at(current)
    gain = f"with wakeups dead, work waits {spoken(wait(reminder))} at p95, not {spoken(wait(current))}"
    return facts.changed_to(reminder, gain, f"an idle agent gets {HOUR / reminder:.0f} reminders an hour")
