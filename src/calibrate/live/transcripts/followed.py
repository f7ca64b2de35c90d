"""One file of an agent's record, as the events of its `Pane`."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from calibrate.errors import InputError
from calibrate.live.stream import Stream, WholeRound
from calibrate.live.transcripts.program import Program
from calibrate.live.transcripts.tail import Tail
from calibrate.logs.formats.transcript import UNKNOWN_SHAPE, Row
from calibrate.logs.lines import parse_object
from calibrate.supervision.events import Record
from calibrate.supervision.session import AwaitingHuman
from calibrate.supervision.transcript import ModelFailed, Prompted, TurnOver


class Followed:
    """`number` keeps its turns apart from those of other files."""

    def __init__(self, path: str, program: Program, number: int) -> None:
        self._program, self._number = program, number
        self._tail, self._stream = Tail(path), Stream()
        self._is_unread = True  # It can hold only a heading at first, and get a copy of old turns later.
        self.model = ""

    def read(self, known_until: float) -> tuple[list[Record], list[Record]]:
        """The past and the news. Of what a file held before, only new turns and one that is still running are news."""
        lines, starts_over = self._tail.read()
        self._is_unread |= starts_over
        if not lines:
            return [], []
        events = [event for line in lines for event in self._events(line)]
        events += self._rounds(self._stream.end())  # No call waits for the next poll to be judged.
        if not (self._is_unread and events):
            return [], events
        self._is_unread = False
        start = self._start_of_the_news(events, known_until)
        return events[:start], events[start:]

    def _start_of_the_news(self, events: list[Record], known_until: float) -> int:
        began = {at: time.time() - event.ago_s for at, event in enumerate(events) if isinstance(event, Prompted)}
        if unknown := [at for at in began if began[at] >= known_until]:
            return unknown[0]
        last = max(began, default=0)
        is_over = any(isinstance(event, TurnOver | ModelFailed) for event in events[last:])
        is_of_this_process = not began or began[last] >= self._program.process.create_time() - 2
        return last if is_of_this_process and not is_over else len(events)

    def _events(self, line: bytes) -> list[Record]:
        events: list[Record] = []
        with suppress(InputError, *UNKNOWN_SHAPE):
            row = parse_object(line, "")
            events += self._rounds(self._stream.take(row))
            for event in self._program.turn_events(row):
                events.append(replace(event, ago_s=_age_of(row)) if isinstance(event, Prompted) else event)
            model = (row.get("message") or row.get("payload") or {}).get("model")
            if isinstance(model, str) and not model.startswith("<"):
                self.model = model
        return events

    def _rounds(self, news: list[Record | WholeRound]) -> Iterator[Record]:
        for each in news:
            if isinstance(each, WholeRound):
                yield replace(each.round, turn=hash((self._number, each.round.turn)))
            elif not isinstance(each, AwaitingHuman):
                yield each


def _age_of(row: Row) -> float:
    with suppress(*UNKNOWN_SHAPE):
        return max(time.time() - datetime.fromisoformat(row["timestamp"]).timestamp(), 0.0)
    return 0.0
