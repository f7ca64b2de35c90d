"""The fast path, through DuckDB, for the regular rows of large check-in files.

A row is regular if its time has a form that cannot be read in two ways. Every other row goes to the ordinary reader,
so the two cannot disagree about what is skipped.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from calibrate.logs.checkins import GLANCES
from calibrate.logs.columns import Layout
from calibrate.logs.tables import Collector

if TYPE_CHECKING:
    import duckdb

WORTHWHILE_BYTES = 2**20
_DAY = r"(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"
_DATE = rf"(?:(?:20\d|199)\d-{_DAY}|20(?:[02468][048]|[13579][26])-02-29)"
_ISO = rf"{_DATE}[T ](?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d{{1,6}})?"
_EPOCH = r"[1-3]\d{9}(?:\.\d+|\d{3})?"


def suits(layout: Layout) -> bool:
    return layout.kind == "checkins" and "date" not in layout.columns


def regular_time(into: Collector) -> str:
    """A pattern for Python and for DuckDB, which would otherwise guess day against month, and the zone, in silence."""
    zone = r"(?:Z|\+00|[+-](?:0\d|1[0-4]):[0-5]\d)" + ("" if into.options.zone else "?")
    return f"(?:{_ISO}{zone}|{_EPOCH})"


def is_regular(layout: Layout, into: Collector) -> str:
    """As a condition on the columns c0, c1 and so on."""
    return f"coalesce(regexp_full_match(c{layout.columns['timestamp']}, '{regular_time(into)}'), false)"


def connect() -> "duckdb.DuckDBPyConnection":
    import duckdb

    connection = duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": ""})
    connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return connection


def literal_path(path: Path) -> str:
    """The path, with DuckDB's wildcards disarmed."""
    return "".join(f"[{letter}]" if letter in "*?[" else letter for letter in str(path.resolve()))


def load_csv(path: Path, layout: Layout, skip: int, separator: str, width: int, into: Collector) -> bool:
    """Of UTF-8 text. False, with nothing taken, unless every row is regular."""
    import duckdb

    columns = ", ".join(f"'c{position}': 'VARCHAR'" for position in range(width))
    source = f"""read_csv($path, auto_detect = false, header = false, skip = $skip, delim = $separator,
        quote = '"', escape = '"', columns = {{{columns}}}, hive_partitioning = false, buffer_size = {2**23})"""
    try:
        load(source, {"path": literal_path(path), "skip": skip, "separator": separator}, layout, into)
    except duckdb.Error:
        return False
    return True


def load(source: str, parameters: Mapping[str, object], layout: Layout, into: Collector) -> None:
    """Raises `duckdb.Error` at a row that is not regular, and has then taken nothing."""
    stamp, agent, kind = (
        f"c{layout.columns[name]}" if name in layout.columns else "''" for name in ("timestamp", "agent", "kind")
    )
    # A cast to TIMESTAMP drops an offset, and one to TIMESTAMPTZ is slow.
    query = f"""SELECT coalesce({agent}, '') AS agent, coalesce({kind}, '') AS kind, list(CASE
        WHEN NOT {is_regular(layout, into)} THEN error('an irregular row')
        WHEN suffix({stamp}, 'Z') OR suffix({stamp}, '+00:00') THEN epoch({stamp}::TIMESTAMP)
        WHEN contains({stamp}, ':') THEN epoch({stamp}::TIMESTAMPTZ)
        WHEN {stamp}::DOUBLE > 1e11 THEN {stamp}::DOUBLE / 1000 ELSE {stamp}::DOUBLE END) AS times
        FROM {source} GROUP BY 1, 2"""
    with connect() as connection:
        groups = connection.execute(query, parameters).fetchnumpy()
    for name, word, times in sorted(zip(*groups.values(), strict=True), key=lambda group: group[:2]):
        into.many_checkins(np.sort(np.asarray(times, np.float64)), name.strip(), word.strip().lower() in GLANCES)
