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
from calibrate.logs.checkins import Checkins, Floats, is_a_glance
from calibrate.logs.series import Series
from calibrate.logs.span import Span
from calibrate.logs.timed_calls import TimedCall, gaps_between
from calibrate.model.settings import WatchSettings
from calibrate.text import counted, some_of

MAX_BAD_SHARE = 0.2
ALWAYS_FEW = 2
MOST_REMARKS = 5
_ALIKE_BY_CHANCE = 0.1  # Of the sessions of two workers, some end in the same second after the same time.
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
    count: int = 1  # More only under `ReadOptions.tally_between`.
    file: str = field(default="", compare=False)  # Empty for a trace, which can spread over several.


@dataclass(frozen=True, slots=True)
class Loop:
    timestamp: float
    severity: str
    cooldown_s: float | None


@dataclass(frozen=True)
class LogFile:
    """`read_as` is None if it was passed over. `remark` says why, or else what is in doubt about it."""

    path: Path
    read_as: str | None
    remark: str | None


@dataclass(frozen=True)
class Logs:
    checkins: Checkins
    sessions: Sequence[Session]
    tool_calls: Sequence[ToolCall]
    loops: Sequence[Loop]
    skipped: int
    notes: Sequence[str]
    calls: Sequence[TimedCall] = ()
    files: Sequence[LogFile] = ()
    series: Sequence[Series] = ()

    def calls_for_timers(self) -> list[TimedCall]:
        """Sessions and timed tool calls serve as calls too, under the name of their backend or tool."""
        calls = list(self.calls)
        for each in self.sessions:
            if not each.is_also_a_call and (each.duration_s or each.outcome == "timeout"):
                outcome = each.outcome if each.outcome in ("failure", "timeout", "stopped") else "success"
                file = "" if each.backend else each.file
                calls.append(
                    TimedCall(each.backend, each.duration_s, each.timestamp, outcome, session="logged", file=file)
                )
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
            "calls": sum(call.kind != "job" for call in self.calls) + sum(each.calls for each in self.series),
            "skipped": self.skipped,
        }


@dataclass(frozen=True)
class ReadOptions:
    """`columns` maps our names to theirs, and `advance` hears how many bytes are read, and of how many.

    `nudges` has the texts of our own nudges, which a transcript shows as typed. A caller that needs only the sessions
    and loops from the first time in `tally_between` to the last, and only their numbers between those times, says so.
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    zone: tzinfo | None = None
    date_order: str | None = None
    advance: Callable[[int, int], None] = lambda done, total: None
    since: float | None = None
    nudges: WatchSettings = field(default_factory=WatchSettings)
    tally_between: Sequence[float] = ()


class _AgentNumbers(dict[str, int]):
    """By the cell that names the agent, which may have spaces around it. A new agent gets the next number."""

    def __init__(self) -> None:
        self.by_name: dict[str, int] = {}

    def __missing__(self, cell: str) -> int:
        self[cell] = number = self.by_name.setdefault(cell.strip(), len(self.by_name))
        return number


class Collector:
    def __init__(self, options: ReadOptions) -> None:
        self.options = options
        self.sessions: list[Session] = []
        self.tool_calls: list[ToolCall] = []
        self.loops: list[Loop] = []
        self.calls: list[TimedCall] = []
        self.traces: dict[str, dict[str, Span]] = {}  # By their ids, until all files are read.
        self.trace_files: list[str] = []  # The first that has each of those.
        self.series: dict[str, Series] = {}  # By their names.
        self.spans_read = self.requests_read = 0
        self.named: set[str] = set()
        self.seen_ids: set[str] = set()
        self.unknown_outcomes: Counter[str] = Counter()
        self.report_position: Callable[[int], None] = lambda offset: None
        self._agents = _AgentNumbers()
        self._time, self._agent, self._glance = array("d"), array("i"), array("b")
        self._skipped = 0
        self._first_skip = ""
        self._notes: dict[str, None] = {}
        self._files: list[LogFile] = []
        self._unexpected: list[LogFile] = []  # Of those that were passed over, the ones that might have been logs.
        self._sessions_seen: set[Session] = set()
        self.begin_file(Path(), is_in_a_folder=False)

    @property
    def rows(self) -> int:
        tables: tuple[Sized, ...] = (self._time, self.sessions, self.tool_calls, self.loops, self.calls)
        return sum(map(len, tables)) + self.spans_read + self.requests_read

    def checkin(self, time: float, agent: str, glance: bool) -> None:
        self._time.append(time)
        self._agent.append(self._agents[agent])
        self._glance.append(glance)

    def checkins(self, times: Floats, agents: Sequence[str], kinds: Sequence[str]) -> None:
        """From three columns of a table."""
        glances = {kind: is_a_glance(kind) for kind in set(kinds)}
        self._time.frombytes(times.tobytes())
        self._agent.frombytes(np.fromiter(map(self._agents.__getitem__, agents), np.int32, len(agents)).tobytes())
        self._glance.frombytes(bytes(map(glances.__getitem__, kinds)))

    def checkins_of_one_kind(self, time: Floats, agent: str, glance: bool) -> None:
        self._time.frombytes(time.tobytes())
        self._agent.extend(array("i", [self._agents[agent]]) * len(time))
        self._glance.extend(array("b", [glance]) * len(time))

    def note(self, note: str) -> None:
        self._notes[note] = None

    def begin_file(self, path: Path, is_in_a_folder: bool) -> None:
        """A reader sets `read_as` once it knows."""
        self._path, self.file, self.is_in_a_folder = path, str(path), is_in_a_folder
        self.read_as = self._doubt = self._first_skip_here = ""
        self.skipped_here = 0
        self._rows_before, self._sessions_before, self._calls_before = self.rows, len(self.sessions), len(self.calls)

    def warn(self, doubt: str) -> None:
        """About the present file, whose name goes before it."""
        self._doubt = self._doubt or doubt

    def pass_over(self, reason: str, quietly: bool = False) -> None:
        self._files.append(file := LogFile(self._path, None, reason))
        if not quietly:
            self._unexpected.append(file)

    def end_file(self) -> None:
        timed = {each for each in self.sessions[self._sessions_before :] if each.timestamp and each.duration_s}
        if (repeats := len(timed & self._sessions_seen)) > max(ALWAYS_FEW, _ALIKE_BY_CHANCE * len(timed)):
            own = self.sessions[self._sessions_before :]
            self.sessions[self._sessions_before :] = [each for each in own if each not in self._sessions_seen]
            self._doubt = f"repeats {counted(repeats, 'session')} of an earlier file, which count once"
        self._sessions_seen |= timed
        self.trace_files += [self.file] * (len(self.traces) - len(self.trace_files))
        for call in self.calls[self._calls_before :]:
            call.file = self.file
        self._files.append(LogFile(self._path, self.read_as, self._doubt or None))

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
        in_doubt = [f"{each.path} {each.remark}" for each in self._files if each.read_as and each.remark]
        notes += _first_few(in_doubt, "more files are in doubt")
        if self._unexpected:
            notes.append(_passed_over(self._unexpected))
        if self.unknown_outcomes:
            examples = ", ".join(repr(name[:30]) for name, _ in self.unknown_outcomes.most_common(3))
            unknown = counted(self.unknown_outcomes.total(), "session")
            notes.append(f"{unknown} with an outcome that we do not know ({examples}) count as sessions, not timeouts")
        time, agent = np.frombuffer(self._time, np.float64), np.frombuffer(self._agent, np.int32)
        checkins = Checkins(time, agent, np.frombuffer(self._glance, np.bool_), list(self._agents.by_name))
        tables = checkins, self.sessions, self.tool_calls, self.loops
        return Logs(*tables, self._skipped, notes, self.calls, self._files, list(self.series.values()))


def _passed_over(files: Sequence[LogFile]) -> str:
    by_reason: dict[str | None, list[str]] = {}
    for file in files:
        by_reason.setdefault(file.remark, []).append(str(file.path))
    groups = [f"{some_of(names, 2)} ({reason})" for reason, names in by_reason.items()]
    return f"passed over {counted(len(files), 'file')}: {'; '.join(_first_few(groups, 'more kinds'))}"


def _first_few(notes: list[str], others: str) -> list[str]:
    if len(notes) <= MOST_REMARKS + 1:
        return notes
    return [*notes[:MOST_REMARKS], f"{len(notes) - MOST_REMARKS:,} {others}, which --format json lists"]
