"""The health of the fleet: the periodic check, its cooldowns, and routing around a critical backend.

A backend stays avoided until enough sessions show that it is no longer critical. Old timeouts that merely age out of
the window show nothing, so it gets a probe every `probe_interval`.
"""

from collections import deque
from collections.abc import Mapping
from typing import Any

from calibrate.model.durations import spoken
from calibrate.model.settings import HealthSettings, LoopSettings
from calibrate.supervision.events import LONG_AGO, Alert, Ignored, Paused, Record, Restored, Tick, unexpected
from calibrate.supervision.rates import Rate, SessionEnded, best_backends, guidance, level_of, loop_severity, rates

_COOLING, AVOIDING = "cooling:", "avoiding"
SAVED_KEYS = (_COOLING, AVOIDING)
"""How each key that it saves begins."""


class LoopSeen(Record):
    """A session on this subject, usually a task, went round in circles."""

    subject: str
    repeats: int


class SessionWanted(Record):
    """A session is about to start, and would use this backend."""

    backend: str
    subject: str = ""


class Cooling(Record):
    """No alert for this key until then."""

    key: str
    until: float


class Avoiding(Record):
    """The backends that are avoided from now on."""

    backends: tuple[str, ...]


class Recall(Record):
    """Hand in the recorded sessions that it has not had yet, oldest first.

    It needs those that ended after `since`, and the `latest` few of each of these backends, however old they are.
    """

    since: float
    backends: tuple[str, ...]
    latest: int


class LoopRated(Record):
    subject: str
    severity: str
    cooldown_s: float


class Route(Record):
    """The backend to use, and what to tell the session at its start."""

    backend: str
    reason: str
    guidance: tuple[str, ...] = ()
    probe: bool = False


class Health:
    """The first check is at `now`, on the first `Tick`, so that it can be `Restored` before."""

    def __init__(self, health: HealthSettings, loops: LoopSettings, now: float) -> None:
        self.wake_at = now
        self._settings, self._loops = health, loops
        self._sessions: deque[SessionEnded] = deque()
        self._latest: dict[str, deque[bool]] = {}
        self._rows: list[Rate] = []
        self._quiet_until: dict[str, float] = {}
        self._avoided: dict[str, float] = {}  # With when each was last tried.

    def saved(self) -> dict[str, Any]:
        cooling = {_COOLING + key: until for key, until in self._quiet_until.items()}
        return cooling | {AVOIDING: dict(self._avoided) or None}

    def handle(self, event: Record, now: float) -> list[Record]:
        match event:
            case SessionEnded():
                self._sessions.append(event)
                latest = self._latest.setdefault(event.backend, deque(maxlen=self._settings.min_sessions))
                latest.append(event.outcome == "timeout")
            case SessionWanted():
                return [self._route(event, now)]
            case LoopSeen():
                return self._loop(event, now)
            case Restored():
                return [self._restore(event.saved, now)]
            case Cooling():  # Histories that the first release recorded hand back this and the next.
                self._quiet_until[event.key] = event.until
            case Avoiding():
                self._avoid(event.backends, now)
            case Tick() | Paused():
                return self._check(now) if now >= self.wake_at else []
            case _:
                raise unexpected(self, event)
        return []

    def _restore(self, saved: Mapping[str, Any], now: float) -> Recall:
        for key, until in saved.items():
            if key.startswith(_COOLING):
                alert = key.removeprefix(_COOLING)
                self._quiet_until[alert] = max(until, self._quiet_until.get(alert, LONG_AGO))
        self._avoided = dict(saved.get(AVOIDING) or self._avoided)
        return Recall(now - self._settings.window, tuple(self._avoided), self._settings.min_sessions)

    def _check(self, now: float) -> list[Record]:
        self.wake_at = now + self._settings.check_interval
        self._sessions = deque(session for session in self._sessions if session.at > now - self._settings.window)
        self._quiet_until = {key: until for key, until in self._quiet_until.items() if until > now}
        self._rows = rates(self._sessions, self._settings)
        decisions: list[Record] = []
        for row in self._rows:
            if row.alerts:
                alert = Alert(f"{row.group}:{row.name}:{row.level}", str(row), row.level)
                decisions += self._unless_cooling(alert, now, self._settings.cooldown)
        backends = {row.name: row for row in self._rows if row.group == "backend"}
        avoided = {name for name, row in backends.items() if row.level == "critical"}
        avoided |= {name for name in self._avoided if not self._recovered(name, backends.get(name))}
        if avoided != self._avoided.keys():
            decisions.append(change := Avoiding(tuple(sorted(avoided))))
            self._avoid(change.backends, now)
        return decisions

    def _avoid(self, backends: tuple[str, ...], now: float) -> None:
        self._avoided = {name: self._avoided.get(name, now) for name in backends}

    def _recovered(self, backend: str, in_window: Rate | None) -> bool:
        """It takes a full sample. Too few sessions to prove that it is critical do not prove that it is not."""
        enough = self._settings.min_sessions
        if in_window and in_window.sessions >= enough:
            return in_window.level != "critical"
        latest = self._latest.get(backend, ())  # Too few probes fit in the window.
        return len(latest) == enough and level_of("backend", enough, sum(latest), self._settings) != "critical"

    def _unless_cooling(self, alert: Alert, now: float, cooldown: float) -> list[Record]:
        if now < (until := self._quiet_until.get(alert.key, LONG_AGO)):
            return [Ignored(f"{alert.key} is in its cooldown for another {spoken(until - now)}")]
        self._quiet_until[alert.key] = now + cooldown
        return [alert, Cooling(alert.key, now + cooldown)]

    def _loop(self, loop: LoopSeen, now: float) -> list[Record]:
        if (rated := loop_severity(loop.repeats, self._loops)) is None:
            return [Ignored(f"{loop.repeats} repeats are too few for a cooldown")]
        severity, cooldown = rated
        alert = Alert(f"loop:{loop.subject}", f"a {severity} loop of {loop.repeats} repeats on {loop.subject}")
        decisions = self._unless_cooling(alert, now, cooldown)
        return [LoopRated(loop.subject, severity, cooldown if alert in decisions else 0.0), *decisions]

    def _route(self, wanted: SessionWanted, now: float) -> Route:
        lines = tuple(guidance(self._rows, list(self._avoided)))
        if (left := self._quiet_until.get(f"loop:{wanted.subject}", LONG_AGO) - now) > 0:
            lines += (f"A recent session looped on {wanted.subject}: do other work for the next {spoken(left)}.",)
        if wanted.backend not in self._avoided:
            return Route(wanted.backend, "it is not avoided", lines)
        if now >= self._avoided[wanted.backend] + self._settings.probe_interval:
            self._avoided[wanted.backend] = now
            return Route(wanted.backend, "a probe, to see whether it has recovered", lines, probe=True)
        best = best_backends(self._rows, self._avoided)
        return Route(best[0].name if best else wanted.backend, f"{wanted.backend} is critical", lines)
