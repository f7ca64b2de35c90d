"""The time that live components are given."""

import time

from calibrate.supervision.clock import Clock

# This one goes on while the machine sleeps, so that a sleep shows as a pause.
_STEADY = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


class LiveClock:
    def __init__(self, not_before: float = 0.0) -> None:
        self._offset = Clock(time.time(), time.clock_gettime(_STEADY), not_before).offset

    def __call__(self) -> float:
        return time.clock_gettime(_STEADY) + self._offset
