"""How long `suggest` takes on large check-in logs, against DuckDB loading the same file."""

import sys
import tempfile
from pathlib import Path

from benchmarks.common import CALIBRATE, cost_of, publish, table

# In a process of its own, since a child's peak memory starts from its parent's.
MAKE = """import duckdb, sys
duckdb.execute('SET threads = 1; SET enable_progress_bar = false; SELECT setseed(0.5)')
duckdb.execute('''COPY (
    SELECT strftime(TIMESTAMP '2024-01-01' + to_seconds(seconds), '%Y-%m-%dT%H:%M:%SZ') AS timestamp, agent, kind
    FROM (SELECT sum(gap) OVER (PARTITION BY agent ORDER BY n) AS seconds, agent, kind FROM (
        SELECT n, 'agent-' || n % 50 AS agent, ceil(-400 * ln(random())) AS gap,
            if(random() < 0.6, 'glance', 'typing') AS kind
        FROM range(ROWS) AS rows(n)))
    ORDER BY seconds) TO 'PATH' '''.replace('ROWS', sys.argv[1]).replace('PATH', sys.argv[2]))"""
LOAD = "import duckdb, sys; duckdb.execute('CREATE TABLE t AS FROM read_csv(?)', [sys.argv[1]])"


def main() -> None:
    rows, before = [], None
    with tempfile.TemporaryDirectory() as folder:
        for count in (100_000, 1_000_000, 10_000_000):
            cost_of([sys.executable, "-c", MAKE, str(count), path := Path(folder, "log.csv")], repeats=1)
            duck, ours = cost_of([sys.executable, "-c", LOAD, path]), cost_of([*CALIBRATE, "suggest", path])
            times = f"{duck.seconds:.2f} s", f"{ours.seconds:.2f} s", f"{ours.seconds / duck.seconds:.1f}"
            rows.append(
                (f"{count:,}", *times, f"{ours.seconds / before:.1f}" if before else "", f"{ours.megabytes:,.0f} MB")
            )
            before = ours.seconds
    publish(
        "logs",
        "Large logs",
        "Synthetic check-ins of 50 agents, as CSV with ISO times. Each side is a whole Python process, at the best "
        "of three runs: `calibrate suggest`, and DuckDB loading the file into a table. For a million rows the "
        "targets are at most 6 times DuckDB and 600 MB; ten times the rows may take 12 times as long.",
        table(("Check-ins", "DuckDB", "suggest", "Against DuckDB", "Against the row above", "Peak memory"), rows),
    )


if __name__ == "__main__":
    main()
