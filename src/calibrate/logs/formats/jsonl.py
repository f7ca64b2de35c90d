"""JSON Lines: a native transcript, or a table with an object for each row."""

from collections.abc import Iterator
from functools import cache
from itertools import chain, islice
from pathlib import Path

from calibrate.errors import InputError, NotALog
from calibrate.logs.cells import Cells
from calibrate.logs.columns import layout_of, normal
from calibrate.logs.formats.claude_code import ClaudeCode, is_claude_code
from calibrate.logs.formats.codex import Codex, is_codex
from calibrate.logs.formats.transcript import UNKNOWN_SHAPE, CallBegan, HumanActed, Ledger, Parser
from calibrate.logs.lines import read_objects
from calibrate.logs.rows import note_missing_columns, read_rows
from calibrate.logs.tables import Collector
from calibrate.logs.times import Times

TRANSCRIPT_WITHIN = 20


def read_jsonl(path: Path, into: Collector) -> None:
    faults: list[str] = []

    def keep_first_fault(place: str, cause: object) -> None:
        if not faults:
            faults.append(f"{place}: {cause}")

    objects = read_objects(path, keep_first_fault)
    head = [row for _, row in islice(objects, TRANSCRIPT_WITHIN)]
    if not head:
        raise NotALog(f"{faults[0]}; JSON Lines hold one whole object on each line" if faults else f"{path}: is empty")
    ledger = Ledger(Times(), into.seen_ids)
    if any(map(is_codex, head)):
        _read_transcript(path, Codex(path.stem, ledger), into)
    elif any(map(is_claude_code, head)):
        _read_transcript(path, ClaudeCode(path.stem, ledger), into)
    else:
        # A key may first appear on any line, as `exit_code` does on the first timeout.
        rest = (row for _, row in objects)
        keys = {key: None for row in chain(head, rest) for key in row}
        _read_table(path, list(dict.fromkeys(map(normal, keys))), into)


def _read_transcript(path: Path, parser: Parser, into: Collector) -> None:
    into.note("transcripts show what a human typed, and no glances: a gate that counts glances opens less than shown")
    for number, row in read_objects(path, into.skip, into.report_position):
        try:
            for entry in parser.read(row):
                if isinstance(entry, CallBegan):
                    into.tool_calls.append(entry.call)  # The parser fills in its result later.
                elif isinstance(entry, HumanActed) and entry.time is not None:
                    into.checkin(entry.time, entry.session, glance=False)
        except UNKNOWN_SHAPE:
            # The cause could quote the transcript, so it is left out.
            into.skip(f"{path}:{number}", "the row lacks a valid timestamp or has an unknown shape")


def _read_table(path: Path, names: list[str], into: Collector) -> None:
    def rows() -> Iterator[tuple[str, Cells | ValueError]]:
        broken: list[tuple[str, ValueError]] = []
        objects = read_objects(
            path, lambda place, cause: broken.append((place, ValueError(cause))), into.report_position
        )
        for number, row in objects:
            yield from broken
            broken.clear()
            cells = {normal_key(key): value for key, value in row.items()}
            yield f"{path}:{number}", [cells.get(name) for name in wanted]
        yield from broken

    normal_key = cache(normal)
    layout = layout_of(names, into.options.columns)
    if layout.kind is None:
        error = InputError if len(layout.columns) > 1 else NotALog
        raise error(f"{path}:1: {layout.problem}")
    wanted = [names[position] for position in sorted(set(layout.columns.values()))]
    note_missing_columns(path, layout, into)
    read_rows(path, layout_of(wanted, into.options.columns), rows, into)
