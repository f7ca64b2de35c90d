"""Timeout rates, their levels, and the guidance that follows from them."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import exp, lgamma, log

from calibrate.model.settings import HealthSettings, LoopSettings
from calibrate.supervision.events import Record
from calibrate.text import percent

# Below the minimum sample, a rate counts only if a group at the threshold would show it this rarely.
DECISIVE = 0.001
GROUPS = ("backend", "run_type", "task", "overall")
MOST_WARNINGS = 5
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
    if group == "overall":
        thresholds = {"warning": settings.overall_warning}
    else:
        thresholds = {"critical": settings.backend_critical, "warning": settings.backend_warning}
    enough = sessions >= settings.min_sessions
    for level, threshold in thresholds.items():
        above = sessions > 0 and timeouts / sessions > threshold
        if above and (enough or _chance(timeouts, sessions, threshold) < DECISIVE):
            return level
    return "ok" if enough else "insufficient"


def _chance(least: int, trials: int, rate: float) -> float:
    """The binomial chance of at least this many. Each term goes through logarithms, as its factors can overflow."""

    def exactly(hits: int) -> float:
        log_ways = lgamma(trials + 1) - lgamma(hits + 1) - lgamma(trials - hits + 1)
        return exp(log_ways + hits * log(rate) + (trials - hits) * log(1 - rate))

    return sum(map(exactly, range(least, trials + 1)))


def rates(sessions: Iterable[SessionEnded], settings: HealthSettings) -> list[Rate]:
    """A row for each backend, run type and task among these sessions, and one for all of them."""
    # A window holds many sessions and few kinds of them.
    return rates_of_kinds(
        Counter((each.backend, each.run_type, each.task, each.outcome) for each in sessions), settings
    )


def rates_of_kinds(kinds: Mapping[tuple[str, str, str, str], int], settings: HealthSettings) -> list[Rate]:
    """The same, from the number of sessions with each backend, run type, task and outcome."""
    outcomes: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for (backend, run_type, task, outcome), count in kinds.items():
        for group, name in zip(GROUPS, (backend, run_type, task, "all"), strict=True):
            if name:
                outcomes[group, name][outcome] += count
    rows = []
    for (group, name), counts in outcomes.items():
        total, timeouts = counts.total(), counts["timeout"]
        rows.append(Rate(group, name, total, timeouts, counts["success"], level_of(group, total, timeouts, settings)))
    return sorted(rows, key=lambda row: (GROUPS.index(row.group), -row.rate, row.name))


def best_backends(rows: Sequence[Rate], avoided: Container[str]) -> list[Rate]:
    """The backends to use, best first. Never empty while there is one: when all are bad, it holds the least bad."""
    backends = [row for row in rows if row.group == "backend"]
    backends.sort(key=lambda row: (LEVELS.index(row.level), row.rate, row.name))
    usable = [row for row in backends if row.name not in avoided]
    if not usable:
        return backends[:1]
    return [row for row in usable if row.level == usable[0].level]


def guidance(rows: Sequence[Rate], avoided: Sequence[str]) -> list[str]:
    """What the next session should know."""
    lines = _on_backends(rows, avoided) if avoided else []
    critical = [row for row in rows if row.level == "critical" and row.group != "backend"]
    return lines + [f"Take care: {row}." for row in critical[:MOST_WARNINGS]]


def _on_backends(rows: Sequence[Rate], avoided: Sequence[str]) -> list[str]:
    best = best_backends(rows, avoided)
    first_choice = best[0].name if best else avoided[0]
    if first_choice in avoided:
        return [f"Every backend is critical: {', '.join(avoided)}. Use {first_choice}, the least bad."]
    measured = {row.name: row for row in rows if row.group == "backend"}
    lines = [f"Avoid {name}: {measured.get(name, 'it has not shown that it recovered')}." for name in avoided]
    caveat = {"ok": "", "warning": ", though at warning level", "insufficient": ", though little used so far"}
    return [*lines, f"Prefer {', '.join(row.name for row in best)}{caveat[best[0].level]}."]


def loop_severity(repeats: int, settings: LoopSettings) -> tuple[str, float] | None:
    """The severity of a loop and its cooldown, if it is long enough to have one."""
    for severity in ("severe", "moderate", "mild"):
        if repeats >= getattr(settings, f"{severity}_repeats"):
            return severity, getattr(settings, f"{severity}_cooldown")
    return None
