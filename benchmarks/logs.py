"""How long `suggest` takes on large check-in logs, against DuckDB loading the same file."""

import sys
import tempfile
from pathlib import Path

from benchmarks.common import CALIBRATE, cost_of, publish, table

MAKE = """import duckdb, sys
duckdb.execute('SET threads = 1; SET enable_progress_bar = false; SELECT setseed(0.5)')
duckdb.execute('''COPY (
    SELECT strftime(TIMESTAMP '2024-01-01' + to_seconds(seconds), '%Y-%m-%dT%H:%M:%SZ') AS timestamp, agent, kind
    FROM (SELECT sum(gap) OVER (PARTITION BY agent ORDER BY n) AS seconds, agent, kind FROM (
        SELECT n, 'agent-' || n % AGENTS AS agent, ceil(-400 * ln(random())) AS gap,
            if(random() < 0.6, 'glance', 'typing') AS kind
        FROM range(ROWS) AS rows(n)))
    ORDER BY seconds) TO 'PATH' '''
    .replace('ROWS', sys.argv[1]).replace('AGENTS', sys.argv[2]).replace('PATH', sys.argv[3]))"""
LOAD = "import duckdb, sys; duckdb.execute('CREATE TABLE t AS FROM read_csv(?)', [sys.argv[1]])"


def spoil_a_row(path: Path) -> None:
    with path.open("r+b") as file:
        file.seek(path.stat().st_size // 2)
        file.readline()
        file.seek(file.tell())
        file.write(b"some time last week!")


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        for count, agents in ((100_000, 50), (1_000_000, 50), (10_000_000, 50), (10_000_000, 5_000)):
            cost_of([sys.executable, "-c", MAKE, str(count), str(agents), path], repeats=1)
            duck, ours = cost_of([sys.executable, "-c", LOAD, path]), cost_of([*CALIBRATE, "suggest", path])
            spoil_a_row(path)
            irregular = cost_of([*CALIBRATE, "suggest", path])
            times = f"{duck.seconds:.2f} s", f"{ours.seconds:.2f} s", f"{ours.seconds / duck.seconds:.1f}"
            memory, slower = f"{ours.megabytes:,.0f} MB", f"{irregular.seconds / ours.seconds:.1f}"
            rows.append((f"{count:,}", f"{agents:,}", *times, memory, slower))
    publish(
        "logs",
        "Large logs",
        "Synthetic check-ins, as CSV with ISO times. Each side is a whole Python process, at the best of three runs: "
        "`calibrate suggest`, and DuckDB loading the file into a table. The last column is the time with one bad row "
        "in the middle, against the time without. The targets are at most 4 times DuckDB for a million rows, under "
        "1 GB for ten million, and at most twice the time with a bad row. All rows are read, and the advice goes by "
        "[each agent's latest](../docs/methods.md#the-gate).",
        table(("Check-ins", "Agents", "DuckDB", "suggest", "Against DuckDB", "Peak memory", "With a bad row"), rows),
    )


if __name__ == "__main__":
    main()
