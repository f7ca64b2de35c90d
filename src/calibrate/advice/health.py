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
LOWEST, HIGHEST, CRITICAL_STEP = 0.10, 0.85, 0.10
_HEADROOM_PERCENT = 125
_TOP_OF_RANGE = OUTAGE_RATE - 0.04
_BASELINE_CONFIDENCE = 0.9
_MOST_CHECKS = 20_000
_WARNING, _CRITICAL, _OVERALL = "health.backend_warning", "health.backend_critical", "health.overall_warning"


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
    baseline = _timeouts(earlier) / len(earlier)
    later = timed[split:]
    still_healthy = healthy & _healthy_backends(later)
    fell_sick = (healthy - still_healthy) & {session.backend for session in later}
    if fell_sick:
        names = ", ".join(sorted(name or "the fleet" for name in fell_sick))
        section.warnings.append(f"the later sessions no longer look like the earlier: timeouts rose on {names}")
    _prove(section, [session for session in later if session.backend in still_healthy], baseline, settings)
    return section


def _prove(section: Section, quiet: Sequence[Session], baseline: float, settings: Settings) -> None:
    """Replay healthy sessions under both configs, and keep the current one if the fit is noisier."""
    proposed = with_values(settings, {advice.key: advice.value for advice in section.advice})
    alarms_now = _alarms_a_month(quiet, settings)
    alarms_proposed = _alarms_a_month(quiet, proposed)
    if (alarms_proposed or 0) > max(alarms_now or 0, ALARMS_A_MONTH):
        reason = (
            f"Keep it: in replay the fit raised {alarms_proposed:.1f} false alarms a month, against {alarms_now:.1f}."
        )
        section.advice = [_kept(advice, settings, reason) for advice in section.advice]
        proposed, alarms_proposed = settings, alarms_now
    section.proof = [
        Comparison("false alarms a month", "alarms", alarms_now, alarms_proposed),
        Comparison(
            f"time to notice a {percent(OUTAGE_RATE)} timeout rate (estimated)",
            "detect_s",
            *(_time_to_detect(each.health, baseline) for each in (settings, proposed)),
        ),
    ]


def _kept(advice: Advice, settings: Settings, reason: str) -> Advice:
    current = value_of(settings, advice.key)
    return replace(advice, value=current, low=current, high=current, reason=reason)


def _none(samples: int, reason: str) -> Section:
    return Section([Advice(key, "insufficient", samples, reason) for key in (_WARNING, _CRITICAL, _OVERALL)])


def _timeouts(sessions: Sequence[Session]) -> int:
    return sum(session.outcome == "timeout" for session in sessions)


def _healthy_backends(sessions: Sequence[Session]) -> set[str]:
    timeouts: dict[str, list[bool]] = {}
    for session in sessions:
        timeouts.setdefault(session.backend, []).append(session.outcome == "timeout")
    return {name for name, flags in timeouts.items() if sum(flags) <= DEFAULTS.health.backend_warning * len(flags)}


class _Checks:
    """The health checks that would have run over a log."""

    def __init__(self, sessions: Sequence[Session], health: HealthSettings) -> None:
        start = sessions[0].timestamp or 0
        end = (sessions[-1].timestamp or 0) + health.window
        self._health = health
        self._span = end - start
        # Checks within one cooldown give one alert between them.
        step = max(health.check_interval, health.cooldown / 2, self._span / _MOST_CHECKS)
        self._times = np.arange(start, end, step)

    def window_sizes(self, sessions: Sequence[Session]) -> NDArray[np.intp]:
        """How many of these sessions each check sees."""
        ends = [session.timestamp or 0 for session in sessions]
        window_starts = self._times - self._health.window
        return np.searchsorted(ends, self._times, "right") - np.searchsorted(ends, window_starts, "right")

    def lowest_quiet(self, sizes: NDArray[np.intp], healthy_rate: float) -> float:
        """The lowest threshold that chance alone seldom crosses in windows of these sizes."""
        from scipy.special import bdtrc

        sizes, repeats = np.unique(sizes[sizes >= self._health.min_sessions], return_counts=True)
        for threshold in np.arange(1, round(100 * HIGHEST)) / 100:
            alarms = (bdtrc(np.floor(threshold * sizes + 1e-9), sizes, healthy_rate) * repeats).sum()
            if threshold > healthy_rate and alarms * MONTH / self._span <= ALARMS_A_MONTH:
                break
        return float(threshold)


def _fit(healthy: Sequence[Session], everything: Sequence[Session], health: HealthSettings) -> list[Advice]:
    from scipy.special import betaincinv

    count, timeouts = len(healthy), _timeouts(healthy)
    cautious_rate = float(betaincinv(timeouts + 1, count - timeouts, _BASELINE_CONFIDENCE))
    checks = _Checks(everything, health)
    sizes_by_backend = [
        checks.window_sizes([session for session in healthy if session.backend == name])
        for name in {session.backend for session in healthy}
    ]
    backend_low = checks.lowest_quiet(np.concatenate(sizes_by_backend), cautious_rate)
    overall_low = checks.lowest_quiet(checks.window_sizes(everything), cautious_rate)
    warning = _with_headroom(backend_low)
    critical = round(warning + CRITICAL_STEP, 2)
    overall = max(_with_headroom(overall_low), warning)
    busiest = max(float(np.median(sizes[sizes > 0])) for sizes in sizes_by_backend)
    basis = (
        f"At a healthy baseline of {percent(timeouts / count)} and your traffic, chance raises under one alarm a month"
    )
    critical_reason = f"Ten points above the warning, and under an outage of {percent(OUTAGE_RATE)} if it can be."
    return [
        _threshold(_WARNING, count, f"{basis} from {percent(backend_low)} up.", warning, backend_low),
        _threshold(_CRITICAL, count, critical_reason, critical, warning),
        _threshold(_OVERALL, count, f"{basis} from {percent(overall_low)} up.", overall, overall_low),
        _window(count, busiest, health),
        _min_sessions(count, busiest, critical, cautious_rate, health),
    ]


def _with_headroom(threshold: float) -> float:
    return min(max(ceil(_HEADROOM_PERCENT * threshold) / 100, LOWEST), HIGHEST)


def _threshold(key: str, samples: int, reason: str, value: float, low: float) -> Advice:
    return Advice(key, "measured", samples, reason, value, low, max(_TOP_OF_RANGE, value))


def _window(samples: int, busiest: float, health: HealthSettings) -> Advice:
    window = min(ceil(health.min_sessions / busiest) * health.window, max(7 * DAY, health.window))
    reason = (
        f"Your busiest backend has {busiest:.0f} sessions in {spoken(health.window)}, "
        f"and a rate needs {health.min_sessions}."
    )
    return Advice("health.window", "measured", samples, reason, window, health.window, max(7 * DAY, window))


def _min_sessions(samples: int, busiest: float, critical: float, healthy_rate: float, health: HealthSettings) -> Advice:
    from scipy.special import bdtrc

    fewest = next((size for size in range(5, 500) if bdtrc(int(critical * size), size, healthy_rate) < 0.001), 500)
    value = max(fewest, health.min_sessions)
    reason = f"From {fewest} sessions, a healthy backend looks critical under once in 1,000 windows."
    return Advice("health.min_sessions", "measured", samples, reason, value, fewest, max(value, int(busiest)))


def _alarms_a_month(sessions: Sequence[Session], settings: Settings) -> float | None:
    """Alerts that the production check raises on these sessions. Run types are left out: they may really be sick."""
    if not sessions:
        return None
    start, end = sessions[0].timestamp or 0, sessions[-1].timestamp or 0
    health = Health(settings.health, settings.loops, start)
    alerts = 0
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
