"""The thresholds that chance alone seldom crosses, from the healthy baseline and the real traffic."""

from collections.abc import Sequence
from math import ceil

import numpy as np
from numpy.typing import NDArray

from calibrate.advice.result import Advice
from calibrate.advice.sessions import by_backend
from calibrate.logs.tables import Session
from calibrate.model.durations import DAY, spoken
from calibrate.model.settings import HealthSettings
from calibrate.text import percent

MONTH = 30 * DAY
ALARMS_A_MONTH = 1.0
OUTAGE_RATE = 0.34
LOWEST, HIGHEST, CRITICAL_STEP = 0.10, 0.85, 0.10
WARNING, CRITICAL, OVERALL = "health.backend_warning", "health.backend_critical", "health.overall_warning"
WINDOW, MIN_SESSIONS = "health.window", "health.min_sessions"
_HEADROOM_PERCENT = 125
_TOP_OF_RANGE = OUTAGE_RATE - 0.04
_BASELINE_CONFIDENCE = 0.9
_MOST_CHECKS = 20_000


def timeout_rate(sessions: Sequence[Session]) -> float:
    return sum(session.outcome == "timeout" for session in sessions) / len(sessions)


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


def fit_thresholds(healthy: Sequence[Session], everything: Sequence[Session], health: HealthSettings) -> list[Advice]:
    """Each with its range and its `best`, and no decision yet. `low` is where chance falls quiet."""
    from scipy.special import betaincinv

    count, rate = len(healthy), timeout_rate(healthy)
    cautious_rate = float(betaincinv(rate * count + 1, (1 - rate) * count, _BASELINE_CONFIDENCE))
    checks = _Checks(everything, health)
    sizes_by_backend = [checks.window_sizes(its_own) for its_own in by_backend(healthy).values()]
    backend_low = checks.lowest_quiet(np.concatenate(sizes_by_backend), cautious_rate)
    overall_low = checks.lowest_quiet(checks.window_sizes(everything), cautious_rate)
    warning = _with_headroom(backend_low)
    critical = round(warning + CRITICAL_STEP, 2)
    overall = max(_with_headroom(overall_low), warning)
    busiest = max(float(np.median(sizes[sizes > 0])) for sizes in sizes_by_backend)
    basis = f"At a healthy baseline of {percent(rate)} and your traffic, chance raises under one alarm a month"
    critical_reason = f"Ten points above the warning, and under an outage of {percent(OUTAGE_RATE)} if it can be."
    return [
        _threshold(WARNING, count, f"{basis} from {percent(backend_low)} up.", warning, backend_low),
        _threshold(CRITICAL, count, critical_reason, critical, backend_low),
        _threshold(OVERALL, count, f"{basis} from {percent(overall_low)} up.", overall, overall_low),
        _window(count, busiest, health),
        _min_sessions(count, busiest, critical, cautious_rate, health),
    ]


def _with_headroom(threshold: float) -> float:
    return min(max(ceil(_HEADROOM_PERCENT * threshold) / 100, LOWEST), HIGHEST)


def _threshold(key: str, samples: int, reason: str, best: float, low: float) -> Advice:
    ample = max(_with_headroom(best), best)
    high = max(_TOP_OF_RANGE, ample)
    return Advice(
        key=key, status="measured", samples=samples, reason=reason, best=best, low=low, high=high, ample=ample
    )


def _window(samples: int, busiest: float, health: HealthSettings) -> Advice:
    longest = max(7 * DAY, health.window)
    best = min(ceil(health.min_sessions / busiest) * health.window, longest)
    reason = (
        f"Your busiest backend has {busiest:.0f} sessions in {spoken(health.window)}, "
        f"and a rate needs {health.min_sessions}."
    )
    low = health.window
    return Advice(key=WINDOW, status="measured", samples=samples, reason=reason, best=best, low=low, high=longest)


def _min_sessions(samples: int, busiest: float, critical: float, healthy_rate: float, health: HealthSettings) -> Advice:
    from scipy.special import bdtrc

    fewest = next((size for size in range(5, 500) if bdtrc(int(critical * size), size, healthy_rate) < 0.001), 500)
    best = max(fewest, health.min_sessions)
    return Advice(
        key=MIN_SESSIONS,
        status="measured",
        samples=samples,
        reason=f"From {fewest} sessions, a healthy backend looks critical under once in 1,000 windows.",
        best=best,
        low=fewest,
        high=max(best, int(busiest)),
        ample=best,
    )
