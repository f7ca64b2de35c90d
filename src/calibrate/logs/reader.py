"""Reading files and folders of logs. The kind of each file is recognised from its content."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from calibrate.errors import InputError, NotALog
from calibrate.logs.formats.delimited import read_delimited
from calibrate.logs.formats.jsonl import read_jsonl
from calibrate.logs.formats.parquet import read_parquet
from calibrate.logs.formats.sqlite import read_events
from calibrate.logs.lines import read_lines
from calibrate.logs.tables import Collector, Logs, ReadOptions
from calibrate.logs.traces.files import read_if_traces
from calibrate.logs.traces.join import join_traces
from calibrate.text import counted

# Claude Code keeps the output of tools, and notes, beside its transcripts. `dumps` and `tasks` are beside our store.
_OTHER_FOLDERS = {"tool-results", "memory", "dumps", "tasks", ".git", ".venv", "node_modules"}
_OTHER_SUFFIXES = (".md", ".toml", ".yaml", ".yml", ".html", ".py", ".png", ".jpg", ".pdf", "-wal", "-shm", ".lock")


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
    passed_over: list[NotALog] = []
    try:
        files = {file.resolve(): (file, file.stat().st_size) for path in paths for file in _files(path)}
        total = sum(size for _, size in files.values())
        done = 0
        for file, size in files.values():
            into.report_position = lambda offset, done=done: into.options.advance(done + offset, total)  # type: ignore[misc]
            into.report_position(0)
            into.begin_file()
            try:
                _read_file(file, into)
            except NotALog as error:
                # A shell's wildcard names the empty transcripts along with the others.
                if file in paths and (size or len(files) == 1):
                    raise
                passed_over.append(error)
            done += size
        join_traces(into)
    except OSError as error:
        raise InputError(f"{error.filename}: cannot be read: {error.strerror}") from None
    for ours, theirs in into.options.columns.items():
        if ours not in into.named:
            raise InputError(f"--column {ours}={theirs}: no log has a column {theirs}")
    if passed_over:
        into.note(f"passed over {counted(len(passed_over), 'file')} with no log in it; the first is {passed_over[0]}")
    logs = into.logs()
    if not into.rows:
        why = "".join(f"; {note}" for note in logs.notes if note.startswith(("skipped", "passed over")))
        raise InputError(f"{', '.join(map(str, paths))}: holds no check-ins, sessions, tool calls or calls{why}")
    return logs


def _files(path: Path) -> Iterator[Path]:
    if path.is_dir():
        for file in sorted(path.rglob("*")):
            elsewhere = _OTHER_FOLDERS.intersection(file.relative_to(path).parts[:-1])
            if file.is_file() and not elsewhere and not file.name.lower().endswith(_OTHER_SUFFIXES):
                yield file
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
    elif read_if_traces(path, into):
        pass
    elif any(line.lstrip().startswith(("{", "[{")) for line in islice(filter(str.strip, read_lines(path)), 3)):
        read_jsonl(path, into)
    else:
        read_delimited(path, into)
