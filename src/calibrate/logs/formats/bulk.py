"""The fast path, through DuckDB, for large check-in files that are perfectly regular.

The fast path declines a file at its first irregular row, and the ordinary reader then takes all of it, so the two
cannot disagree about what is skipped.
"""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from calibrate.logs.checkins import GLANCES
from calibrate.logs.columns import Layout
from calibrate.logs.tables import Collector
from calibrate.logs.times import EARLIEST, LATEST

if TYPE_CHECKING:
    import duckdb

WORTHWHILE_BYTES = 2**20
# Times are read as text, since DuckDB would guess day against month, and the zone, in silence.
_ISO = r"\d{4}-\d\d-\d\d[T ]([01]\d|2[0-3]):\d\d:\d\d(\.\d{1,6})?"
_SECONDS = f"""CASE
    WHEN regexp_full_match(stamp, '{_ISO}(Z|\\+00(:00)?)' || $zoneless) THEN epoch(try_cast(stamp AS TIMESTAMP))
    WHEN regexp_full_match(stamp, '{_ISO}[+-]\\d\\d:\\d\\d') THEN epoch(try_cast(stamp AS TIMESTAMPTZ))
    WHEN regexp_full_match(stamp, '\\d{{10}}(\\.\\d+)?') THEN stamp::DOUBLE
    WHEN regexp_full_match(stamp, '\\d{{13}}') THEN stamp::DOUBLE / 1000 END"""


def connect() -> "duckdb.DuckDBPyConnection":
    import duckdb

    connection = duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": ""})
    connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return connection


def literal_path(path: Path) -> str:
    """The path, with DuckDB's wildcards disarmed."""
    return "".join(f"[{letter}]" if letter in "*?[" else letter for letter in str(path.resolve()))


def read_csv_checkins(path: Path, layout: Layout, skip: int, separator: str, width: int, into: Collector) -> bool:
    if path.stat().st_size < WORTHWHILE_BYTES:
        return False
    columns = ", ".join(f"'c{position}': 'VARCHAR'" for position in range(width))
    source = f"""read_csv($path, auto_detect = false, header = false, skip = $skip, delim = $separator,
        quote = '"', escape = '"', columns = {{{columns}}}, hive_partitioning = false)"""
    return read_checkins(source, {"path": literal_path(path), "skip": skip, "separator": separator}, layout, into)


def read_checkins(source: str, parameters: dict[str, object], layout: Layout, into: Collector) -> bool:
    if layout.kind != "checkins" or "date" in layout.columns:
        return False
    import duckdb

    stamp, agent, kind = (
        f"c{layout.columns[name]}" if name in layout.columns else "''" for name in ("timestamp", "agent", "kind")
    )
    load = f"""CREATE TABLE checkins AS SELECT coalesce({_SECONDS}, 0) AS time, agent, kind FROM (
        SELECT {stamp} AS stamp, coalesce({agent}, '') AS agent, coalesce({kind}, '') AS kind FROM {source})"""
    try:
        with connect() as connection:
            connection.execute(load, parameters | {"zoneless": "" if into.options.zone else "?"})
            names = _distinct(connection, "agent")
            glances = [each for each in _distinct(connection, "kind") if each.strip().lower() in GLANCES]
            table = connection.execute(
                """SELECT time, code, list_contains($glances, kind) AS glance FROM checkins
                JOIN (SELECT unnest($names) AS agent, unnest(range(len($names)))::INTEGER AS code) USING (agent)""",
                {"names": names, "glances": ["glance", *glances]},
            ).fetchnumpy()
    except duckdb.Error:
        return False
    time = np.asarray(table["time"], np.float64)
    if not len(time) or time.min() < EARLIEST or time.max() >= LATEST:
        return False
    agents = [name.strip() for name in names]
    into.many_checkins(time, np.asarray(table["code"]), agents, np.asarray(table["glance"], bool))
    return True


def _distinct(connection: "duckdb.DuckDBPyConnection", column: str) -> list[str]:
    rows = connection.execute(f"SELECT DISTINCT {column} FROM checkins ORDER BY 1").fetchall()
    return [value for (value,) in rows]
