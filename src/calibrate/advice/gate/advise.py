"""Advice on the gate and the reminder, from check-ins."""

from dataclasses import dataclass, replace

import numpy as np

from calibrate.advice.gate.hold import ALONE_FROM, Holds, doubled, grouped, worst_group, worst_hold
from calibrate.advice.gate.safe_range import HEADROOM, GateRange, gate_range, safe_top
from calibrate.advice.gate.scenarios import observed_scenarios
from calibrate.advice.result import EARLIER_SHARE, MIN_SAMPLES, Advice, Comparison, Section, round_down, round_up
from calibrate.advice.stats.drift import drift
from calibrate.config import Settings
from calibrate.config.durations import DAY, HOUR, MINUTE, spoken
from calibrate.config.keys import DEFAULTS, with_values
from calibrate.logs.checkins import ABSENCE_S, Attended, Checkins
from calibrate.sim.trial import Trial, run_trial
from calibrate.text import counted, percent

_TIMEOUT, _REMINDER = "gate.timeout", "watchdog.reminder_interval"


@dataclass(frozen=True)
class GateEvidence:
    attended: Attended
    safe: GateRange
    current: float
    proposed: float
    max_wait: float
    judged_by: str


def advise_gate(checkins: Checkins, settings: Settings, seed: int = 0) -> Section:
    attended = checkins.attended(settings.gate.count_glances)
    if len(attended) < MIN_SAMPLES:
        return _too_little(checkins, attended, settings)
    max_wait = settings.objectives.max_wait
    is_later = attended.at >= np.quantile(attended.at, EARLIER_SHARE)
    earlier, later = attended[~is_later], attended[is_later]
    section = Section(warnings=drift("gaps between check-ins", earlier.gaps, later.gaps))
    safe = gate_range(attended, max_wait)
    # The earlier part proposes. The whole log may only make that safer.
    gate = round_down(HEADROOM * safe_top(earlier, max_wait, at_most=safe.top)) if len(earlier) else safe.value
    judged = grouped(later)
    if worst_hold(judged, gate, max_wait) > max_wait:
        section.warnings.append(
            f"a gate of {spoken(gate)} failed on the later part, so the advice is fitted to that part"
        )
        attended_for_fit, safe = later, gate_range(later, max_wait)
        gate = min(gate, safe.value)
    else:
        attended_for_fit = attended
    worst = worst_group(grouped(attended_for_fit), safe.top + 1, max_wait)
    busier = doubled(worst)
    busier_holds = Holds(busier, gate)
    reason = _gate_reason(checkins, attended, busier, safe, gate, settings)
    section.advice = [
        Advice(_TIMEOUT, "measured", len(attended), reason, gate, min(safe.bottom, gate), max(safe.top, gate)),
        *_reminder(busier_holds, len(attended), settings),
    ]
    _prove(section, worst_group(judged, gate, max_wait), safe, settings, seed)
    section.advice += _safeguards(checkins, busier_holds, len(attended), settings)
    section.evidence = GateEvidence(attended, safe, settings.gate.timeout, gate, max_wait, _group_name(worst, checkins))
    return section


def _group_name(worst: Attended, checkins: Checkins) -> str:
    group = int(worst.agent[0])
    if group == 0:
        return f"agents under {ALONE_FROM} gaps, pooled"
    return f"the worst agent, {checkins.names[group - 1]}"


def _too_little(checkins: Checkins, attended: Attended, settings: Settings) -> Section:
    counting = len(checkins) if settings.gate.count_glances else int((~checkins.glance).sum())
    absences = counting - len(checkins.names)
    spread_out = len(checkins) > 0 and float(np.ptp(checkins.time)) > MIN_SAMPLES * ABSENCE_S
    current = {_TIMEOUT: settings.gate.timeout, _REMINDER: settings.watchdog.reminder_interval}
    if not len(attended) and spread_out and absences >= MIN_SAMPLES:
        reason = "Check-ins are always over 2 h apart, so the log shows no attended time; keep the current value."
        kept = [
            Advice(key, "measured", absences, reason, value, low=value, high=value, to_write=False)
            for key, value in current.items()
        ]
        return Section(kept)
    reason = (
        f"The log has {counted(len(attended), 'usable gap')} and advice needs at least {MIN_SAMPLES}: "
        f"collect {MIN_SAMPLES - len(attended)} more check-ins, each within 2 h of the last at the same agent."
    )
    return Section([Advice(key, "insufficient", len(attended), reason) for key in current])


def _gate_reason(
    checkins: Checkins, attended: Attended, busier: Attended, safe: GateRange, gate: float, settings: Settings
) -> str:
    max_wait = settings.objectives.max_wait
    reason = f"Up to {spoken(safe.top)}, the p95 hold stays within {spoken(max_wait)} even if check-ins double"
    pauses = f"pauses in conversations run to {spoken(safe.bottom)}" + ("" if safe.valley else " (assumed)")
    if gate >= safe.bottom:
        return f"{reason}; {pauses}."
    if safe.valley:
        gaps, what = attended.gaps[attended.gaps <= safe.valley], "those pauses"
    else:
        gaps, what = attended.gaps, "the gaps between check-ins"
    cost = f"{percent(float((gaps > gate).mean()))} of {what}"
    needed = max(Holds(busier, safe.bottom / HEADROOM).quantile(), safe.bottom / HEADROOM)
    ways = []
    if needed <= HOUR:
        ways.append(f"raise objectives.max_wait to {spoken(round_up(needed))}")
    if _glances_are_the_cause(checkins, settings):
        ways.append("set gate.count_glances = false")
    return (
        f"{reason}, but {pauses}. Availability wins, at a cost: a nudge can interrupt {cost}. "
        f"To open the range, {' or '.join(ways) or 'look in less often'}."
    )


def _glances_are_the_cause(checkins: Checkins, settings: Settings) -> bool:
    if not (settings.gate.count_glances and checkins.glance.any()):
        return False
    typing = checkins.attended(count_glances=False)
    return len(typing) < MIN_SAMPLES or not gate_range(typing, settings.objectives.max_wait).is_empty


def _reminder(busier: Holds, samples: int, settings: Settings) -> list[Advice]:
    if (objective := settings.objectives.max_backup_wait) is None:
        return []
    hold = busier.quantile()
    top = max(objective - hold, objective / 10, 10)
    value = round_down(HEADROOM * top)
    reason = (
        f"With wakeups dead, a task waits for a reminder and then for the gate (p95 {spoken(hold)} if check-ins "
        f"double), and must start within {spoken(objective)}."
    )
    low = min(settings.watchdog.idle_after, value)
    return [Advice(_REMINDER, "measured", samples, reason, value, low, round(top))]


def _prove(section: Section, later: Attended, safe: GateRange, settings: Settings, seed: int) -> None:
    """Replay both configs through the watchdog, and withdraw whatever fails."""
    proposed = with_values(settings, {advice.key: advice.value for advice in section.advice})
    healthy, dead = observed_scenarios(later, safe.valley, seeds=1)
    configs = (settings, proposed)
    healthy_trials = [run_trial(healthy, each, [seed]) for each in configs]
    dead_trials = [run_trial(dead, each, [seed]) for each in configs]
    holds = [Holds(later, each.gate.timeout) for each in configs]
    nudges_a_day = [round((count or 0) * (DAY / healthy.duration)) for count in _measured(healthy_trials, "nudges")]
    section.proof = [
        Comparison("gate open while you attend", "open_share", *(hold.open_share for hold in holds)),
        Comparison("a nudge is held, p95", "hold_s", *(hold.quantile() for hold in holds)),
        Comparison("work waits, p95", "wait_s", *_measured(healthy_trials, "task_wait_p95_s")),
        Comparison("work waits with wakeups dead, p95", "wait_s", *_measured(dead_trials, "task_wait_p95_s")),
        Comparison(
            f"conversations interrupted (pauses up to {spoken(healthy.world.conversation_gap)})",
            "interrupted_share",
            *_measured(healthy_trials, "conversations_interrupted_share"),
        ),
        Comparison("nudges a day for each agent", "nudges", *nudges_a_day),
    ]
    _withdraw_failures(section, healthy=healthy_trials[-1], dead=dead_trials[-1])


def _measured(trials: list[Trial], metric: str) -> list[float | None]:
    return [trial.metrics[metric] for trial in trials]


def _withdraw_failures(section: Section, healthy: Trial, dead: Trial) -> None:
    """The gate must pass with both paths up. The reminder must also pass with wakeups dead."""
    misses_by_key = {_TIMEOUT: healthy.misses, _REMINDER: healthy.misses or dead.misses}
    for index, advice in enumerate(section.advice):
        if misses := misses_by_key[advice.key]:
            reason = f"No value is proposed: {spoken(advice.value)} failed its replay, where {misses[0]}."
            section.advice[index] = Advice(advice.key, "insufficient", advice.samples, reason)
            section.proof = [replace(line, proposed=None) for line in section.proof]


def _safeguards(checkins: Checkins, busier: Holds, samples: int, settings: Settings) -> list[Advice]:
    """A team's own supervisor gains no safeguard from a line in a file, so for it these are never written."""
    ours = settings.supervisor == "calibrate"
    rare = min(max(round_up(busier.quantile(0.99)), 5 * MINUTE), HOUR)
    max_hold = min(max(settings.gate.max_hold or DEFAULTS.gate.max_hold or 0, rare), HOUR)
    hold_reason = f"From {spoken(rare)} it seldom overrides the gate, and it frees work when a human hovers."
    bypass_reason = (
        f"Without it each wakeup waits at the gate too: {spoken(busier.quantile())} at p95 if check-ins double."
    )
    advice = [
        Advice("gate.max_hold", "measured", samples, hold_reason, max_hold, rare, HOUR, ours),
        Advice("gate.priority_bypass", "measured", samples, bypass_reason, True, to_write=ours),
    ]
    if checkins.glance.any():
        reason = (
            f"{percent(float(checkins.glance.mean()))} of check-ins are glances; the gate is fitted for this setting."
        )
        advice.append(Advice("gate.count_glances", "measured", len(checkins), reason, settings.gate.count_glances))
    return advice
