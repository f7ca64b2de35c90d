"""Timeout rates, their levels, and the guidance that follows from them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import exp, lgamma, log

from calibrate.config import HealthSettings, LoopSettings
from calibrate.supervision.events import Record
from calibrate.text import percent

# Below the minimum sample, a rate counts only if a group at the threshold would show it this rarely.
DECISIVE = 0.001
GROUPS = ("backend", "run_type", "task")
LEVELS = ("ok", "insufficient", "warning", "critical")


class SessionEnded(Record):
    at: float
    outcome: str
    backend: str = ""
    run_type: str = ""
    task: str = ""


@dataclass(frozen=True)
class Rate:
    group: str
    name: str
    sessions: int
    timeouts: int
    completed: int
    level: str

    @property
    def rate(self) -> float:
        return self.timeouts / self.sessions

    @property
    def alerts(self) -> bool:
        """Tasks are many, so some would always be above a threshold by chance: they inform and do not alert."""
        return self.level in ("warning", "critical") and self.group != "task"

    def __str__(self) -> str:
        subject = "the fleet" if self.group == "overall" else f"{self.group.replace('_', ' ')} {self.name}"
        return f"{subject} timed out in {self.timeouts} of {self.sessions} sessions ({percent(self.rate)})"


def level_of(group: str, sessions: int, timeouts: int, settings: HealthSettings) -> str:
    thresholds = [("critical", settings.backend_critical), ("warning", settings.backend_warning)]
    enough = sessions >= settings.min_sessions
    for level, threshold in [("warning", settings.overall_warning)] if group == "overall" else thresholds:
        above = sessions > 0 and timeouts / sessions > threshold
        if above and (enough or _chance(timeouts, sessions, threshold) < DECISIVE):
            return level
    return "ok" if enough else "insufficient"


def _chance(least: int, trials: int, rate: float) -> float:
    """The binomial chance of at least this many."""
    return sum(
        exp(lgamma(trials + 1) - lgamma(k + 1) - lgamma(trials - k + 1) + k * log(rate) + (trials - k) * log(1 - rate))
        for k in range(least, trials + 1)
    )


def rates(sessions: Iterable[SessionEnded], settings: HealthSettings) -> list[Rate]:
    """A row for each backend, run type and task among these sessions, and one for all of them."""
    counts: dict[tuple[str, str], list[int]] = {}
    for session in sessions:
        for key in zip((*GROUPS, "overall"), (session.backend, session.run_type, session.task, "all"), strict=True):
            if key[1]:
                count = counts.setdefault(key, [0, 0, 0])
                count[0] += 1
                count[1] += session.outcome == "timeout"
                count[2] += session.outcome == "success"
    rows = [Rate(*key, n, late, done, level_of(key[0], n, late, settings)) for key, (n, late, done) in counts.items()]
    return sorted(rows, key=lambda row: ((*GROUPS, "overall").index(row.group), -row.rate, row.name))


def best_backends(rows: Sequence[Rate], avoided: Iterable[str]) -> list[Rate]:
    """The backends to use, best first. Never empty while there is one: when all are bad, it holds the least bad."""
    backends = sorted((r for r in rows if r.group == "backend"), key=lambda r: (LEVELS.index(r.level), r.rate, r.name))
    bad = set(avoided)
    usable = [row for row in backends if row.name not in bad]
    return [row for row in usable if row.level == usable[0].level] or backends[:1]


def guidance(rows: Sequence[Rate], avoided: Sequence[str]) -> list[str]:
    """What the next session should know."""
    lines = []
    if avoided:
        measured = {row.name: row for row in rows if row.group == "backend"}
        best = best_backends(rows, avoided)
        preferred = [row.name for row in best] or list(avoided[:1])
        if preferred[0] in avoided:
            lines.append(f"Every backend is critical: {', '.join(avoided)}. Use {preferred[0]}, the least bad.")
        else:
            lines += [f"Avoid {name}: {measured.get(name, 'it has not shown that it recovered')}." for name in avoided]
            caveat = {"ok": "", "warning": ", though at warning level", "insufficient": ", though little used so far"}
            lines.append(f"Prefer {', '.join(preferred)}{caveat[best[0].level]}.")
    critical = [row for row in rows if row.level == "critical" and row.group != "backend"]
    return lines + [f"Take care: {row}." for row in critical[:5]]


def loop_severity(repeats: int, settings: LoopSettings) -> tuple[str, float] | None:
    """The severity of a loop and its cooldown, if it is long enough to have one."""
    for severity in ("severe", "moderate", "mild"):
        if repeats >= getattr(settings, f"{severity}_repeats"):
            return severity, getattr(settings, f"{severity}_cooldown")
    return None
