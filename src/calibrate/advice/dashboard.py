"""The timeout dashboard."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from calibrate.errors import InputError
from calibrate.logs.tables import UNRECOGNISED, Logs, Session
from calibrate.logs.unlike_files import unlike_files
from calibrate.model.durations import HOUR, WEEK, exact
from calibrate.model.settings import HealthSettings, Settings
from calibrate.supervision.rates import LEVELS, Rate, guidance, rates_of_kinds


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
        if self.stale:
            return "stale"
        return max(alerting, key=LEVELS.index, default=self.recent[-1].level)


def _alerting(rows: Sequence[Rate]) -> dict[tuple[str, str], str]:
    """The level of each row that would alert, by its group and name."""
    return {(row.group, row.name): row.level for row in rows if row.alerts}


def edges_of_windows(settings: Settings, now: float) -> tuple[float, ...]:
    return now - WEEK, now - settings.health.window, now


def dashboard(logs: Logs, settings: Settings, now: float) -> Dashboard:
    ended = [(session.timestamp, session) for session in logs.sessions if session.timestamp]
    if not ended:
        raise InputError("the logs hold no sessions with a timestamp and an outcome, which health needs")
    alerting_window = _window_name(settings.health.window)
    spans = {alerting_window: settings.health.window, "7d": WEEK}
    within = {name: [session for at, session in ended if now - span < at <= now] for name, span in spans.items()}
    windows = {name: _rates(sessions, settings.health) for name, sessions in within.items()}
    recent = windows[alerting_window]
    avoided = [row.name for row in recent if row.group == "backend" and row.level == "critical"]
    loops = [loop for loop in logs.loops if now - WEEK < loop.timestamp <= now]
    cooldown = sum(
        getattr(settings.loops, f"{loop.severity}_cooldown", 0) if loop.cooldown_s is None else loop.cooldown_s
        for loop in loops
    )
    return Dashboard(
        now=now,
        latest=max(at for at, _ in ended),
        windows=windows,
        guidance=guidance(recent, avoided),
        loops=Counter(loop.severity for loop in loops),
        loop_cooldown_s=cooldown,
        undated=len(logs.sessions) - len(ended),
        unrecognised=_unrecognised_that_matter(within[alerting_window], recent, settings.health),
    )


def _rates(sessions: Sequence[Session], health: HealthSettings) -> list[Rate]:
    """Files that name no backend and differ clearly are held to the thresholds of a backend."""
    rows = []
    for name, its_own in unlike_files(sessions).items():
        row = _rates_by_label([replace(each, backend=name) for each in its_own], health)[0]
        rows.append(replace(row, group="file"))
    return rows + _rates_by_label(sessions, health)


def _rates_by_label(sessions: Iterable[Session], health: HealthSettings) -> list[Rate]:
    kinds: Counter[tuple[str, str, str, str]] = Counter()
    for each in sessions:
        kinds[each.backend, each.run_type, each.task, each.outcome] += each.count
    return rates_of_kinds(kinds, health)


def _window_name(window: float) -> str:
    if window == WEEK:
        return "7d"
    return exact(window) if window % HOUR == 0 else f"{window:g}s"


def _unrecognised_that_matter(sessions: Sequence[Session], rows: Sequence[Rate], health: HealthSettings) -> int:
    """How many outcomes are unrecognised, or 0 if the same rows would alert were they all timeouts."""
    at_worst = [replace(each, outcome="timeout") if each.outcome == UNRECOGNISED else each for each in sessions]
    if _alerting(_rates(at_worst, health)).keys() == _alerting(rows).keys():
        return 0
    return sum(session.count for session in sessions if session.outcome == UNRECOGNISED)
