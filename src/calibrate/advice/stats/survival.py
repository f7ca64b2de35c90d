"""How long things take, when some were cut off before they finished."""

from dataclasses import dataclass
from math import ceil, log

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


def kaplan_meier(durations: Floats, cut_off: Flags) -> Curve:
    from scipy import stats

    if cut_off.all():
        return Curve(np.zeros(0), np.zeros(0))
    estimate = stats.ecdf(stats.CensoredData.right_censored(durations, cut_off)).sf
    finished = np.isin(estimate.quantiles, durations[~cut_off])
    return Curve(estimate.quantiles[finished], estimate.probabilities[finished])


def samples_needed(share: float) -> int:
    """With fewer, even the longest one seen is no bound."""
    return ceil(log(1 - CONFIDENCE) / log(1 - share))


def tolerance_bound(durations: Floats, cut_off: Flags, share: float) -> float | None:
    """The least time that at most `share` outlast, with `CONFIDENCE`. None if the data shows no such time.

    It is the Clopper-Pearson bound on the Kaplan-Meier curve, with Peto's effective sample size. When nothing was cut
    off, that is exactly the classic bound from an order statistic.
    """
    from scipy.special import betaincinv

    curve = kaplan_meier(durations, cut_off)
    at_risk = len(durations) - np.searchsorted(np.sort(durations), curve.times, "left")
    effective = at_risk / np.append(1.0, curve.survival[:-1])[: len(at_risk)]
    tail = curve.survival < share
    longer = (effective * curve.survival)[tail]
    bounded = betaincinv(longer + 1, effective[tail] - longer, CONFIDENCE) <= share
    return float(curve.times[tail][bounded][0]) if bounded.any() else None
