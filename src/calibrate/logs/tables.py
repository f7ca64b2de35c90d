"""The tables that every log becomes, and the collector that readers fill."""

from array import array
from collections import Counter
from collections.abc import Callable, Mapping, Sequence, Sized
from dataclasses import dataclass, field
from datetime import tzinfo
from pathlib import Path

import numpy as np

from calibrate.errors import InputError, NotALog
from calibrate.logs.calls import ToolCall
from calibrate.logs.checkins import Checkins, Flags, Floats
from calibrate.logs.timed_calls import TimedCall, gaps_between
from calibrate.logs.traces.span import Span
from calibrate.text import counted

MAX_BAD_SHARE = 0.2
ALWAYS_FEW = 2
UNRECOGNISED = "unrecognised"  # An outcome that may be a timeout under another name.


@dataclass(frozen=True, slots=True)
class Session:
    outcome: str
    timestamp: float | None = None
    backend: str = ""
    run_type: str = ""
    task: str = ""
    duration_s: float | None = None
    is_also_a_call: bool = False  # The table of calls has it too.
    name: str = ""  # The `session` of its tool calls, if it has any.


@dataclass(frozen=True, slots=True)
class Loop:
    timestamp: float
    severity: str
    cooldown_s: float | None


@dataclass(frozen=True)
class Logs:
    checkins: Checkins
    sessions: Sequence[Session]
    tool_calls: Sequence[ToolCall]
    loops: Sequence[Loop]
    skipped: int
    notes: Sequence[str]
    calls: Sequence[TimedCall] = ()

    def calls_for_timers(self) -> list[TimedCall]:
        """Sessions and timed tool calls serve as calls too, under the name of their backend or tool."""
        calls = list(self.calls)
        for each in self.sessions:
            if not each.is_also_a_call and (each.duration_s or each.outcome == "timeout"):
                outcome = each.outcome if each.outcome in ("failure", "timeout", "stopped") else "success"
                calls.append(TimedCall(each.backend, each.duration_s, each.timestamp, outcome, session="logged"))
        for call in self.tool_calls:
            if not call.is_also_a_call and call.timestamp and call.end and not call.rejected:
                outcome = "failure" if call.error else "success"
                calls.append(
                    TimedCall(call.tool, max(call.end - call.timestamp, 0), call.timestamp, outcome, kind="tool")
                )
        return calls

    def gaps_between_jobs(self) -> list[float]:
        """Where no call is a job, between the calls that have no parent."""
        calls = self.calls_for_timers()
        return gaps_between([call for call in calls if call.session] or [call for call in calls if not call.parent])

    @property
    def counts(self) -> dict[str, int]:
        return {
            "checkins": len(self.checkins),
            "sessions": len(self.sessions),
            "tool_calls": len(self.tool_calls),
            "calls": sum(call.kind != "job" for call in self.calls),
            "skipped": self.skipped,
        }


@dataclass(frozen=True)
class ReadOptions:
    """`columns` maps our names to theirs, and `advance` hears how many bytes are read, and of how many."""

    columns: Mapping[str, str] = field(default_factory=dict)
    zone: tzinfo | None = None
    date_order: str | None = None
    advance: Callable[[int, int], None] = lambda done, total: None


class Collector:
    def __init__(self, options: ReadOptions) -> None:
        self.options = options
        self.sessions: list[Session] = []
        self.tool_calls: list[ToolCall] = []
        self.loops: list[Loop] = []
        self.calls: list[TimedCall] = []
        self.traces: dict[str, dict[str, Span]] = {}  # By their ids, until all files are read.
        self.spans_read = 0
        self.named: set[str] = set()
        self.seen_ids: set[str] = set()
        self.unknown_outcomes: Counter[str] = Counter()
        self.report_position: Callable[[int], None] = lambda offset: None
        self._agents: dict[str, int] = {}
        self._time, self._agent, self._glance = array("d"), array("i"), array("b")
        self._skipped = 0
        self._first_skip = self._first_skip_here = ""
        self.skipped_here = self._rows_before = 0
        self._notes: dict[str, None] = {}

    @property
    def rows(self) -> int:
        tables: tuple[Sized, ...] = (self._time, self.sessions, self.tool_calls, self.loops, self.calls)
        return sum(map(len, tables)) + self.spans_read

    def checkin(self, time: float, agent: str, glance: bool) -> None:
        self._time.append(time)
        self._agent.append(self._agents.setdefault(agent, len(self._agents)))
        self._glance.append(glance)

    def many_checkins(self, time: Floats, agent: np.ndarray, names: Sequence[str], glance: Flags) -> None:
        codes = np.array([self._agents.setdefault(name, len(self._agents)) for name in names], np.intc)
        self._time.frombytes(time.tobytes())
        self._agent.frombytes(codes[agent].tobytes())
        self._glance.frombytes(glance.tobytes())

    def note(self, note: str) -> None:
        self._notes[note] = None

    def begin_file(self) -> None:
        self._first_skip_here = ""
        self.skipped_here = 0
        self._rows_before = self.rows

    def skip(self, place: str, cause: object) -> None:
        self._skipped += 1
        self.skipped_here += 1
        self._first_skip_here = self._first_skip_here or f"{place}: {cause}"
        self._first_skip = self._first_skip or self._first_skip_here

    def require_mostly_good(self, path: Path) -> None:
        """A few bad rows are skipped. Many mean that we have misunderstood the file."""
        good, bad = self.rows - self._rows_before, self.skipped_here
        if bad and (not good or bad > max(ALWAYS_FEW, MAX_BAD_SHARE * (good + bad))):
            raise InputError(f"{self._first_skip_here} ({bad:,} of {counted(good + bad, 'row')} cannot be read)")
        if not good:
            raise NotALog(f"{path}: holds no rows")

    def logs(self) -> Logs:
        notes = list(self._notes)
        if self._skipped:
            notes.insert(0, f"skipped {counted(self._skipped, 'bad row')}; the first is {self._first_skip}")
        if self.unknown_outcomes:
            examples = ", ".join(repr(name[:30]) for name, _ in self.unknown_outcomes.most_common(3))
            unknown = counted(self.unknown_outcomes.total(), "session")
            notes.append(f"{unknown} with an outcome that we do not know ({examples}) count as sessions, not timeouts")
        time, agent = np.frombuffer(self._time, np.float64), np.frombuffer(self._agent, np.int32)
        checkins = Checkins(time, agent, np.frombuffer(self._glance, np.bool_), list(self._agents))
        return Logs(checkins, self.sessions, self.tool_calls, self.loops, self._skipped, notes, self.calls)
