"""Check-ins, and the gaps between them while a human was attending."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrate.model.durations import HOUR

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

MERGE_S = 1.0
_BURST_S = 5.0
ABSENCE_S = 2 * HOUR
PLENTY, PLENTY_FOR_EACH = 250_000, 5_000
GLANCES = ("glance", "view", "attach", "scroll", "focus")


def is_a_glance(kind: str) -> bool:
    return kind.strip().lower() in GLANCES


@dataclass(frozen=True)
class Attended:
    """Gaps by agent, then in order of time. `last` marks the gap that ends a stretch, and `at` is where each begins."""

    gaps: Floats
    last: Flags
    agent: NDArray[np.int32]
    at: Floats

    def __len__(self) -> int:
        return len(self.gaps)

    def __getitem__(self, which: Any) -> "Attended":
        """Some of the gaps. A stretch that is cut ends at the cut."""
        last = self.last[which].copy()
        last[-1:] = True
        if not isinstance(which, slice):
            last |= ~np.append(which[1:], False)[which]
        return Attended(self.gaps[which], last, self.agent[which], self.at[which])


@dataclass(frozen=True)
class Checkins:
    """In any order. `agent` indexes `names`."""

    time: Floats
    agent: NDArray[np.int32]
    glance: Flags
    names: Sequence[str]

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, which: Flags) -> "Checkins":
        return Checkins(self.time[which], self.agent[which], self.glance[which], self.names)

    def latest(self, count_glances: bool = True) -> "Checkins":
        """Of a huge log, each agent's latest. They are enough to show its habits."""
        if len(self) <= PLENTY:
            return self
        most = max(PLENTY_FOR_EACH, PLENTY // len(self.names))
        counting = self if count_glances else self[~self.glance]
        order = np.argsort(counting.agent.astype(np.min_scalar_type(len(self.names))), kind="stable")
        counts = np.bincount(counting.agent, minlength=len(self.names))
        ends, earliest = np.cumsum(counts), np.zeros(len(counts))
        for agent in np.flatnonzero(counts > most):
            times = counting.time[order[ends[agent] - counts[agent] : ends[agent]]]
            earliest[agent] = np.partition(times, -most)[-most]
        return self[self.time >= earliest[self.agent]] if earliest.any() else self

    def attended(self, count_glances: bool = True) -> Attended:
        """Nights flatter every setting, so a gap over `ABSENCE_S` ends a stretch and is left out."""
        time, agent = self.time, self.agent
        if not count_glances:
            time, agent = time[~self.glance], agent[~self.glance]
        if not len(time):
            return Attended(time, np.zeros(0, bool), agent, time)
        order = np.argsort(time, kind="stable")
        small = agent.astype(np.min_scalar_type(len(self.names)))  # NumPy sorts short integers in linear time.
        order = order[np.argsort(small[order], kind="stable")]
        time, agent = time[order], agent[order]
        keep = np.append(True, (np.diff(time) >= MERGE_S) | (np.diff(agent) != 0))
        if not keep.all():
            # A long burst of keys keeps one every few seconds: merged into its first, it would pass for an open gate.
            burst_start = time[keep][np.cumsum(keep) - 1]
            keep[1:] |= np.diff((time - burst_start) // _BURST_S) > 0
            time, agent = time[keep], agent[keep]
        gaps = np.diff(time)
        inside = (gaps <= ABSENCE_S) & (np.diff(agent) == 0)
        last = ~np.append(inside[1:], False)[: len(inside)]
        return Attended(gaps[inside], last[inside], agent[1:][inside], time[:-1][inside])
