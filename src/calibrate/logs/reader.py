"""Reading files and folders of logs. The kind of each file is recognised from its content."""

import gc
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from calibrate.errors import InputError, NotALog
from calibrate.logs.copies import find_copies, original_by_name
from calibrate.logs.formats.delimited import read_delimited
from calibrate.logs.formats.json_rows import read_if_json
from calibrate.logs.formats.parquet import read_parquet
from calibrate.logs.formats.sqlite import read_events
from calibrate.logs.lines import refuse_if_inflated
from calibrate.logs.measurements.files import read_if_series
from calibrate.logs.since import logs_since
from calibrate.logs.tables import Collector, Logs, ReadOptions
from calibrate.logs.traces.files import read_if_traces
from calibrate.logs.traces.join import join_traces

# Claude Code keeps the output of tools, and notes, beside its transcripts. `dumps` and `tasks` are beside our store.
_OTHER_FOLDERS = {"tool-results", "memory", "dumps", "tasks", ".git", ".venv", "node_modules"}
_OTHER_SUFFIXES = (".md", ".toml", ".yaml", ".yml", ".html", ".py", ".png", ".jpg", ".pdf")
_PARTS_OF_A_STORE = ("-wal", "-shm", ".lock")


@contextmanager
def _without_collecting_garbage() -> Iterator[None]:
    """Reading makes millions of objects that all stay, and Python would search them for cycles again and again."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_without_collecting_garbage()
def read_logs(paths: Sequence[Path], options: ReadOptions | None = None) -> Logs:
    """Everything in these files and folders. Raises `InputError`, also when they hold nothing."""
    into = Collector(options or ReadOptions())
    try:
        _read_all(paths, into)
        join_traces(into)
    except OSError as error:
        raise InputError(f"{error.filename}: cannot be read: {error.strerror}") from None
    for ours, theirs in into.options.columns.items():
        if ours not in into.named:
            raise InputError(f"--column {ours}={theirs}: no log has a column {theirs}")
    logs, since = into.logs(), into.options.since
    if since is not None:
        logs = logs_since(logs, since)
    if not (logs.checkins or logs.sessions or logs.tool_calls or logs.loops or logs.calls or logs.series):
        why = "".join(f"; {note}" for note in logs.notes)
        when = "" if since is None else " as late as --since"
        raise InputError(f"{', '.join(map(str, paths))}: holds no check-ins, sessions, tool calls or calls{when}{why}")
    return logs


def _read_all(paths: Sequence[Path], into: Collector) -> None:
    named = {path.resolve() for path in paths}
    found = {file.resolve(): file for path in paths for file in _files(path)}
    in_folders = {file for real, file in found.items() if real not in named}
    others = {file for file in in_folders if file.name.lower().endswith(_OTHER_SUFFIXES)}
    others |= {file for file in found.values() if file.is_dir()}
    sizes = {file: file.stat().st_size for file in found.values() if file not in others}
    for file in sizes:
        refuse_if_inflated(file)
    copies = find_copies(list(sizes))
    done, total = 0, sum(sizes.values())
    for file in found.values():
        into.report_position = lambda offset, done=done: into.options.advance(done + offset, total)  # type: ignore[misc]
        into.report_position(0)
        into.begin_file(file, is_in_a_folder=file in in_folders)
        if file in others:
            into.pass_over(
                "such a folder is not searched" if file.is_dir() else "by its name, it is no log", quietly=True
            )
        elif file in copies:
            into.pass_over(f"it repeats {copies[file]}")
        else:
            try:
                _read_file(file, into)
            except NotALog as error:
                # A shell's wildcard names the empty transcripts along with the others.
                if file not in in_folders and (sizes[file] or len(sizes) == 1):
                    raise
                into.pass_over(re.sub(rf"^{re.escape(str(file))}(:\d+)?: ", "", str(error)))
            else:
                if (original := original_by_name(file)) != file and original in sizes and original not in copies:
                    into.warn(f"is named as a backup of {original}, so rows that both have count twice")
                into.end_file()
        done += sizes.get(file, 0)


def _files(path: Path) -> Iterator[Path]:
    """A folder that is not searched is given itself, so that it can be reported."""
    if path.is_dir():
        for entry in sorted(path.iterdir()):
            if entry.is_dir() and (
                entry.name in _OTHER_FOLDERS or entry.name.endswith("-set-aside") or entry.is_symlink()
            ):
                yield entry
            elif entry.is_dir():
                yield from _files(entry)
            elif entry.is_file() and not entry.name.endswith(_PARTS_OF_A_STORE):
                yield entry
    elif path.exists() and not path.is_file():
        raise InputError(f"{path}: is a pipe or a device, and a log is read more than once; save it to a file")
    else:
        yield path


def _read_file(path: Path, into: Collector) -> None:
    with path.open("rb") as file:
        magic = file.read(16)
    if magic == b"SQLite format 3\0":
        read_events(path, into)
    elif magic.startswith(b"PAR1"):
        read_parquet(path, into)
    elif magic.startswith(b"PK\3\4"):
        raise NotALog(f"{path}: is a spreadsheet or a zip file; save it as CSV")
    elif not (read_if_series(path, into) or read_if_traces(path, into) or read_if_json(path, into)):
        read_delimited(path, into)
