"""Fitting one timer's timeout to what its healthy attempts need."""

from dataclasses import dataclass
from math import ceil, floor, log10

import numpy as np
from numpy.typing import ArrayLike

from calibrate.evidence.samples import Status
from calibrate.evidence.survival import samples_needed, tolerance_bound
from calibrate.model.durations import spoken
from calibrate.model.values import SHORTEST_S
from calibrate.text import counted, percent

# Each second of a timeout is lost again at every hang, so where there are hangs it is set as low as is safe.
# Elsewhere it costs nothing to leave a margin, and the allowance is better spent on the others.
TIGHT_CONFIDENCE, TIGHT_MARGIN = 0.99, 1.02
ROOMY_CONFIDENCE, ROOMY_MARGIN = 0.95, 1.5
THIN_MARGIN = 2


@dataclass(frozen=True)
class Fitted:
    best: float
    low: float
    status: Status
    reason: str


def fit_timeout(needs: ArrayLike, samples: int, allowed: float, noun: str, *, tight: bool) -> Fitted:
    """`allowed` is the share of attempts that it may cut off. The `needs` rest on so many logged `samples`."""
    values = np.sort(np.asarray(needs, float))
    longest = float(values[-1])
    if samples < len(values):  # They were drawn from a shorter log, and show no more than it does.
        values = values[np.linspace(0, len(values) - 1, samples).round().astype(int)]
    none_cut_off = np.zeros(len(values), bool)
    levels = [(TIGHT_CONFIDENCE, TIGHT_MARGIN)] * tight + [(ROOMY_CONFIDENCE, ROOMY_MARGIN)]
    for confidence, margin in levels:
        if (bound := tolerance_bound(values, none_cut_off, allowed, confidence)) is not None:
            rare = 0.0 if margin == TIGHT_MARGIN else TIGHT_MARGIN * float(np.quantile(values, 1 - allowed / 10))
            reason = (
                f"With {percent(confidence)} confidence, at most {_fine(allowed)} of {noun}s need over {spoken(bound)}."
            )
            return Fitted(rounded_up(max(margin * bound, rare)), bound, "measured", reason)
    reason = (
        f"The most in {counted(len(values), noun)} was {spoken(longest)}, but bounding the top {_fine(allowed)} needs "
        f"{samples_needed(allowed, ROOMY_CONFIDENCE):,} or more; until then allow at least twice that."
    )
    return Fitted(rounded_up(THIN_MARGIN * longest), longest, "lower_bound", reason)


def rounded_up(seconds: float) -> float:
    """To two significant digits."""
    step = 10.0 ** (floor(log10(max(seconds, 10 * SHORTEST_S))) - 1)
    return max(round(ceil(seconds / step - 1e-9) * step, 2), SHORTEST_S)


def _fine(share: float) -> str:
    return f"{100 * share:.2g}%"
