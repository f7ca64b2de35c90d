"""Whether the later part of a log still looks like the earlier."""

import numpy as np

from calibrate.config.durations import spoken
from calibrate.logs.checkins import Floats

_FEWEST, _MOST = 8, 20_000
_CRITICAL = 1.95  # Of the two-sample Kolmogorov-Smirnov test, at the 0.1% level.
_NOTICEABLE = 0.15


def drift(what: str, earlier: Floats, later: Floats) -> list[str]:
    """A warning if the two distributions differ beyond chance, and by enough to matter."""
    if min(len(earlier), len(later)) < _FEWEST:
        return []
    before, after = (np.sort(part[:: len(part) // _MOST + 1]) for part in (earlier, later))
    points = np.concatenate([before, after])
    below = [np.searchsorted(part, points, "right") / len(part) for part in (before, after)]
    distance = np.abs(below[0] - below[1]).max()
    by_chance = _CRITICAL * np.sqrt(1 / len(before) + 1 / len(after))
    if distance <= max(_NOTICEABLE, by_chance):
        return []
    medians = f"a median of {spoken(float(np.median(after)))} against {spoken(float(np.median(before)))}"
    return [f"the later {what} no longer look like the earlier ({medians}): suggest again when there is more data"]
