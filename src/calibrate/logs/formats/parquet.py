"""Parquet files, read through DuckDB.

A check-in is regular if its time has a form that cannot be read in two ways. Those are converted in SQL, and every
other row goes to the ordinary reader, so the two cannot disagree about what is skipped.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from calibrate.errors import InputError, NotALog
from calibrate.logs.cells import Cells
from calibrate.logs.checkins import is_a_glance
from calibrate.logs.columns import Layout, layout_of
from calibrate.logs.evidence import SAMPLE, admit
from calibrate.logs.formats.rows import read_rows
from calibrate.logs.tables import Collector

if TYPE_CHECKING:
    import duckdb

_DAY = r"(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"
_DATE = rf"(?:(?:20\d|199)\d-{_DAY}|20(?:[02468][048]|[13579][26])-02-29)"
_ISO = rf"{_DATE}[T ](?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d{{1,6}})?"
_EPOCH = r"[1-3]\d{9}(?:\.\d+|\d{3})?"


def read_parquet(path: Path, into: Collector) -> None:
    import duckdb

    def rows(condition: str) -> Iterator[tuple[str, Cells]]:
        with _connect() as connection:
            connection.execute(f"FROM {source} WHERE {condition}", parameters)
            while batch := connection.fetchmany(10_000):
                yield from ((f"{path}: row {number + 1}", cells) for *cells, number in batch)

    parquet = "read_parquet($path, hive_partitioning = false, file_row_number = true)"
    parameters = {"path": _literal_path(path)}
    try:
        with _connect() as connection:
            *names, _ = [each[0] for each in connection.execute(f"DESCRIBE FROM {parquet}", parameters).fetchall()]
        layout = layout_of(names, into.options.columns)
        if layout.kind is None:
            raise NotALog(f"{path}: {layout.problem}")
        as_text = ", ".join(f"#{position + 1}::VARCHAR AS c{position}" for position in range(len(names)))
        source = f"(SELECT {as_text}, file_row_number FROM {parquet})"
        admit(path, layout, names, [cells for _, cells in rows(f"file_row_number < {SAMPLE}")], into)
        regular = "false"
        if layout.kind == "checkins" and "date" not in layout.columns:
            regular = _is_regular(layout, into)
            _load_checkins(f"{source} WHERE {regular}", parameters, layout, into)
        read_rows(path, layout, lambda: rows(f"NOT {regular}"), into)
    except duckdb.Error as error:
        raise InputError(f"{path}: not a readable Parquet file: {str(error).splitlines()[0]}") from None


def _connect() -> "duckdb.DuckDBPyConnection":
    import duckdb

    connection = duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": ""})
    connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return connection


def _literal_path(path: Path) -> str:
    """The path, with DuckDB's wildcards disarmed."""
    return "".join(f"[{letter}]" if letter in "*?[" else letter for letter in str(path.resolve()))


def _is_regular(layout: Layout, into: Collector) -> str:
    """As a condition on the columns c0, c1 and so on. DuckDB would guess the zone of any other time in silence."""
    zone = r"(?:Z|\+00|[+-](?:0\d|1[0-4]):[0-5]\d)" + ("" if into.options.zone else "?")
    return f"coalesce(regexp_full_match(c{layout.columns['timestamp']}, '(?:{_ISO}{zone}|{_EPOCH})'), false)"


def _load_checkins(source: str, parameters: dict[str, str], layout: Layout, into: Collector) -> None:
    stamp, agent, kind = (
        f"c{layout.columns[name]}" if name in layout.columns else "''" for name in ("timestamp", "agent", "kind")
    )
    # A cast to TIMESTAMP drops an offset, and one to TIMESTAMPTZ is slow.
    query = f"""SELECT coalesce({agent}, '') AS agent, coalesce({kind}, '') AS kind, list(CASE
        WHEN suffix({stamp}, 'Z') OR suffix({stamp}, '+00:00') THEN epoch({stamp}::TIMESTAMP)
        WHEN contains({stamp}, ':') THEN epoch({stamp}::TIMESTAMPTZ)
        WHEN {stamp}::DOUBLE > 1e11 THEN {stamp}::DOUBLE / 1000 ELSE {stamp}::DOUBLE END) AS times
        FROM {source} GROUP BY 1, 2"""
    with _connect() as connection:
        groups = connection.execute(query, parameters).fetchnumpy()
    for name, word, times in sorted(zip(*groups.values(), strict=True), key=lambda group: group[:2]):
        into.checkins_of_one_kind(np.sort(np.asarray(times, np.float64)), name.strip(), is_a_glance(word))
