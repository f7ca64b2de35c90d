"""The record that an agent keeps of itself. Its rows can come late, or never."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from calibrate.sim.kernel.context import Context
from calibrate.supervision.events import Record
from calibrate.supervision.transcript import ModelFailed, Prompted, Transcript, TurnOver


class AgentRecord:
    """`changed` hears of each row that can be read. Like that of Codex, it has no word on whether the agent is busy."""

    def __init__(self, context: Context, agent: str, changed: Callable[[], None]) -> None:
        self._engine, self._faults, self._agent, self._changed = context.engine, context.faults, agent, changed
        self._unread: list[tuple[float, Record]] = []
        self._last_turn: list[tuple[float, Record]] = []
        self._past: list[tuple[float, Record]] = []
        self._on_their_way: list[tuple[float, Record]] = []

    def write(self, event: Record) -> None:
        if self._faults.hit("transcript_missing", self._agent):
            return
        late = self._faults.hit("transcript_late", self._agent)
        self._on_their_way.append((self._engine.now, event))
        if late:
            self._engine.later(late.delay, partial(self._flush, self._engine.now))
        else:
            self._flush(self._engine.now)

    def reopen(self) -> None:
        """A new daemon reads the last turn again: as news if it is still going on, and else as the past."""
        is_over = any(isinstance(event, TurnOver | ModelFailed) for _, event in self._last_turn)
        self._past, self._unread = (list(self._last_turn), []) if is_over else ([], list(self._last_turn))

    def read(self) -> Transcript:
        news, past = self._aged(self._unread), self._aged(self._past)
        self._unread, self._past = [], []
        return Transcript(news=news, past=past)

    def _flush(self, written_by: float, _: object = None) -> None:
        """Rows keep their order."""
        while self._on_their_way and self._on_their_way[0][0] <= written_by:
            row = self._on_their_way.pop(0)
            self._last_turn = [row] if isinstance(row[1], Prompted) else [*self._last_turn[:9], row]
            self._unread.append(row)
        self._changed()

    def _aged(self, rows: list[tuple[float, Record]]) -> tuple[Record, ...]:
        now = self._engine.now
        # Rounding must not make a prompt older than the nudge that typed it.
        return tuple(
            replace(event, ago_s=max(now - at - 1e-6, 0)) if isinstance(event, Prompted) else event
            for at, event in rows
        )
