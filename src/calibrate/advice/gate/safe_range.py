"""The safe range of the gate."""

from dataclasses import dataclass

import numpy as np

from calibrate.advice.gate.hold import doubled, grouped, longest_gate
from calibrate.advice.result import round_down, round_up
from calibrate.logs.checkins import Attended, Floats

HEADROOM = 0.8
ASSUMED_PAUSE_S = 60.0
_KEYSTROKES_S = 5.0
_LONGEST_PAUSE_PEAK_S = 180.0


@dataclass(frozen=True)
class GateRange:
    """A gap up to `valley` is a pause inside a conversation. It is None where the log shows no such population."""

    bottom: float
    top: float
    valley: float | None

    @property
    def value(self) -> float:
        return round_down(HEADROOM * self.top)

    @property
    def is_empty(self) -> bool:
        return self.value < self.bottom


def gate_range(attended: Attended, max_wait: float) -> GateRange:
    top = safe_top(attended, max_wait, at_most=max_wait)
    pauses = attended.gaps[attended.gaps > _KEYSTROKES_S]
    if (valley := _valley(pauses)) is None:
        return GateRange(ASSUMED_PAUSE_S, top, None)
    return GateRange(round_up(float(np.quantile(pauses[pauses <= valley], 0.95))), top, valley)


def safe_top(attended: Attended, max_wait: float, at_most: float) -> float:
    judged = grouped(attended)
    return longest_gate(judged, max_wait, at_most=longest_gate(doubled(judged), max_wait, at_most))


def _valley(gaps: Floats) -> float | None:
    """The deepest dip in the smoothed histogram of log gaps, if it is under a third of the peaks on both sides."""
    counts, edges = np.histogram(np.log10(gaps), bins=80, range=(0, 4))
    density = np.convolve(counts, np.exp(-0.5 * (np.arange(-8, 9) / 2) ** 2), "same")
    below = np.cumsum(counts)
    enough = max(15, 0.1 * len(gaps))
    depths = {}
    for index in range(1, len(counts)):
        shorter, longer = density[:index], density[index:]
        enough_on_both_sides = enough <= below[index] <= len(gaps) - enough
        if enough_on_both_sides and shorter.any() and 10 ** edges[shorter.argmax()] <= _LONGEST_PAUSE_PEAK_S:
            depths[index] = density[index] / min(shorter.max(), longer.max())
    deepest = min(depths, key=depths.__getitem__, default=None)
    if deepest is None or depths[deepest] > 1 / 3:
        return None
    return float(10 ** edges[deepest + 1])
