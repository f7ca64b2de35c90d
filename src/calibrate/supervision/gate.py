"""The human gate."""

from typing import Protocol

from calibrate.config import GateSettings
from calibrate.supervision.events import NEVER


class GateLike(Protocol):
    @property
    def opens_at(self) -> float: ...

    def touch(self, now: float, glance: bool) -> None: ...


class Gate:
    """Shut for `timeout` after each human activity, and open from `opens_at` on."""

    def __init__(self, settings: GateSettings) -> None:
        self._settings = settings
        self.opens_at = -NEVER

    def touch(self, now: float, glance: bool) -> None:
        if self._settings.count_glances or not glance:
            self.opens_at = now + self._settings.timeout
