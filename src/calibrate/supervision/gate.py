"""The gate: it holds nudges back for a while after a human was active at an agent's terminal."""

from typing import Protocol

from calibrate.model.settings import GateSettings
from calibrate.supervision.events import LONG_AGO


class GateLike(Protocol):
    touched_at: float | None  # The last activity that counted, if that can be saved across a restart.

    @property
    def opens_at(self) -> float: ...

    def touch(self, at: float, glance: bool) -> None: ...


class Gate:
    """Shut for `timeout` after each human activity, and open from `opens_at` on."""

    def __init__(self, settings: GateSettings) -> None:
        self._settings = settings
        self.touched_at: float | None = None
        self.opens_at = LONG_AGO

    def touch(self, at: float, glance: bool) -> None:
        counts = self._settings.count_glances or not glance
        opens_at = at + self._settings.timeout
        if counts and opens_at > self.opens_at:
            self.touched_at, self.opens_at = at, opens_at
