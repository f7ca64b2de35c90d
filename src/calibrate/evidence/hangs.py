"""Telling the runs that hung from those that were merely slow, on one backend."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import expm1, inf, sqrt

import numpy as np
from numpy.typing import NDArray

from calibrate.evidence.fit import FEWEST_TO_TELL
from calibrate.logs.checkins import Flags, Floats
from calibrate.logs.tables import Session

FAR = 2  # A failure may be a hang from this many times what successes take.
_ONE_LIMIT = 1.1  # Cut-offs within this factor of one another met one limit.
_TOP_SHARE, _FEWEST_TOP, _MOST_TOP = 0.06, 20, 200
_JUST_UNDER, _LAST_THIRD = 0.75, 2 / 3
_NEAR_ALLOWED, _IN_THE_TAIL, _WALL = 1.3, 0.05, 4
_THINNEST_TAIL = 0.25  # If so many finish just under a limit for each that it cuts off, a tail explains them all.
_STANDARD_ERRORS = 1.5
_BY_CHANCE = 0.01


@dataclass(frozen=True)
class Runs:
    """Runs in the order given. One that was `cut_off` and has not `hung` was slow, and one `left_out` is mute."""

    seconds: Floats
    cut_off: Flags
    hung: Flags
    left_out: Flags

    @property
    def healthy(self) -> Flags:
        return ~(self.hung | self.left_out)

    @property
    def is_in_doubt(self) -> bool:
        """Some runs still finish just under the limit, so those that met it may be a second, slower kind of work."""
        limits = self.seconds[self.hung & self.cut_off]
        finished = self.seconds[self.healthy & ~self.cut_off]
        return len(limits) > 0 and int((finished > _JUST_UNDER * np.median(limits)).sum()) > len(limits) / 20


def diagnose(sessions: Sequence[Session], allowed: float) -> Runs:
    """A timeout with no duration counts as cut off at the longest one seen, or only survivors would count."""
    outcomes = np.array([session.outcome for session in sessions])
    seconds = np.array([session.duration_s or 0 for session in sessions], float)
    timed_out, stopped, failed = (outcomes == name for name in ("timeout", "stopped", "failure"))
    seconds[timed_out & (seconds == 0)] = seconds.max()
    measured = seconds > 0
    succeeded = measured & ~(timed_out | stopped | failed)

    hung = _ended_far_too_late(seconds, succeeded, measured & (failed | stopped))
    left_out = ~hung & (stopped | ~measured)
    rest = ~(hung | left_out)
    cut_off = rest & (timed_out | _piled_up(seconds, rest, outcomes == "success"))
    finished = np.sort(seconds[rest & ~cut_off])
    for group in _by_limit(seconds, cut_off):
        slow = _slow_among(len(group), float(np.median(seconds[group])), finished, allowed * rest.sum())
        hung[group] = True
        hung[group[np.linspace(0, len(group) - 1, slow).round().astype(int)]] = False
    return Runs(seconds, cut_off, hung, left_out)


def _ended_far_too_late(seconds: Floats, succeeded: Flags, failed: Flags) -> Flags:
    """The failures that lasted far longer than successes do, as when someone kills a hang by hand."""
    from scipy.special import bdtrc

    if succeeded.sum() < FEWEST_TO_TELL:
        return np.zeros(len(seconds), bool)
    far = seconds > FAR * np.quantile(seconds[succeeded], 0.99)
    far_failures, far_successes = int((far & failed).sum()), int((far & succeeded).sum())
    failure_rate = failed.sum() / (failed.sum() + succeeded.sum())
    if far_failures and bdtrc(far_failures - 1, far_failures + far_successes, failure_rate) < _BY_CHANCE:
        hung: Flags = failed & far
    else:
        hung = failed & (seconds > FAR * seconds[succeeded].max())
    return hung


def _piled_up(seconds: Floats, among: Flags, succeeded: Flags) -> Flags:
    """Many failures that all took the longest time seen met a limit, whatever the log calls them."""
    at_the_top: Flags = among & (seconds >= 0.99 * seconds[among].max(initial=0))
    piled = at_the_top & ~succeeded
    enough = max(FEWEST_TO_TELL, 0.01 * among.sum(), (at_the_top & succeeded).sum())
    return piled if piled.sum() >= enough else np.zeros(len(seconds), bool)


def _by_limit(seconds: Floats, cut_off: Flags) -> Iterator[NDArray[np.intp]]:
    left = np.flatnonzero(cut_off)
    while len(left):
        together = seconds[left] <= _ONE_LIMIT * seconds[left].min()
        yield left[together]
        left = left[~together]


def _slow_among(cut: int, limit: float, finished: Floats, allowance: float) -> int:
    """How many of the runs that were cut off at one limit would have finished.

    Slow runs are the far end of those that finish, so the way in which those thin out tells how many to expect.
    """
    beyond = int((finished > _ONE_LIMIT * limit).sum())
    if beyond >= max(FEWEST_TO_TELL, cut / 20):  # Under another limit, runs did finish later than this.
        return cut
    last_third = int((finished > _LAST_THIRD * limit).sum())
    has_thinned_out = last_third <= _NEAR_ALLOWED * allowance
    is_a_wall = last_third < _IN_THE_TAIL * len(finished) and cut > _WALL * last_third
    if has_thinned_out or is_a_wall:  # A tail has fewer runs past the limit than in the last third before it.
        return min(cut, last_third // 3)
    if (finished > _JUST_UNDER * limit).sum() >= _THINNEST_TAIL * cut:
        return cut
    fewest, likely, most = _expected_beyond(limit, finished[finished < limit])
    clearly_too_many = fewest > allowance and cut <= most
    return cut if cut <= likely or clearly_too_many else int(min(cut, fewest))


def _expected_beyond(limit: float, finished: Floats) -> tuple[float, float, float]:
    """A low, a likely and a high count, from a power tail that is fitted to the longest runs under the limit."""
    from scipy.optimize import brentq

    near_the_limit = int((finished > limit / FAR).sum())
    wanted = int(np.clip(min(_TOP_SHARE * len(finished), near_the_limit), _FEWEST_TOP, _MOST_TOP))
    count = min(wanted, len(finished) - 1)
    if count < FEWEST_TO_TELL:
        return (inf, inf, inf) if near_the_limit else (0, 0, 0)
    # On a log scale from the shortest of them (0) to the limit (1), a power tail is a truncated exponential.
    start = finished[-count - 1]
    mean = float(np.mean(np.log(finished[-count:] / start) / np.log(limit / start)))
    if mean < 0.02:
        return 0, 0, 0
    rate = 1e-3
    if mean < _mean_at(rate):
        rate = brentq(lambda other: _mean_at(other) - mean, rate, 100)
    variance = min(1 / rate**2 - (expm1(rate) + 1) / expm1(rate) ** 2, 1 / 12)
    error = _STANDARD_ERRORS / sqrt(count * variance)
    fewest, likely, most = (count / expm1(each) if each > 0 else inf for each in (rate + error, rate, rate - error))
    return fewest, likely, most


def _mean_at(rate: float) -> float:
    return 1 / rate - 1 / expm1(rate)
