"""The timeout dashboard."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from calibrate.config import Settings
from calibrate.config.durations import DAY, HOUR, exact
from calibrate.errors import InputError
from calibrate.logs.tables import UNRECOGNISED, Logs
from calibrate.supervision.rates import LEVELS, Rate, SessionEnded, guidance, rates

WEEK = 7 * DAY


@dataclass(frozen=True)
class Dashboard:
    """The first of `windows` is the one that alerts. It is `stale` when no session ended in it."""

    now: float
    latest: float
    windows: Mapping[str, Sequence[Rate]]
    guidance: Sequence[str]
    loops: Mapping[str, int]
    loop_cooldown_s: float
    undated: int
    unrecognised: int  # Sessions in the first window whose outcome could, were it a timeout, change a level.

    @property
    def recent(self) -> Sequence[Rate]:
        return next(iter(self.windows.values()))

    @property
    def stale(self) -> bool:
        return not self.recent

    @property
    def level(self) -> str:
        """The worst level that would alert. With none, that of the whole fleet."""
        alerting = _alerting(self.recent).values()
        if self.unrecognised and not alerting:
            return "unknown"
        return "stale" if self.stale else max(alerting, key=LEVELS.index, default=self.recent[-1].level)


def _alerting(rows: Sequence[Rate]) -> dict[tuple[str, str], str]:
    """The level of each row that would alert, by its group and name."""
    return {(r.group, r.name): r.level for r in rows if r.alerts}


def dashboard(logs: Logs, settings: Settings, now: float) -> Dashboard:
    ended = [SessionEnded(s.timestamp, s.outcome, s.backend, s.run_type, s.task) for s in logs.sessions if s.timestamp]
    if not ended:
        raise InputError("the logs hold no sessions with a timestamp and an outcome, which health needs")
    window = settings.health.window
    spans = {"7d" if window == WEEK else exact(window) if window % HOUR == 0 else f"{window:g}s": window, "7d": WEEK}
    within = {name: [s for s in ended if now - span < s.at <= now] for name, span in spans.items()}
    windows = {name: rates(sessions, settings.health) for name, sessions in within.items()}
    latest, recent = next(iter(within.values())), next(iter(windows.values()))
    worst = rates((replace(s, outcome="timeout") if s.outcome == UNRECOGNISED else s for s in latest), settings.health)
    in_doubt = _alerting(worst).keys() != _alerting(recent).keys()
    unrecognised = sum(s.outcome == UNRECOGNISED for s in latest) if in_doubt else 0
    avoided = [row.name for row in recent if row.group == "backend" and row.level == "critical"]
    loops = [loop for loop in logs.loops if now - WEEK < loop.timestamp <= now]
    cooldown = sum(
        getattr(settings.loops, f"{loop.severity}_cooldown", 0) if loop.cooldown_s is None else loop.cooldown_s
        for loop in loops
    )
    counts, undated = Counter(loop.severity for loop in loops), len(logs.sessions) - len(ended)
    return Dashboard(
        now, max(s.at for s in ended), windows, guidance(recent, avoided), counts, cooldown, undated, unrecognised
    )
