"""What the parser of an agent's transcript gives. The reader of files and `calibrate run` use the same parsers."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from calibrate.logs.calls import ToolCall, fingerprint, of_arguments, of_result
from calibrate.logs.times import Times
from calibrate.model.settings import WatchSettings
from calibrate.supervision.nudge_text import is_a_nudge

MOST_OPEN = 1000  # Of calls with no result, and of sessions: a stream can go on for ever.
UNKNOWN_SHAPE = (ValueError, LookupError, TypeError, AttributeError)
"""What a parser raises on a row that is not as its format says."""
Row = Mapping[str, Any]


@dataclass
class HumanActed:
    """It is `withdrawn` if a later row shows that a program sent it."""

    time: float | None
    session: str
    withdrawn: bool = False


@dataclass(frozen=True)
class CallBegan:
    call: ToolCall


@dataclass(frozen=True)
class CallEnded:
    """The same `call`, now with its result. Unless `more_may_follow`, no call will join its round any more."""

    call: ToolCall
    more_may_follow: bool = False


@dataclass(frozen=True)
class TurnEnded:
    """The agent waits for a human."""


Entry = HumanActed | CallBegan | CallEnded | TurnEnded


class Parser(Protocol):
    def read(self, row: Row) -> Iterator[Entry]:
        """Takes the rows of one transcript, in order."""


@dataclass
class _Session:
    turn: str = ""
    said: str = ""  # Since its last call.


class Ledger:
    """What any parser must keep track of: turns, what the model said, and calls that await their result.

    `seen` is shared by all the files of one reading, as a resumed session repeats its rows in a new file. A stream is
    given neither it nor `times`: its rows come once, and they are timed as they arrive.
    """

    def __init__(
        self, times: Times | None = None, seen: set[str] | None = None, nudges: WatchSettings | None = None
    ) -> None:
        self.prompts = self.prompts_by_machines = 0
        self._times, self._seen, self._nudges = times, seen, nudges
        self._sessions: dict[str, _Session] = {}
        self._open: dict[str, ToolCall] = {}
        self._turns = 0

    def time_of(self, row: Row) -> float | None:
        stamp = row.get("timestamp")
        return self._times.parse(stamp) if self._times and stamp is not None else None

    def is_repeat(self, *identities: str | None) -> bool:
        """Whether a row under any of these names was read before."""
        if self._seen is None:
            return False
        names = set(filter(None, identities))
        repeat = not self._seen.isdisjoint(names)
        self._seen |= names
        return repeat

    def is_by_a_human(self, prompt: str, marked_as_human: bool) -> bool:
        """Our own nudges are typed, so only their text tells them apart."""
        is_human = marked_as_human and not (self._nudges and is_a_nudge(prompt, self._nudges))
        self.prompts += 1
        self.prompts_by_machines += not is_human
        return is_human

    def begin_turn(self, session: str, time: float | None) -> None:
        """A turn is named by its time if it has one, since one session can go on in another file."""
        self._turns += 1
        self._session(session).turn = str(self._turns if time is None else time)

    def say(self, session: str, text: str) -> None:
        self._session(session).said += text

    def is_open(self, id: object) -> bool:
        return str(id) in self._open

    def begin_call(
        self, session: str, id: object, tool: object, args: object, round: str, time: float | None
    ) -> CallBegan:
        state = self._session(session)
        said = fingerprint(state.said, mask=True)
        state.said = ""
        call = ToolCall(session, str(tool), of_arguments(args), text=said, turn=state.turn, round=round, timestamp=time)
        self._open[str(id)] = call
        _forget_oldest(self._open)
        return CallBegan(call)

    def end_call(self, id: object, result: object, error: bool, time: float | None) -> ToolCall | None:
        """None if its beginning was not seen."""
        if call := self._open.pop(str(id), None):
            call.result = of_result(result)
            call.error = error
            call.end = time
        return call

    def _session(self, name: str) -> _Session:
        session = self._sessions.pop(name, None) or _Session()
        self._sessions[name] = session  # Put back last, as the most recently used.
        _forget_oldest(self._sessions)
        return session


def _forget_oldest(entries: dict[str, Any]) -> None:
    if len(entries) > MOST_OPEN:
        del entries[next(iter(entries))]
