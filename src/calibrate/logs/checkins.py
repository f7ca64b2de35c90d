"""Check-ins, and the gaps between them while a human was attending."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrate.model.durations import HOUR

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Agents = NDArray[np.int32]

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
    agent: Agents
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
    agent: Agents
    glance: Flags
    names: Sequence[str]

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, which: Flags | NDArray[np.intp]) -> "Checkins":
        return Checkins(self.time[which], self.agent[which], self.glance[which], self.names)

    def latest(self, count_glances: bool = True) -> "Checkins":
        """Of a huge log, each agent's latest. They are enough to show its habits."""
        if len(self) <= PLENTY:
            return self
        most = max(PLENTY_FOR_EACH, PLENTY // len(self.names))
        counting = self if count_glances else self[~self.glance]
        counts = np.bincount(counting.agent, minlength=len(self.names))
        if counts.max() <= most:
            return self
        order = counting._order_by_agent()
        ends, earliest = np.cumsum(counts), np.zeros(len(counts))
        for agent in np.flatnonzero(counts > most):
            times = counting.time[order[ends[agent] - counts[agent] : ends[agent]]]
            earliest[agent] = np.partition(times, -most)[-most]
        return self[self.time >= earliest[self.agent]]

    def attended(self, count_glances: bool = True) -> Attended:
        """Nights flatter every setting, so a gap over `ABSENCE_S` ends a stretch and is left out."""
        counting = self if count_glances else self[~self.glance]
        if not len(counting):
            return Attended(counting.time, np.zeros(0, bool), counting.agent, counting.time)
        time, agent = _merged(*counting._by_agent_and_time())
        inside = (np.diff(time) <= ABSENCE_S) & (agent[1:] == agent[:-1])
        last = ~np.append(inside[1:], False)[: len(inside)]
        gaps, agent = np.diff(time)[inside], agent[1:][inside]
        return Attended(gaps, last[inside], agent, time[:-1][inside])

    def _by_agent_and_time(self) -> tuple[Floats, Agents]:
        is_by_time = (self.time[1:] >= self.time[:-1]).all()
        by_time = self if is_by_time else self[np.argsort(self.time, kind="stable")]
        order = by_time._order_by_agent()
        return by_time.time[order], by_time.agent[order]

    def _order_by_agent(self) -> NDArray[np.intp]:
        small = self.agent.astype(np.min_scalar_type(len(self.names)))  # NumPy sorts short integers in linear time.
        return np.argsort(small, kind="stable")


def _merged(time: Floats, agent: Agents) -> tuple[Floats, Agents]:
    """A long burst of keys keeps one every few seconds: merged into its first, it would pass for an open gate."""
    keep = np.append(True, (np.diff(time) >= MERGE_S) | (agent[1:] != agent[:-1]))
    if keep.all():
        return time, agent
    later = np.flatnonzero(~keep)
    is_second = keep[later - 1]
    burst_start = time[later[is_second] - 1][np.cumsum(is_second) - 1]
    keep[later] = (time[later] - burst_start) // _BURST_S > (time[later - 1] - burst_start) // _BURST_S
    return time[keep], agent[keep]
