"""Logged tool calls, arranged as runs, turns and rounds."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from calibrate.logs.calls import ToolCall, round_of
from calibrate.supervision.rounds import Round

_ASKS_THE_HUMAN = {"askuserquestion", "exitplanmode", "request_user_input"}
# These return at once, so a slow one was waiting for the human's permission.
_INSTANT = {"edit", "multiedit", "write", "notebookedit", "read", "apply_patch"}
_INSTANT_S = 10.0
T = TypeVar("T")


@dataclass(frozen=True)
class Step:
    """One round, after `silence_s` with no tool running. `human_s` of its `tool_s` was spent waiting for the human."""

    round: Round
    last_index: int
    silence_s: float = 0.0
    tool_s: float = 0.0
    human_s: float = 0.0


@dataclass(frozen=True)
class RecordedTurn:
    steps: Sequence[Step]
    offset_s: float  # From the start of the run.

    @property
    def active_s(self) -> float:
        return sum(step.silence_s + step.tool_s - step.human_s for step in self.steps)


@dataclass(frozen=True)
class RecordedRun:
    session: str
    outcome: str
    calls: int
    started: float | None
    turns: Sequence[RecordedTurn]

    @property
    def healthy(self) -> bool:
        """A run with no known outcome gets the benefit of the doubt."""
        return self.outcome not in ("failure", "timeout")

    @property
    def duration_s(self) -> float:
        """From its first call to the end of its last."""
        last = self.turns[-1]
        return last.offset_s + sum(step.silence_s + step.tool_s for step in last.steps)


def _groups(items: Iterable[T], key: Callable[[T], object]) -> list[list[T]]:
    groups: dict[object, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def recorded_runs(calls: Sequence[ToolCall]) -> list[RecordedRun]:
    return [_run(group) for group in _groups(calls, lambda call: call.session)]


def _run(calls: list[ToolCall]) -> RecordedRun:
    timed = all(call.timestamp is not None for call in calls)
    if timed:
        calls.sort(key=lambda call: call.timestamp or 0)
    elif all(call.turn.isdecimal() or not call.turn for call in calls):
        numbered = all(call.round.isdecimal() for call in calls)
        calls.sort(key=lambda call: (int(call.turn or 0), int(call.round) if numbered else 0))
    started = calls[0].timestamp if timed else None
    turns = []
    calls_before = 0
    for turn in _groups(calls, lambda call: call.turn):
        offset_s = (turn[0].timestamp or 0) - started if started else 0.0
        turns.append(RecordedTurn(_steps(turn, calls_before, timed), offset_s))
        calls_before += len(turn)
    outcome = next((call.outcome for call in calls if call.outcome), "")
    return RecordedRun(calls[0].session, outcome, len(calls), started, turns)


def _steps(turn: list[ToolCall], calls_before: int, timed: bool) -> list[Step]:
    steps = []
    last_index = calls_before - 1
    clock = turn[0].timestamp or 0
    for group in _groups(turn, lambda call: call.round or id(call)):
        last_index += len(group)
        if not timed:
            steps.append(Step(round_of(group), last_index))
            continue
        start = max(group[0].timestamp or 0, clock)
        end = max(start, *(call.end or call.timestamp or 0 for call in group))
        human_s = end - start if any(map(_waited_for_human, group)) else 0.0
        steps.append(Step(round_of(group), last_index, silence_s=start - clock, tool_s=end - start, human_s=human_s))
        clock = end
    return steps


def _waited_for_human(call: ToolCall) -> bool:
    tool = call.tool.lower()
    slow = (call.end or 0) - (call.timestamp or 0) > _INSTANT_S
    return call.rejected or tool in _ASKS_THE_HUMAN or (slow and tool in _INSTANT)
