"""Parquet files, read through DuckDB."""

from collections.abc import Iterator
from pathlib import Path

from calibrate.errors import InputError, NotALog
from calibrate.logs.cells import Cells
from calibrate.logs.columns import layout_of
from calibrate.logs.evidence import SAMPLE, admit
from calibrate.logs.formats import bulk
from calibrate.logs.formats.bulk import connect
from calibrate.logs.rows import read_rows
from calibrate.logs.tables import Collector


def read_parquet(path: Path, into: Collector) -> None:
    import duckdb

    def rows(condition: str) -> Iterator[tuple[str, Cells]]:
        with connect() as connection:
            connection.execute(f"FROM {source} WHERE {condition}", parameters)
            while batch := connection.fetchmany(10_000):
                yield from ((f"{path}: row {number + 1}", cells) for *cells, number in batch)

    parquet = "read_parquet($path, hive_partitioning = false, file_row_number = true)"
    parameters = {"path": bulk.literal_path(path)}
    try:
        with connect() as connection:
            *names, _ = [each[0] for each in connection.execute(f"DESCRIBE FROM {parquet}", parameters).fetchall()]
        layout = layout_of(names, into.options.columns)
        if layout.kind is None:
            raise NotALog(f"{path}: {layout.problem}")
        as_text = ", ".join(f"#{position + 1}::VARCHAR AS c{position}" for position in range(len(names)))
        source = f"(SELECT {as_text}, file_row_number FROM {parquet})"
        admit(path, layout, names, [cells for _, cells in rows(f"file_row_number < {SAMPLE}")], into)
        regular = bulk.is_regular(layout, into) if bulk.suits(layout) else "false"
        if bulk.suits(layout):
            bulk.load(f"{source} WHERE {regular}", parameters, layout, into)
        read_rows(path, layout, lambda: rows(f"NOT {regular}"), into)
    except duckdb.Error as error:
        raise InputError(f"{path}: not a readable Parquet file: {str(error).splitlines()[0]}") from None
