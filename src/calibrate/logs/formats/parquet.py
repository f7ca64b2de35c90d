"""Parquet files, read through DuckDB."""

from collections.abc import Iterator
from pathlib import Path

from calibrate.errors import InputError, NotALog
from calibrate.logs.cells import Cells
from calibrate.logs.columns import layout_of
from calibrate.logs.formats.bulk import connect, literal_path, read_checkins
from calibrate.logs.rows import note_missing_columns, read_rows
from calibrate.logs.tables import Collector


def read_parquet(path: Path, into: Collector) -> None:
    import duckdb

    def rows() -> Iterator[tuple[str, Cells]]:
        with connect() as connection:
            connection.execute(f"FROM {source}", parameters)
            number = 0
            while batch := connection.fetchmany(10_000):
                for cells in batch:
                    number += 1
                    yield f"{path}: row {number}", cells

    parquet = "read_parquet($path, hive_partitioning = false)"
    parameters = {"path": literal_path(path)}
    try:
        with connect() as connection:
            names = [column[0] for column in connection.execute(f"DESCRIBE FROM {parquet}", parameters).fetchall()]
        layout = layout_of(names, into.options.columns)
        if layout.kind is None:
            raise NotALog(f"{path}: {layout.problem}")
        note_missing_columns(path, layout, into)
        as_text = ", ".join(f"#{position + 1}::VARCHAR AS c{position}" for position in range(len(names)))
        source = f"(SELECT {as_text} FROM {parquet})"
        if not read_checkins(source, dict(parameters), layout, into):
            read_rows(path, layout, rows, into)
    except duckdb.Error as error:
        raise InputError(f"{path}: not a readable Parquet file: {str(error).splitlines()[0]}") from None
