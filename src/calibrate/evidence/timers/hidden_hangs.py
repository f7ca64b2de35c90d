"""Finding the hangs that an SDK's retries hide: a call that hung once lasts a timeout, a pause and a normal call.

Its mark is a second copy of the distribution, which begins abruptly at the timeout plus the first pause. Slow work can
leave the same mark, so it counts only at a timeout that is known to have been in force.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from math import inf

import numpy as np

from calibrate.logs.checkins import Floats
from calibrate.model.durations import ROUND_DURATIONS
from calibrate.model.timers.timer import Timer
from calibrate.supervision.worst_case import pauses_s

FEWEST_CALLS, MOST_HUNG_SHARE = 20, 0.35
_BY_CHANCE, _BY_CHANCE_AMONG_MANY, _SAME_SHAPE = 0.01, 1e-4, 0.001
_FEWEST_ALIKE = 3


@dataclass(frozen=True)
class HiddenHangs:
    """For each call, how many of its attempts ran into `timeout`, and what the last one needed."""

    timeout: float
    hangs: np.ndarray
    needs: Floats


def timeout_of_each_attempt(took: float, timer: Timer, logged_under: float | None) -> float | None:
    """If this is the time in which every attempt of a call runs into one timeout.

    Only the pauses make such a time stand out from a single round timeout, so without them it must be a known one.
    """
    attempts = timer.most_attempts
    if not 1 < attempts < inf:
        return None
    most, least = ((took - pauses_s(timer, attempts - 1, chance)) / attempts for chance in (1, 0))
    candidates = (logged_under or 0, timer.timeout or 0, *(ROUND_DURATIONS if timer.backoff.first else ()))
    return next((each for each in candidates if least - min(0.02 * least + 0.02, 0.1) <= each <= most + 0.01), None)


def hidden_hangs(
    durations: Floats, failed_after: Sequence[float], timer: Timer, logged_under: float | None = None
) -> HiddenHangs | None:
    """`durations` are of calls that succeeded. Those that lost every attempt to a timeout show which one it was."""
    if not _can_hide_hangs(durations, timer):
        return None
    in_force = [each for each in (logged_under, timer.timeout) if each]
    shown = Counter(timeout_of_each_attempt(seconds, timer, logged_under) for seconds in failed_after).most_common(1)
    for timeout, count in shown:
        is_sure = timeout in in_force or count >= _FEWEST_ALIKE
        if timeout and is_sure and (durations > timeout).mean() <= MOST_HUNG_SHARE:
            return _without_hangs(durations, timer, timeout)
    for timeout in in_force:
        if _shows(durations, timer, timeout, _BY_CHANCE, is_configured=True):
            return _without_hangs(durations, timer, timeout)
    return None


def suspected_timeout(durations: Floats, timer: Timer) -> float | None:
    """A round time, over the present limit, that has the mark. Only the user knows whether it was ever in force."""
    if not _can_hide_hangs(durations, timer):
        return None
    longer = [each for each in reversed(ROUND_DURATIONS) if each > timer.cancels_after]
    return next((each for each in longer if _shows(durations, timer, each, _BY_CHANCE_AMONG_MANY, False)), None)


def _can_hide_hangs(durations: Floats, timer: Timer) -> bool:
    return timer.most_attempts > 1 and timer.traits.cancels and len(durations) >= FEWEST_CALLS


def _without_hangs(durations: Floats, timer: Timer, timeout: float) -> HiddenHangs:
    hangs, needs = np.zeros(len(durations), int), durations.copy()
    for count in range(1, int(min(timer.most_attempts, 12))):
        again = durations >= count * timeout + pauses_s(timer, count, chance=1)
        hangs[again] = count
        needs[again] = np.maximum(durations[again] - count * timeout - pauses_s(timer, count, chance=0.5), 1e-3)
    return HiddenHangs(timeout, hangs, needs)


def _shows(durations: Floats, timer: Timer, timeout: float, by_chance: float, is_configured: bool) -> bool:
    from scipy.special import bdtrc

    edge = timeout + pauses_s(timer, 1, chance=1)
    plain, late = durations[durations < edge], durations[durations >= edge]
    if not 0 < len(late) <= MOST_HUNG_SHARE * len(durations):
        return False
    jitter = pauses_s(timer, 1) - pauses_s(timer, 1, chance=1)
    width = float(np.quantile(plain, 0.75)) + jitter
    if width > timeout / 1.5:
        return False
    # Any tail thins out, so it has fewer calls just after a time than just before it.
    after, before = int((late < edge + width).sum()), int((plain >= edge - width).sum())
    needs = _without_hangs(late, timer, timeout).needs
    is_abrupt = after > 0 and bdtrc(after - 1, after + before, 0.5) < by_chance
    if is_configured:  # A few are enough, if they stand apart just where hangs would.
        is_abrupt |= after >= max(4 * before, len(late) / 4) and bool(np.median(needs) <= plain.max() + jitter)
    return is_abrupt and _same_shape(needs, plain, jitter)


def _same_shape(needs: Floats, plain: Floats, jitter: float) -> bool:
    """The test of Kolmogorov and Smirnov, with the jitter and a little overhead allowed for."""
    from scipy.special import kolmogorov

    slack = jitter / 2 + 0.1 * float(np.median(plain)) + 0.02
    needs, plain = np.sort(needs), np.sort(plain)
    ranks = np.arange(1, len(needs) + 1) / len(needs)
    too_short = ranks - np.searchsorted(plain, needs + slack, "right") / len(plain)
    too_long = np.searchsorted(plain, needs - slack, "left") / len(plain) - (ranks - 1 / len(needs))
    distance = max(too_short.max(), too_long.max(), 0.0)
    return bool(kolmogorov(distance * np.sqrt(len(needs))) > _SAME_SHAPE)
