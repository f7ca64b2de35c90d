"""How long things take, when some were cut off before they finished."""

from dataclasses import dataclass
from math import ceil, log, sqrt

import numpy as np

from calibrate.logs.checkins import Flags, Floats

CONFIDENCE = 0.99


@dataclass(frozen=True)
class Curve:
    """The share that is still running after each time at which something finished."""

    times: Floats
    survival: Floats

    def after(self, time: float) -> float:
        index = int(np.searchsorted(self.times, time, "right"))
        return float(self.survival[index - 1]) if index else 1.0

    def outlasted_by(self, share: float) -> float | None:
        """The first time after which at most this share is still running."""
        times = self.times[self.survival <= share + 1e-12]
        return float(times[0]) if len(times) else None


def kaplan_meier(durations: Floats, cut_off: Flags) -> Curve:
    times, finished = np.unique(durations[~cut_off], return_counts=True)
    return Curve(times, np.cumprod(1 - finished / _at_risk(durations, times), dtype=np.float64))


def _at_risk(durations: Floats, times: Floats) -> Floats:
    """How many were still running just before each time."""
    return np.asarray(len(durations) - np.searchsorted(np.sort(durations), times, "left"), float)


def samples_needed(share: float, confidence: float = CONFIDENCE) -> int:
    """With fewer, even the longest one seen is no bound."""
    return ceil(log(1 - confidence) / log(1 - share))


def tolerance_bound(durations: Floats, cut_off: Flags, share: float, confidence: float = CONFIDENCE) -> float | None:
    """The least time that at most `share` outlast, with this confidence. None if the data shows no such time.

    It is the Clopper-Pearson bound on the Kaplan-Meier curve, with Peto's effective sample size. When nothing was cut
    off, that is exactly the classic bound from an order statistic.
    """
    from scipy.special import betaincinv

    curve = kaplan_meier(durations, cut_off)
    at_risk = _at_risk(durations, curve.times)
    effective = at_risk / np.append(1.0, curve.survival[:-1])[: len(at_risk)]
    tail = curve.survival < share
    longer = (effective * curve.survival)[tail]
    bounded = betaincinv(longer + 1, effective[tail] - longer, confidence) <= share
    return float(curve.times[tail][bounded][0]) if bounded.any() else None


def tolerable_share(allowed: float, count: int) -> float:
    """The most of so many that a safe limit would cut off by chance: three standard errors over what is allowed."""
    return allowed + 3 * sqrt(allowed / max(count, 1))
