"""The two costs of a gate, the hold and the pauses that it leaves open, and the gate that is best between them."""

from dataclasses import dataclass
from math import ceil, floor, sqrt

import numpy as np

from calibrate.advice.gate.hold import grouped, longest_gate, longest_gate_if_doubled
from calibrate.advice.result import round_down
from calibrate.evidence.samples import MIN_SAMPLES, round_up
from calibrate.logs.checkins import Attended, Floats

HEADROOM = 0.8
# The margins for the size of the log, in parts in the square root of its gaps: of a fitted gate, and of a current one
# that is to stay. The step between them keeps advice from swinging.
AIMED, TO_STAY = 2.0, 1.0
CAUTION = 0.5  # A further one on the wait: see `Holds.late_shares`.
FEW_INTERRUPTIONS, MANY_OPEN = 0.005, 0.25
ASSUMED_PAUSE_S = 60.0
_KEYSTROKES_S = 5.0
_LONGEST_PAUSE_PEAK_S = 180.0


@dataclass(frozen=True)
class Pauses:
    """The gaps inside conversations, which are those up to `valley`.

    That is None where the log shows no such population, and any gap of up to 3 minutes may then be one.
    """

    lengths: Floats  # Sorted.
    valley: float | None

    @classmethod
    def of(cls, attended: Attended) -> "Pauses":
        gaps = attended.gaps[attended.gaps > _KEYSTROKES_S]
        valley = _valley(gaps)
        return cls(np.sort(gaps[gaps <= (valley or _LONGEST_PAUSE_PEAK_S)]), valley)

    @property
    def name(self) -> str:
        return "pauses" if self.valley else "short gaps"

    @property
    def usual_end(self) -> float:
        return round_up(float(np.quantile(self.lengths, 0.95))) if self.valley else ASSUMED_PAUSE_S

    def left_open(self, gate: float) -> float:
        covered = int(np.searchsorted(self.lengths, gate, "right"))
        return (len(self.lengths) - covered) / max(len(self.lengths), 1)

    def shortest_gate(self, left_open: float) -> float:
        """The shortest that leaves no more than this share open."""
        covered = len(self.lengths) - int(left_open * len(self.lengths) + 1e-9)
        return float(self.lengths[covered - 1]) if covered > 0 else 0.0


@dataclass(frozen=True)
class GateRange:
    """A gate up to `top` meets the objective on the log as it is, and one up to `top_if_doubled` on a busier one.

    A pool can hide an agent that is watched more closely, so a new value also stays within `top_for_each`.
    """

    pauses: Pauses
    top: float
    top_if_doubled: float
    top_for_each: float

    @property
    def best(self) -> float:
        """It keeps the margin for twice the check-ins as far as that costs few interruptions."""
        top = self.top_for_each
        at_best = self.pauses.left_open(top)
        # Where even the longest gate leaves many open, a few more matter less.
        covering = self.pauses.shortest_gate(at_best + max(FEW_INTERRUPTIONS, at_best - MANY_OPEN))
        if self.pauses.valley is None:
            covering = max(covering, min(ASSUMED_PAUSE_S, round_down(HEADROOM * top)))
        return min(max(round_down(HEADROOM * self.top_if_doubled), 5.0 * ceil(covering / 5)), top)


def gate_range(attended: Attended, max_wait: float) -> GateRange:
    judged = grouped(attended)
    longest = longest_gate(judged, max_wait, at_most=max_wait, caution=CAUTION)
    top = max(floor(longest * trusted_share(attended, AIMED)), 1)
    if_doubled = longest_gate_if_doubled(judged, max_wait, at_most=top)
    for_each = longest_gate(grouped(attended, MIN_SAMPLES), max_wait, at_most=top, caution=CAUTION)
    return GateRange(Pauses.of(attended), top, if_doubled, max(for_each, 1))


def trusted_share(attended: Attended, margin: float) -> float:
    """The share of the longest gate that looks safe on this log which can be trusted on the next."""
    return 1 - margin / sqrt(len(attended))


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
