"""Which calls of a series met a limit. A 504 or a 499 that came early did not."""

from dataclasses import dataclass
from math import inf

import numpy as np

from calibrate.logs.checkins import Flags
from calibrate.logs.series import Series, Spread
from calibrate.model.loaded_tree import LoadedTree

_FROM, _TO = 0.95, 1.1  # Of a limit, in which the calls that it ends are logged.
_PILE_WIDTH, _FEWEST_IN_A_PILE, _LEAST_SHARE_IN_A_PILE = 0.02, 3, 0.3


@dataclass(frozen=True)
class Limits:
    """Those that were in force around the calls. `idle_s` is the shortest that a stream resets."""

    seconds: tuple[float, ...]
    idle_s: float

    @classmethod
    def around(cls, name: str, tree: LoadedTree, series: Series) -> "Limits":
        """Where calls pile up at a longer time than the config has, that was the limit then."""
        ending = [each for each in tree.lineage(name) if tree[each].traits.cancels]
        in_force = {each: tree.loads[each].logged_under or tree[each].cancels_after for each in ending}
        idle_s = min((in_force[each] for each in ending if tree[each].traits.hears_bytes), default=inf)
        piled = series.gave_up[_in_a_pile(series.gave_up)]
        if piled.total and not series.gave_up[_is_near(series.gave_up, idle_s)].total:
            idle_s = max(idle_s, float(piled.low.min()))
        return cls(tuple(sorted(each for each in in_force.values() if each < inf)), idle_s)


def sorted_out(series: Series, limits: Limits) -> tuple[Spread, Spread, float]:
    """The calls that did their work, the exact time at which others were cut off, and how many failed otherwise."""
    whole, gave_up, failed = series.succeeded, series.gave_up, series.failed
    stalled = _stalled_streams(whole, limits.idle_s)
    cut_off, whole = whole[stalled], whole[~stalled]
    usual_s = (series.first_output or whole).around(0.9)[0]
    shortest_s = min(limits.seconds, default=inf)
    for ended in (gave_up, failed):
        is_cut = _in_a_pile(ended) & (ended.low > usual_s)
        for limit_s in limits.seconds:
            is_cut |= _is_near(ended, limit_s)
        if ended is gave_up:
            is_in_a_late_bucket = (ended.low < ended.high) & (ended.low >= whole.around(0.99)[0])
            is_cut |= (ended.high >= _FROM * shortest_s) | is_in_a_late_bucket
        else:
            whole += ended[~is_cut & (ended.high == inf)]
        cut_off += _at_their_limit(ended[is_cut], whole, limits)
    return whole, cut_off, series.succeeded.total + gave_up.total + failed.total - whole.total - cut_off.total


def _is_near(spread: Spread, limit_s: float) -> Flags:
    return (spread.low >= _FROM * limit_s) & (spread.low <= _TO * limit_s)


def _in_a_pile(spread: Spread) -> Flags:
    """Many that ended at nearly one time met a limit, though it may be the client's own."""
    reached = np.append(0, np.cumsum(spread.count))
    ends = (np.searchsorted(spread.high, spread.high * (1 + side * _PILE_WIDTH), "right") for side in (1, -1))
    near = np.subtract(*(reached[each] for each in ends))
    enough = max(_FEWEST_IN_A_PILE, _LEAST_SHARE_IN_A_PILE * spread[spread.high > spread.around(1)[0] / 10].total)
    is_piled: Flags = (near >= enough) & (spread.low == spread.high)
    return is_piled


def _stalled_streams(whole: Spread, idle_s: float) -> Flags:
    """One that sends its headers and then falls silent is cut off too, but is logged as a 200 that took the limit."""
    if idle_s == inf:
        return np.zeros(len(whole.low), bool)
    width = 0.005 * idle_s + 0.02
    at_the_limit: Flags = (whole.low == whole.high) & (whole.low >= idle_s - 0.002) & (whole.low <= idle_s + width)
    around = whole[(whole.low >= idle_s - 5 * width) & (whole.low <= idle_s + 6 * width) & ~at_the_limit]
    return at_the_limit & (whole[at_the_limit].total >= max(_FEWEST_IN_A_PILE, around.total / 2))


def _at_their_limit(ended: Spread, whole: Spread, limits: Limits) -> Spread:
    """A bucket, or a mere count, does not say when. It was at a limit that lies in it, or else where all work ends."""

    def when(low: float, high: float) -> float:
        inside = [each for each in limits.seconds if low < high and _FROM * low <= each <= high]
        return inside[0] if inside else low or whole.around(1)[0] or 1.0

    times = [when(low, high) for low, high in zip(ended.low.tolist(), ended.high.tolist(), strict=True)]
    return Spread.of(zip(times, times, ended.count, strict=True))
