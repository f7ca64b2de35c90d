"""An agent's JSON lines, as they are written, turned into the events of its guard."""

import itertools
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from calibrate.errors import InputError
from calibrate.logs.calls import ToolCall, round_of
from calibrate.logs.formats.claude_code import ClaudeCode
from calibrate.logs.formats.codex import Codex, is_codex
from calibrate.logs.formats.tool_rows import ToolRows, is_tool_row
from calibrate.logs.formats.transcript import (
    MOST_OPEN,
    UNKNOWN_SHAPE,
    CallBegan,
    CallEnded,
    Entry,
    Ledger,
    Parser,
    Row,
    TurnEnded,
)
from calibrate.logs.lines import parse_object
from calibrate.supervision.events import Record
from calibrate.supervision.rounds import Round
from calibrate.supervision.session import AwaitingHuman, ToolEnded, ToolStarted

LONGEST_NAME = 100


@dataclass(frozen=True)
class WholeRound:
    """`round` is for the guard, and `calls` for the store."""

    round: Round
    calls: Sequence[ToolCall]


News = Record | WholeRound


@dataclass
class _Batch:
    """The calls of one round so far."""

    calls: list[ToolCall] = field(default_factory=list)
    may_grow: bool = True


class Stream:
    """A round is passed on once it has all its results and can get no more calls, so it is the round of a backtest."""

    def __init__(self) -> None:
        self._claude_code, self._codex, self._rows = ClaudeCode("", Ledger()), Codex("", Ledger()), ToolRows()
        self._batches: dict[tuple[str, str, object], _Batch] = {}
        self._turns: dict[tuple[str, str], int] = {}
        self._turn_numbers = itertools.count()

    @property
    def is_cut_short(self) -> bool:
        """Whether it ends in a turn of `codex exec` that neither completed nor failed."""
        return self._codex.is_in_a_turn

    def read(self, line: bytes) -> list[News] | None:
        """None for a line that is not a JSON object. One of an unknown shape brings no news."""
        try:
            row = parse_object(line, "")
        except (ValueError, InputError):
            return None
        return self.take(row)

    def take(self, row: Row) -> list[News]:
        news: list[News] = []
        with suppress(*UNKNOWN_SHAPE):
            for entry in self._parser_for(row).read(row):
                news += self._take(entry)
        return news

    def end(self) -> list[News]:
        for batch in self._batches.values():
            batch.may_grow = False
        return list(self._whole_rounds())

    def _parser_for(self, row: Row) -> Parser:
        if is_codex(row):
            return self._codex
        return self._rows if is_tool_row(row) else self._claude_code

    def _take(self, entry: Entry) -> Iterator[News]:
        match entry:
            case CallBegan(call=call):
                call.tool, call.timestamp = call.tool[:LONGEST_NAME], time.time()
                self._join_round(call)
                yield from self._whole_rounds()
                yield ToolStarted(_id_of(call), call.tool)
            case CallEnded(call=call):
                call.end = time.time()
                if batch := self._batches.get(_round_of(call)):
                    batch.may_grow &= entry.more_may_follow
                yield ToolEnded(_id_of(call))
                yield from self._whole_rounds()
            case TurnEnded():
                yield from self.end()
                yield AwaitingHuman()

    def _join_round(self, call: ToolCall) -> None:
        for (session, _, _), batch in self._batches.items():
            if session == call.session:
                batch.may_grow = False
        batch = self._batches.setdefault(_round_of(call), _Batch())
        batch.calls.append(call)
        batch.may_grow = True
        if len(self._batches) > MOST_OPEN:
            del self._batches[next(iter(self._batches))]

    def _whole_rounds(self) -> Iterator[WholeRound]:
        for key, batch in list(self._batches.items()):
            if not batch.may_grow and all(call.end for call in batch.calls):
                del self._batches[key]
                yield WholeRound(round_of(batch.calls, self._turn_number(batch.calls[0])), batch.calls)

    def _turn_number(self, call: ToolCall) -> int:
        turn = call.session, call.turn
        if turn not in self._turns:
            self._turns[turn] = next(self._turn_numbers)
        number = self._turns[turn] = self._turns.pop(turn)  # The turn that was heard of last comes last.
        if len(self._turns) > MOST_OPEN:
            del self._turns[next(iter(self._turns))]
        return number


def _round_of(call: ToolCall) -> tuple[str, str, object]:
    return call.session, call.turn, call.round or id(call)


def _id_of(call: ToolCall) -> str:
    """Unique among the calls that are open."""
    return f"{id(call):x}"
