"""The report of `calibrate health`."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from calibrate.advice.dashboard import Dashboard
from calibrate.model.durations import spoken
from calibrate.report.document import Block, Bullets, Heading, Report, Table, Text
from calibrate.supervision.rates import LEVELS, Rate
from calibrate.text import counted, percent

MOST_TASKS = 10


def moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def health_report(board: Dashboard) -> Report:
    rows = [
        {**vars(row), "window": window, "rate": row.rate, "completion_rate": row.completed / row.sessions}
        for window, rates in board.windows.items()
        for row in rates
    ]
    data = {
        "rows": rows,
        "guidance": list(board.guidance),
        "level": board.level,
        "stale": board.stale,
        "now": board.now,
        "latest": board.latest,
        "loops": {"counts": dict(board.loops), "cooldown_s": board.loop_cooldown_s},
    }
    return Report(f"Timeout rates at {moment(board.now)}: {board.level.upper()}", list(_blocks(board)), data)


def _blocks(board: Dashboard) -> Iterator[Block]:
    if board.stale:
        yield Text(
            f"The log is stale, so health is unknown: no session ended in the last {next(iter(board.windows))}. "
            f"The latest ended at {moment(board.latest)}; give that as --now to see how things stood then."
        )
    if board.unrecognised:
        count = counted(board.unrecognised, "session")
        yield Text(
            f"The levels may be too low: the outcome of {count} is a word that we do not know, and may mean a timeout."
        )
    for window, rates in board.windows.items():
        yield from _window(window, rates)
    if board.loops:
        counts = ", ".join(f"{count} {severity}" for severity, count in sorted(board.loops.items()))
        yield Text(f"Loops in the last 7d: {counts}, with {spoken(board.loop_cooldown_s)} of cooldown.")
    if board.undated:
        yield Text(f"Left out: {counted(board.undated, 'session')} with no timestamp.")
    if board.guidance:
        yield Heading("Guidance for the next session")
        yield Bullets(board.guidance)


def _window(window: str, rates: Sequence[Rate]) -> Iterator[Block]:
    tasks = [row for row in rates if row.group == "task"]
    tasks.sort(key=lambda row: (-LEVELS.index(row.level), -row.timeouts))
    hidden = set(tasks[MOST_TASKS:])
    if rows := [_cells(row) for row in rates if row not in hidden]:
        without = f", without the {len(hidden):,} least troubled tasks" if hidden else ""
        yield Heading(f"Last {window}{without}")
        yield Table(("group", "name", "sessions", "timeouts", "rate", "completed", "level"), rows)


def _cells(row: Rate) -> tuple[str, ...]:
    group = row.group.replace("_", " ")
    completed = percent(row.completed / row.sessions)
    return group, row.name, f"{row.sessions:,}", f"{row.timeouts:,}", percent(row.rate), completed, row.level
