"""The signs of life that reach one attempt's idle timer or lease: heartbeats, and the output of calls inside it."""

from collections.abc import Callable
from math import inf

from calibrate.sim.parts.timers.station import Station
from calibrate.supervision.attempts import SignOfLife


class Life:
    """While signs are sure to go on, they are reported once, so nothing polls."""

    def __init__(self, station: Station, attempt: int, report: Callable[[SignOfLife], None]) -> None:
        self.timer, self.timeout, self.is_over = station.name, station.policy.timeout, False
        self._station, self._attempt, self._report_to = station, attempt, report
        self._began = self._last_sign = station.stack.engine.now
        self._longest_silence, self._streams, self._beating = 0.0, 0, False

    @property
    def longest_silence(self) -> float:
        return max(self._longest_silence, self._station.stack.engine.now - self._last_sign)

    def hear(self, more_streams: int) -> None:
        """A stream has begun (+1) or ended (-1), or a call has (0)."""
        if self.is_over:
            return
        if not self._streams:
            self._longest_silence = self.longest_silence
        self._streams += more_streams
        self._last_sign = self._station.stack.engine.now
        self._report(answering=more_streams > 0)

    def check_heartbeat(self) -> None:
        """The attempt has begun, or its process has just been blocked or freed."""
        station = self._station
        was_beating, self._beating = self._beating, station.heart_beats()
        if was_beating and not self._beating:
            now = station.stack.engine.now
            self._last_sign = max(self._last_sign, now - (now - self._began) % (station.timer.heartbeat or inf))
            station.stack.faults.fired("loop_blocked")
        if was_beating != self._beating:
            self._report()

    def _report(self, answering: bool = False) -> None:
        until = inf if self._streams or self._beating else self._last_sign
        self._report_to(SignOfLife(self._attempt, until, answering))
