"""A whole transcript of Claude Code or Codex. Their formats change, so what was not understood is reported."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from calibrate.logs.formats.claude_code import ClaudeCode, is_claude_code
from calibrate.logs.formats.codex import Codex, is_codex
from calibrate.logs.formats.transcript import UNKNOWN_SHAPE, CallBegan, HumanActed, Ledger, Row
from calibrate.logs.tables import Collector
from calibrate.logs.times import Times
from calibrate.text import counted

Objects = Callable[[Callable[[str, object], None]], Iterator[tuple[str, dict[str, Any]]]]
"""Gives each row with its place, afresh at each call. It takes what to tell of a row that is no object."""

TRANSCRIPT_WITHIN = 20


def read_if_transcript(path: Path, first: Sequence[Row], objects: Objects, into: Collector) -> bool:
    ledger = Ledger(Times(), into.seen_ids, into.options.nudges)
    if any(map(is_codex, first[:TRANSCRIPT_WITHIN])):
        into.read_as = "Codex transcript"
        _read(Codex(path.stem, ledger), ledger, objects, into)
    elif any(map(is_claude_code, first[:TRANSCRIPT_WITHIN])):
        into.read_as = "Claude Code transcript"
        _read(ClaudeCode(path.stem, ledger), ledger, objects, into)
    return bool(into.read_as)


def _read(parser: ClaudeCode | Codex, ledger: Ledger, objects: Objects, into: Collector) -> None:
    acts: list[HumanActed] = []
    rows = unknown = 0
    for place, row in objects(into.skip):
        rows += 1
        try:
            for entry in parser.read(row):
                if isinstance(entry, CallBegan):
                    into.tool_calls.append(entry.call)  # The parser fills in its result later.
                elif isinstance(entry, HumanActed):
                    acts.append(entry)
            unknown += not parser.knows(row)
        except UNKNOWN_SHAPE:
            # The cause could quote the transcript, so it is left out.
            into.skip(place, "the row lacks a valid timestamp or has an unknown shape")
            unknown += 1
    for act in acts:
        if act.time is not None and not act.withdrawn:
            into.checkin(act.time, act.session, glance=False)
            into.note(
                "transcripts show what a human typed, and no glances: a gate that counts glances opens less than shown"
            )
    perhaps = "it may be of a newer version, and check-ins or tool calls may be missing"
    if 2 * unknown > rows:
        into.warn(f"has {unknown:,} of {counted(rows, 'row')} in a form that we do not know: {perhaps}")
    elif isinstance(parser, Codex) and parser.turns_completed and not ledger.prompts:
        into.warn(f"has turns and no prompt in a form that we know: {perhaps}")
    if ledger.prompts_by_machines:
        into.note("prompts from programs, schedules and our own nudges are not counted as check-ins")
