"""The time that components are given."""

from calibrate.supervision.events import LONG_AGO, Paused

PAUSE_S = 30.0


class Clock:
    """Reads the wall clock once, at the start, and counts steady time from there, so no step of it moves a timer.

    `not_before` is the last time that an earlier life of this supervisor recorded.
    """

    def __init__(self, wall: float, steady: float, not_before: float = LONG_AGO) -> None:
        self.offset = max(wall, not_before) - steady


def pause(now: float, due: float) -> Paused | None:
    """The pause, if a supervisor that should have run at `due` is so late that it must have been frozen or asleep."""
    return Paused(now - due) if now - due > PAUSE_S else None
