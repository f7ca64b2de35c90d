"""The hold: the time from a random attended moment until the gate opens. It follows exactly from a log."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from calibrate.evidence.samples import MIN_SAMPLES
from calibrate.logs.checkins import Attended, Flags, Floats

ALONE_FROM = 100
LEVEL = 0.95
# Fractions of a stretch by which to shift its copy. One shift could line up with a regular habit; these do not all.
_SHIFTS = (0.382, 0.236, 0.4472, 0.1459, 0.3028)
_PLENTY = 50_000
_PART = 2**15  # Gaps. The arrays of so many stay in the processor's cache.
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
        self._attended, self._gate = attended, gate
        self._shut = np.diff(np.cumsum(np.minimum(gaps, gate))[ends], prepend=0.0)
        self._is_final = ~opens[ends]
        self._longest = self._shut + gate * self._is_final
        self._agent = attended.agent[ends]
        self._total = float(gaps.sum())

    @property
    def open_share(self) -> float:
        return max(0.0, 1 - float(self._shut.sum()) / self._total)

    def quantile(self, level: float = LEVEL) -> float:
        allowed = (1 - level) * self._total
        if self._shut.sum() <= allowed:
            return 0.0
        longest, finals = np.sort(self._longest), int(self._is_final.sum())

        def time_held_over(wait: float) -> float:
            longer = longest[np.searchsorted(longest, wait) :]
            unseen = finals * max(self._gate - wait, 0)
            return float(longer.sum()) - len(longer) * wait - unseen

        low, high = 0.0, float(longest[-1])
        while high - low > _PRECISION_S:
            middle = (low + high) / 2
            if time_held_over(middle) > allowed:
                low = middle
            else:
                high = middle
        return high

    def late_shares(self, wait: float, caution: float = 0) -> NDArray[np.float64]:
        """For each agent number, the share of its attended time in which the hold is over `wait`.

        `caution` shortens the wait by so many parts in the square root of the agent's spells. That is the margin for
        the size of the log, since a few long spells decide the p95.
        """
        waits: float | Floats = wait
        if caution:
            spells = np.maximum(np.bincount(self._agent), 1)
            waits = (wait / (1 + caution / np.sqrt(spells)))[self._agent]
        late = np.bincount(self._agent, np.clip(self._longest - waits, 0, self._shut), len(self._time_of_each))
        return late / np.maximum(self._time_of_each, 1e-9)

    @cached_property
    def _time_of_each(self) -> Floats:
        return np.asarray(np.bincount(self._attended.agent, self._attended.gaps), np.float64)


def grouped(attended: Attended, alone_from: int = ALONE_FROM) -> Attended:
    """Renumbered for judging: an agent with enough gaps is its number plus one, and the rest are pooled as 0.

    A pool too small to judge is left out, unless it is all that there is.
    """
    alone = np.bincount(attended.agent) >= alone_from
    group_of = np.where(alone, np.arange(1, len(alone) + 1), 0).astype(np.int32)
    groups = group_of[attended.agent]
    judged = Attended(attended.gaps, attended.last, groups, attended.at)
    return judged[groups > 0] if alone.any() and 0 < (groups == 0).sum() < MIN_SAMPLES else judged


def _parts(judged: Attended) -> Iterator[Attended]:
    """A few whole groups at a time, in order. No group's holds depend on another's, so a huge log needs no copy."""
    if len(judged) <= _PART:
        yield judged
        return
    if (is_pooled := judged.agent == 0).any():
        yield judged[is_pooled]
    starts = np.flatnonzero(judged.agent[1:] != judged.agent[:-1]) + 1
    cuts = starts[np.diff(starts // _PART, prepend=0) > 0]
    for start, end in pairwise([0, *cuts, len(judged)]):
        part, is_alone = judged[start:end], ~is_pooled[start:end]
        if is_alone.any():
            yield part if is_alone.all() else part[is_alone]


def is_any_late(judged: Attended, gate: float, wait: float, caution: float) -> bool:
    """Whether the p95 hold of any group is over `wait`."""
    return any(_late_groups(part, gate, wait, caution).any() for part in _parts(judged))


def _late_groups(judged: Attended, gate: float, wait: float, caution: float) -> Flags:
    return Holds(judged, gate).late_shares(wait, caution) > 1 - LEVEL


def worst_group(judged: Attended, gate: float, wait: float) -> Attended:
    """The gaps of the group that is most often held for over `wait`, or else for over half the gate."""

    def worst_in(part: Attended) -> tuple[float, int]:
        holds = Holds(part, gate)
        badness = holds.late_shares(wait) + _TIE_BREAK * holds.late_shares(gate / 2)
        badness[np.bincount(part.agent) == 0] = -1
        return float(badness.max()), int(badness.argmax())

    _, group = max(map(worst_in, _parts(judged)), key=lambda worst: worst[0])
    return judged[judged.agent == group]


def worst_hold(judged: Attended, gate: float, wait: float) -> float:
    """The p95 hold of the worst group."""
    return Holds(worst_group(judged, gate, wait), gate).quantile()


def doubled(attended: Attended, part_of: Attended | None = None) -> Attended:
    """The log of a human who looks in twice as often: each stretch under a copy of itself, shifted round.

    Halving the gaps would shorten the bursts too, and flatter the gate.
    """
    ends = np.cumsum(attended.gaps)
    stretch_ends = ends[attended.last]
    stretch: NDArray[np.intp] = np.cumsum(attended.last) - attended.last
    lengths = np.diff(stretch_ends, prepend=0.0)[stretch]
    shifts = _SHIFTS[:1] if len(part_of or attended) > _PLENTY else _SHIFTS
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
    for part in _parts(judged):
        at_most = _longest_gate_in(part, wait, at_most, caution)
    return at_most


def longest_gate_if_doubled(judged: Attended, wait: float, at_most: float) -> float:
    for part in _parts(judged):
        at_most = _longest_gate_in(doubled(part, part_of=judged), wait, at_most, caution=0)
    return at_most


def _longest_gate_in(judged: Attended, wait: float, at_most: float, caution: float) -> float:
    low, high = 0, int(at_most) + 1
    gate = high - 1
    while high - low > 1:
        late = _late_groups(judged, gate, wait, caution)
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
