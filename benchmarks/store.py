"""What the commands cost on a store of ten million events, against one that has only the last day of them."""

import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks.common import CALIBRATE, cost_of, publish, table
from calibrate.live.store.database import Store
from calibrate.model.durations import DAY

EVENTS = 10_000_000
# Of each five events, one starts a session and one ends it.
FILL = """WITH RECURSIVE numbers(n) AS (SELECT :first UNION ALL SELECT n + 1 FROM numbers WHERE n < :events - 1)
    INSERT INTO events SELECT strftime('%Y-%m-%dT%H:%M:%fZ', :now - (:events - n) * :gap, 'unixepoch'),
    CASE n % 5 WHEN 0 THEN 'session_start' WHEN 1 THEN 'tool_call' WHEN 2 THEN 'session_end' WHEN 3 THEN 'checkin'
        ELSE 'root_input' END,
    CASE n % 5 WHEN 0 THEN json_object('session_id', 's' || (n / 5))
        WHEN 1 THEN json_object('session', 's' || (n / 5), 'tool', 'bash', 'args', n, 'result', n)
        WHEN 2 THEN json_object('session_id', 's' || (n / 5), 'backend', 'b' || (n / 5 % 4), 'run_type', 'work',
            'task', 't' || (n / 5 % 7), 'outcome', iif(n / 5 % 23, 'success', 'timeout'), 'duration_s', 30 + n % 97)
        WHEN 3 THEN json_object('agent', 'a' || (n / 5 % 50), 'kind', 'typing') ELSE '{}' END FROM numbers"""


def filled(path: Path, days: int, kept_days: int, now: float) -> Path:
    Store(path).close()
    first = EVENTS - EVENTS * kept_days // days
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(FILL, {"first": first, "events": EVENTS, "now": now, "gap": days * DAY / EVENTS})
    return path


def commands(store: Path) -> dict[str, tuple[list[str | Path], int]]:
    """Each with its exit status. `status` finds no daemon."""
    return {
        "health": (["health", store], 0),
        "status": (["status", "--store", store], 1),
        "run -- true": (["run", "--store", store, "--", "true"], 0),
        "suggest --since 1d": (["suggest", store, "--since", "1d"], 0),
    }


def main() -> None:
    rows = []
    for days in (3 * 365, 90):
        with tempfile.TemporaryDirectory() as folder:
            now = time.time()
            whole, last_day = (filled(Path(folder, f"{kept}.db"), days, kept, now) for kept in (days, 1))
            for name in commands(whole):
                large, small = (
                    cost_of([*CALIBRATE, *arguments], status=status)
                    for arguments, status in (commands(store)[name] for store in (whole, last_day))
                )
                times = f"{small.seconds:.2f} s", f"{large.seconds:.2f} s", f"{large.seconds / small.seconds:.1f}"
                rows.append((f"{days:,} days", f"`{name}`", *times, f"{large.megabytes:.0f} MB"))
    publish(
        "store",
        "A store that has lived for years",
        "Ten million synthetic events, of which two million end a session, spread evenly over the time shown. Each "
        "command is a whole process, at the best of three runs. `health` reports on a week, so it counts seven times "
        "the sessions of the last day. Its target is a ratio of at most 2.",
        table(("Events over", "Command", "The last day alone", "All of them", "Ratio", "Peak memory"), rows),
    )


if __name__ == "__main__":
    main()
