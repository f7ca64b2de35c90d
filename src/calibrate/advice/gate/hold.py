"""The hold: the time from a random attended moment until the gate opens. It follows exactly from a log."""

import numpy as np
from numpy.typing import NDArray

from calibrate.evidence.samples import MIN_SAMPLES
from calibrate.logs.checkins import Attended

ALONE_FROM = 100
LEVEL = 0.95
# Fractions of a stretch by which to shift its copy. One shift could line up with a regular habit; these do not all.
_SHIFTS = (0.382, 0.236, 0.4472, 0.1459, 0.3028)
_PLENTY = 50_000
_PRECISION_S = 0.01
_TIE_BREAK = 1e-6


class Holds:
    """The spells in which a gate is shut. Within one, the hold falls steadily from its longest.

    A stretch runs from its first check-in to its last, so its final spell is seen only down to a hold of one gate.
    """

    def __init__(self, attended: Attended, gate: float) -> None:
        gaps = attended.gaps
        opens = gaps > gate
        ends = np.flatnonzero(opens | attended.last)
        self._attended = attended
        self._shut = np.diff(np.cumsum(np.minimum(gaps, gate))[ends], prepend=0.0)
        self._longest = self._shut + np.where(opens[ends], 0.0, gate)
        self._agent = attended.agent[ends]
        self._total = float(gaps.sum())

    @property
    def open_share(self) -> float:
        return max(0.0, 1 - float(self._shut.sum()) / self._total)

    def quantile(self, level: float = LEVEL) -> float:
        low, high = 0.0, float(self._longest.max())
        longest, shut = self._longest, self._shut
        allowed = (1 - level) * self._total
        if shut.sum() <= allowed:
            return 0.0
        while high - low > _PRECISION_S:
            middle = (low + high) / 2
            over = np.clip(longest - middle, 0, shut)
            if over.sum() > allowed:
                low = middle
                longest, shut = longest[over > 0], shut[over > 0]
            else:
                high = middle
        return high

    def late_shares(self, wait: float, caution: float = 0) -> NDArray[np.float64]:
        """For each agent number, the share of its attended time in which the hold is over `wait`.

        `caution` shortens the wait by so many parts in the square root of the agent's spells. That is the margin for
        the size of the log, since a few long spells decide the p95.
        """
        time = np.bincount(self._attended.agent, self._attended.gaps)
        spells = np.bincount(self._agent)[self._agent]
        waits = wait / (1 + caution / np.sqrt(spells))
        late = np.bincount(self._agent, np.clip(self._longest - waits, 0, self._shut), len(time))
        return late / np.maximum(time, 1e-9)


def grouped(attended: Attended, alone_from: int = ALONE_FROM) -> Attended:
    """Renumbered for judging: an agent with enough gaps is its number plus one, and the rest are pooled as 0.

    A pool too small to judge is left out, unless it is all that there is.
    """
    alone = np.bincount(attended.agent) >= alone_from
    groups = np.where(alone[attended.agent], attended.agent + 1, 0).astype(np.int32)
    judged = Attended(attended.gaps, attended.last, groups, attended.at)
    return judged[groups > 0] if alone.any() and 0 < (groups == 0).sum() < MIN_SAMPLES else judged


def worst_group(judged: Attended, gate: float, wait: float) -> Attended:
    """The gaps of the group that is most often held for over `wait`, or else for over half the gate."""
    holds = Holds(judged, gate)
    badness = holds.late_shares(wait) + _TIE_BREAK * holds.late_shares(gate / 2)
    badness[np.bincount(judged.agent) == 0] = -1
    return judged[judged.agent == badness.argmax()]


def worst_hold(judged: Attended, gate: float, wait: float) -> float:
    """The p95 hold of the worst group."""
    return Holds(worst_group(judged, gate, wait), gate).quantile()


def doubled(attended: Attended) -> Attended:
    """The log of a human who looks in twice as often: each stretch under a copy of itself, shifted round.

    Halving the gaps would shorten the bursts too, and flatter the gate.
    """
    ends = np.cumsum(attended.gaps)
    stretch_ends = ends[attended.last]
    stretch: NDArray[np.intp] = np.cumsum(attended.last) - attended.last
    lengths = np.diff(stretch_ends, prepend=0.0)[stretch]
    shifts = _SHIFTS[:1] if len(attended) > _PLENTY else _SHIFTS
    parts = []
    for shift in shifts:
        copy = ends + shift * lengths
        copy -= np.where(copy >= stretch_ends[stretch], lengths, 0.0)
        merged = np.sort(np.concatenate([ends, copy]), kind="stable")
        parts.append(np.diff(merged, prepend=0.0))
    last = np.zeros(2 * len(attended), bool)
    last[2 * np.flatnonzero(attended.last) + 1] = True
    agents = np.tile(np.repeat(attended.agent, 2), len(parts))
    gaps = np.concatenate(parts)
    return Attended(gaps, np.tile(last, len(parts)), agents, np.broadcast_to(0.0, gaps.shape))


def longest_gate(judged: Attended, wait: float, at_most: float, caution: float = 0) -> float:
    """The longest gate, in whole seconds, whose p95 hold is within `wait` for every group."""
    low, high = 0, int(at_most) + 1
    gate = high - 1
    while high - low > 1:
        late = Holds(judged, gate).late_shares(wait, caution) > 1 - LEVEL
        if late.any():
            high = gate
            # Only a group that fails here can fail at a shorter gate.
            failing = late[judged.agent]
            if not failing.all():
                judged = judged[failing]
        else:
            low = gate
        gate = (low + high) // 2
    return float(low)
