"""How long `suggest` takes on large logs, against DuckDB loading the same file."""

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
MAKE_ACCESS_LOG = """import duckdb, sys
duckdb.execute('SET threads = 1; SET enable_progress_bar = false; SELECT setseed(0.5)')
duckdb.execute('''COPY (
    SELECT format('10.0.{}.{} - - [{} +0000] "{} HTTP/1.1" {} {} "-" "Mozilla/5.0 (X11; Linux) Firefox/128.0" {:.3f}',
        n % 250, n % 199, strftime(TIMESTAMP '2024-01-01' + to_seconds(n), '%d/%b/%Y:%H:%M:%S'),
        ['POST /api/chat', 'GET /api/threads/' || n, 'GET /static/app.js?v=' || n % 9, 'GET /health'][1 + n % 4],
        if(took > 60, 504, 200), n % 9000, least(took, 60.001))
    FROM (SELECT n, if(n % 4 = 0, 20, 0.02) * -ln(random()) AS took FROM range(1000000) AS rows(n))
    ) TO 'PATH' (HEADER false, QUOTE '') '''.replace('PATH', sys.argv[1]))"""
NGINX = "server { location / { proxy_pass http://app:8000; proxy_read_timeout 60s; } }"
LOAD = "import duckdb, sys; duckdb.execute('CREATE TABLE t AS FROM read_csv(?, delim = ?)', sys.argv[1:])"


def spoil_a_row(path: Path) -> None:
    with path.open("r+b") as file:
        file.seek(path.stat().st_size // 2)
        file.readline()
        file.seek(file.tell())
        file.write(b"some time last week!")


def row_for(log: Path, separator: str, *options: str | Path) -> tuple[str, ...]:
    suggest = [*CALIBRATE, "suggest", log, *options]
    duck, ours = cost_of([sys.executable, "-c", LOAD, log, separator]), cost_of(suggest)
    spoil_a_row(log)
    slower = cost_of(suggest).seconds / ours.seconds
    times = f"{duck.seconds:.2f} s", f"{ours.seconds:.2f} s", f"{ours.seconds / duck.seconds:.1f}"
    return *times, f"{ours.megabytes:,.0f} MB", f"{slower:.1f}"


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        log, config = Path(folder, "log"), Path(folder, "proxy", "nginx.conf")
        for count, agents in ((100_000, 50), (1_000_000, 50), (10_000_000, 50), (10_000_000, 5_000)):
            cost_of([sys.executable, "-c", MAKE, str(count), str(agents), log], repeats=1)
            rows.append((f"{count:,} check-ins of {agents:,} agents", *row_for(log, ",")))
        cost_of([sys.executable, "-c", MAKE_ACCESS_LOG, log], repeats=1)
        config.parent.mkdir()
        config.write_text(NGINX)
        rows.append(("1,000,000 lines of an access log", *row_for(log, " ", "--config", config)))
    publish(
        "logs",
        "Large logs",
        "The logs are synthetic. The check-ins are CSV with ISO times. The access log is nginx's, with four routes of "
        "which one has an id, and it is judged against a config of one location. Each side is a whole Python process, "
        "at the best of three runs: `calibrate suggest` with its usual summary, and DuckDB loading the file into a "
        "table. The last column is the time with one bad row in the middle, against the time without.",
        "The targets are 3 times DuckDB for a million check-ins, 4 times for the access log, under 1 GB for ten "
        "million check-ins, and at most twice the time with a bad row. All rows are read, and the advice on check-ins "
        "goes by [each agent's latest](../docs/methods.md#the-gate).",
        table(("Log", "DuckDB", "suggest", "Against DuckDB", "Peak memory", "With a bad row"), rows),
    )


if __name__ == "__main__":
    main()
