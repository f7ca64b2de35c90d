"""Advice on the health check, from the healthy baseline and the real traffic."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil

import numpy as np
from numpy.typing import NDArray

from calibrate.advice.limits.deadlines import in_order
from calibrate.advice.result import EARLIER_SHARE, Advice, Comparison, Section
from calibrate.config import HealthSettings, Settings
from calibrate.config.durations import DAY, spoken
from calibrate.config.keys import DEFAULTS, value_of, with_values
from calibrate.logs.tables import Session
from calibrate.supervision.events import TICK, Alert
from calibrate.supervision.health import Health
from calibrate.supervision.rates import SessionEnded
from calibrate.text import counted, percent

MONTH = 30 * DAY
FEWEST_SESSIONS, SHORTEST_SPAN = 100, 2 * DAY
ALARMS_A_MONTH = 1.0
OUTAGE_RATE = 0.34
LOWEST, CRITICAL_STEP = 0.10, 0.10
_THRESHOLDS = ("health.backend_warning", "health.backend_critical", "health.overall_warning")


def advise_thresholds(sessions: Sequence[Session], settings: Settings) -> Section:
    timed = in_order([session for session in sessions if session.timestamp])
    if not timed:
        return Section()
    span = (timed[-1].timestamp or 0) - (timed[0].timestamp or 0)
    if len(timed) < FEWEST_SESSIONS or span < SHORTEST_SPAN:
        has = f"{counted(len(timed), 'session')} over {spoken(span)}"
        return _none(len(timed), f"The log has {has}; a baseline needs {FEWEST_SESSIONS} over {spoken(SHORTEST_SPAN)}.")
    split = round(len(timed) * EARLIER_SHARE)
    healthy = _healthy_backends(timed[:split])
    earlier = [session for session in timed[:split] if session.backend in healthy]
    if len(earlier) < FEWEST_SESSIONS / 2:
        return _none(
            len(timed),
            f"Too few sessions ran on a backend under {percent(DEFAULTS.health.backend_warning)}: no healthy baseline.",
        )
    section = Section(_fit(earlier, timed[:split], settings.health))
    proposed = with_values(settings, {advice.key: advice.value for advice in section.advice})
    later, still_healthy = timed[split:], healthy & _healthy_backends(timed[split:])
    if sick := sorted(name or "the fleet" for name in healthy - still_healthy if any(s.backend == name for s in later)):
        section.warnings.append(
            f"the later sessions no longer look like the earlier: timeouts rose on {', '.join(sick)}"
        )
    quiet = [session for session in later if session.backend in still_healthy]
    alarms = [_alarms_a_month(quiet, each) for each in (settings, proposed)]
    baseline = sum(session.outcome == "timeout" for session in earlier) / len(earlier)
    if (alarms[1] or 0) > max(alarms[0] or 0, ALARMS_A_MONTH):
        reason = f"Keep it: in replay the fit raised {alarms[1]:.1f} false alarms a month, against {alarms[0]:.1f}."
        section.advice = [
            replace(a, value=(v := value_of(settings, a.key)), low=v, high=v, reason=reason) for a in section.advice
        ]
        alarms[1], proposed = alarms[0], settings
    section.proof = [
        Comparison("false alarms a month", "alarms", *alarms),
        Comparison(
            f"time to notice a {percent(OUTAGE_RATE)} timeout rate (estimated)",
            "detect_s",
            *(_time_to_detect(each.health, baseline) for each in (settings, proposed)),
        ),
    ]
    return section


def _none(samples: int, reason: str) -> Section:
    return Section([Advice(key, "insufficient", samples, reason) for key in _THRESHOLDS])


def _healthy_backends(sessions: Sequence[Session]) -> set[str]:
    timeouts: dict[str, list[bool]] = {}
    for session in sessions:
        timeouts.setdefault(session.backend, []).append(session.outcome == "timeout")
    return {name for name, flags in timeouts.items() if sum(flags) <= DEFAULTS.health.backend_warning * len(flags)}


def _fit(healthy: Sequence[Session], everything: Sequence[Session], health: HealthSettings) -> list[Advice]:
    from scipy.special import bdtrc, betaincinv

    count, timeouts = len(healthy), sum(session.outcome == "timeout" for session in healthy)
    cautious = float(betaincinv(timeouts + 1, count - timeouts, 0.9))
    start, end = everything[0].timestamp or 0, (everything[-1].timestamp or 0) + health.window
    # Checks within one cooldown give one alert between them.
    step = max(health.check_interval, health.cooldown / 2, (end - start) / 20_000)
    checks = np.arange(start, end, step)

    def window_sizes(sessions: Sequence[Session]) -> NDArray[np.intp]:
        times = [session.timestamp or 0 for session in sessions]
        return np.searchsorted(times, checks, "right") - np.searchsorted(times, checks - health.window, "right")

    def lowest_quiet(sizes: NDArray[np.intp]) -> float:
        sizes, repeats = np.unique(sizes[sizes >= health.min_sessions], return_counts=True)
        for threshold in np.arange(1, 85) / 100:
            alarms = (bdtrc(np.floor(threshold * sizes + 1e-9), sizes, cautious) * repeats).sum()
            if threshold > cautious and alarms * MONTH / (end - start) <= ALARMS_A_MONTH:
                break
        return float(threshold)

    backends = [window_sizes([s for s in healthy if s.backend == name]) for name in {s.backend for s in healthy}]
    each, overall = lowest_quiet(np.concatenate(backends)), lowest_quiet(window_sizes(everything))
    warning, fleet = (min(max(ceil(125 * low) / 100, LOWEST), 0.85) for low in (each, overall))
    critical, fleet = round(warning + CRITICAL_STEP, 2), max(fleet, warning)
    high = OUTAGE_RATE - 0.04
    basis = (
        f"At a healthy baseline of {percent(timeouts / count)} and your traffic, chance raises under one alarm a month"
    )
    busiest = max(float(np.median(sizes[sizes > 0])) for sizes in backends)
    window = min(ceil(health.min_sessions / busiest) * health.window, max(7 * DAY, health.window))
    fewest = next((n for n in range(5, 500) if bdtrc(int(critical * n), n, cautious) < 0.001), 500)
    return [
        Advice(
            _THRESHOLDS[0], "measured", count, f"{basis} from {percent(each)} up.", warning, each, max(high, warning)
        ),
        Advice(
            _THRESHOLDS[1],
            "measured",
            count,
            f"Ten points above the warning, and under an outage of {percent(OUTAGE_RATE)} if it can be.",
            critical,
            warning,
            max(high, critical),
        ),
        Advice(
            _THRESHOLDS[2], "measured", count, f"{basis} from {percent(overall)} up.", fleet, overall, max(high, fleet)
        ),
        Advice(
            "health.window",
            "measured",
            count,
            f"Your busiest backend has {busiest:.0f} sessions in {spoken(health.window)}, "
            f"and a rate needs {health.min_sessions}.",
            window,
            health.window,
            max(7 * DAY, window),
        ),
        Advice(
            "health.min_sessions",
            "measured",
            count,
            f"From {fewest} sessions, a healthy backend looks critical under once in 1,000 windows.",
            (least := max(fewest, health.min_sessions)),
            fewest,
            max(least, int(busiest)),
        ),
    ]


def _alarms_a_month(sessions: Sequence[Session], settings: Settings) -> float | None:
    """Alerts that the production check raises on these sessions. Run types are left out: they may really be sick."""
    if not sessions:
        return None
    start, end = sessions[0].timestamp or 0, sessions[-1].timestamp or 0
    health, alerts = Health(settings.health, settings.loops, start), 0
    for session in [*sessions, None]:
        until = (session.timestamp or 0) if session else end + settings.health.check_interval
        while health.wake_at < until:
            alerts += sum(isinstance(decision, Alert) for decision in health.handle(TICK, health.wake_at))
        if session:
            health.handle(SessionEnded(until, session.outcome, session.backend), until)
    return round(alerts * MONTH / max(end - start, DAY), 1)


def _time_to_detect(health: HealthSettings, baseline: float) -> float | None:
    """The window's rate climbs steadily from the baseline, and the next check sees it cross the warning."""
    climb = max(health.backend_warning - baseline, 0) / (OUTAGE_RATE - baseline)
    return None if climb >= 1 else health.window * climb + health.check_interval / 2
