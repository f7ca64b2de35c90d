"""Whether the later part of a log still looks like the earlier."""

from collections.abc import Callable, Iterator, Sequence
from math import sqrt

import numpy as np

from calibrate.evidence.samples import MIN_SAMPLES
from calibrate.logs.checkins import Floats

MOST_COMPARED = 20_000
_CRITICAL = 2.1  # Of the two-sample Kolmogorov-Smirnov test: about the 0.1% level, over all the splits.
_NOTICEABLE = 0.15
_TAIL, _TAIL_CRITICAL, _TAIL_NOTICEABLE = 0.05, 4.5, 3
_MATERIAL = 1.3


def recent_start(in_order: Floats, demand: Callable[[Floats], float], enough_to_relax: int) -> int:
    """Where the part begins that the advice should go by. It is 0 if that is the whole log.

    `demand` says how hard a part is on the setting. A part that is harder always counts alone. One that is easier must
    hold `enough_to_relax`, since a short lull is no reason to forget what came before it.
    """
    start = 0
    while True:
        values = in_order[start:]
        stride = len(values) // MOST_COMPARED + 1
        split = _change_in(values[::stride]) * stride
        if not split:
            return start
        before, after = demand(values[:split]), demand(values[split:])
        is_harder = after > _MATERIAL * before
        is_easier = before > _MATERIAL * after and len(values) - split >= enough_to_relax
        if not (is_harder or is_easier):
            return start
        start += split


def _change_in(values: Floats) -> int:
    """The split at which the two sides differ most, if they differ beyond chance and by enough to matter."""
    splits = [round(tenths * len(values) / 10) for tenths in range(1, 10)]
    splits = [split for split in splits if MIN_SAMPLES <= split <= len(values) - MIN_SAMPLES]
    if not splits:
        return 0
    for difference in (_differences_in_bulk, _growths_of_tail):
        scores = dict(zip(splits, difference(values, splits), strict=True))
        if max(scores.values()) > 1:
            return max(scores, key=scores.__getitem__)
    return 0


def _differences_in_bulk(values: Floats, splits: Sequence[int]) -> Iterator[float]:
    """At each split, in multiples of what chance can give."""
    distinct, ranks, counts = np.unique(values, return_inverse=True, return_counts=True)
    below_in_all = np.cumsum(counts)
    for split in splits:
        later = len(values) - split
        below = np.cumsum(np.bincount(ranks[:split], minlength=len(distinct)))
        distance = float(np.abs(below / split - (below_in_all - below) / later).max())
        yield distance / (_CRITICAL * sqrt(1 / split + 1 / later)) if distance > _NOTICEABLE else 0.0


def _growths_of_tail(values: Floats, splits: Sequence[int]) -> Iterator[float]:
    """A limit is decided by the longest few, which can change while the bulk does not."""
    places = np.flatnonzero(values > np.quantile(values, 1 - _TAIL))
    for split in splits:
        later, long_before = len(values) - split, int(np.searchsorted(places, split))
        before, after = long_before / split, (len(places) - long_before) / later
        by_chance = _TAIL_CRITICAL * sqrt(_TAIL * (1 - _TAIL) * (1 / split + 1 / later))
        yield (after - before) / by_chance if after > _TAIL_NOTICEABLE * before else 0.0


def drift_message(what: str, recent: int, before: str, after: str) -> str:
    return (
        f"the later {what} no longer look like the earlier (a median of {after} against {before}), "
        f"so the advice goes by the latest {recent:,}"
    )
