"""Opening an SQLite database only to read it, even on a read-only mount."""

import shutil
import sqlite3
import tempfile
from pathlib import Path


class _Copy(sqlite3.Connection):
    folder: "tempfile.TemporaryDirectory[str]"

    def close(self) -> None:
        super().close()
        self.folder.cleanup()


def open_to_read(path: Path) -> sqlite3.Connection:
    """A database with a write-ahead log needs an index file beside it, which a read-only folder cannot be given."""
    path = path.resolve()
    database = sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)
    try:
        database.execute("PRAGMA schema_version")
        return database
    except sqlite3.OperationalError as error:
        database.close()
        if not error.sqlite_errorname.startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY")):
            raise
    log = path.with_name(f"{path.name}-wal")
    if not log.exists() or not log.stat().st_size:  # Then nothing has it open, and the file holds everything.
        return sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)
    folder = tempfile.TemporaryDirectory(prefix="calibrate-")
    for file in (path, log):
        shutil.copyfile(file, Path(folder.name, file.name))
    copy = sqlite3.connect(Path(folder.name, path.name), factory=_Copy)
    copy.execute("PRAGMA query_only = ON")
    copy.folder = folder
    return copy
