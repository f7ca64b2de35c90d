"""The guard of one agent process. It informs, and the human decides.

The only way to a `Kill` is a request to stop, or a deadline that the human set to kill, and then a dump.
"""

import signal
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from calibrate.model.durations import spoken
from calibrate.model.settings import ProgressSettings, SessionSettings
from calibrate.supervision.events import NEVER, Alert, Paused, Record, Tick, after, unexpected
from calibrate.supervision.progress import EndTurn, MonitorLike, ProgressMonitor
from calibrate.supervision.rounds import Round
from calibrate.supervision.transcript import ModelSpoke

# Ended by SIGTERM or SIGKILL, as Python and as a shell report it, or by timeout(1).
TIMEOUT_CODES = frozenset({-signal.SIGTERM, -9, 128 + signal.SIGTERM, 128 + 9, 124})
MAX_OPEN_TOOLS = 1000
MAX_OPEN_TURNS = 100


class ToolStarted(Record):
    """A tool call began, in the agent or in one of its sub-agents."""

    call: str
    tool: str


class ToolEnded(Record):
    call: str


class AwaitingHuman(Record):
    """The agent's turn is over, so silence is expected until its next tool call."""


class StopWanted(Record):
    """A human asks to end the process. With `force` they accept that the dump may fail."""

    force: bool = False


class Terminated(Record):
    """Something outside, such as a service manager, told the supervisor to end. That counts as a timeout."""


class Dumped(Record):
    path: str


class DumpFailed(Record):
    reason: str


class Exited(Record):
    """With `stopped`, a human ended it from another process. `cut_short` is the agent's own sign of a signal."""

    code: int
    stopped: bool = False
    cut_short: bool = False


class Dump(Record):
    """Save the output and the transcript, then report `Dumped` or `DumpFailed`."""

    reason: str


class Kill(Record):
    reason: str


class Ended(Record):
    """`outcome` is success, failure, timeout or stopped. `repeats` is the longest loop that was seen."""

    outcome: str
    repeats: int


def deadline_of(settings: SessionSettings, backend: str) -> float | None:
    return settings.backend_deadlines.get(backend, settings.deadline)


@dataclass
class _Turn:
    monitor: MonitorLike
    looping: bool = False


@dataclass(frozen=True)
class _Stop:
    outcome: str
    reason: str
    needs_a_dump: bool


class SessionGuard:
    def __init__(self, session: SessionSettings, progress: ProgressSettings, now: float, backend: str = "") -> None:
        self.new_monitor: Callable[[], MonitorLike] = partial(ProgressMonitor, progress)
        self._settings = session
        self._deadline_s = deadline_of(session, backend)
        self._deadline = after(now, self._deadline_s)
        self._quiet_since: float | None = now  # None while silence is expected, or has been reported.
        self._tools: dict[str, str] = {}
        self._turns: dict[int, _Turn] = {}  # The one that was heard of last comes last.
        self.repeats = 0
        self._stopping: _Stop | None = None

    @property
    def wake_at(self) -> float:
        return min(self._deadline, after(self._quiet_since, self._settings.idle_warning))

    @property
    def is_looping(self) -> bool:
        return any(turn.looping for turn in self._turns.values())

    def handle(self, event: Record, now: float) -> list[Record]:
        return self._take(event, now) + self._timers(now)

    def _take(self, event: Record, now: float) -> list[Record]:
        match event:
            case ToolStarted():
                self._quiet_since = now
                self._tools[event.call] = event.tool
                if len(self._tools) > MAX_OPEN_TOOLS:
                    del self._tools[next(iter(self._tools))]
            case ToolEnded():
                self._quiet_since = now
                self._tools.pop(event.call, None)
            case ModelSpoke():
                self._quiet_since = now
            case Round():
                return self._round(event, now)
            case AwaitingHuman():
                self._quiet_since = None
            case Paused():
                self._deadline += event.seconds
                if self._quiet_since is not None:
                    self._quiet_since = now
            case StopWanted():
                return self._stop(_Stop("stopped", "a human asked to stop it", needs_a_dump=not event.force))
            case Terminated():
                return self._stop(_Stop("timeout", "its supervisor was told to end", needs_a_dump=False))
            case Dumped() | DumpFailed():
                return self._dump_over(event)
            case Exited():
                return [self._exited(event)]
            case Tick():
                pass
            case _:
                raise unexpected(self, event)
        return []

    def _round(self, round: Round, now: float) -> list[Record]:
        turn = self._turns.pop(round.turn, None) or _Turn(self.new_monitor())
        self._turns[round.turn] = turn
        if len(self._turns) > MAX_OPEN_TURNS:
            del self._turns[next(iter(self._turns))]
        verdict = turn.monitor.observe(round, now)
        was_looping, turn.looping = turn.looping, isinstance(verdict, EndTurn)
        if not isinstance(verdict, EndTurn):
            return []
        self.repeats = max(self.repeats, verdict.repeats)
        return [] if was_looping else [Alert("loop", f"looks stuck ({verdict.detector}): {verdict.reason}")]

    def _timers(self, now: float) -> list[Record]:
        decisions: list[Record] = []
        if self._quiet_since is not None and now >= after(self._quiet_since, self._settings.idle_warning):
            quiet, self._quiet_since = spoken(now - self._quiet_since), None
            if tool := next(reversed(self._tools.values()), None):
                decisions.append(Alert("long_tool", f"the tool {tool} has been running for {quiet}", "notice"))
            else:
                decisions.append(Alert("idle", f"no tool call for {quiet}"))
        if self._deadline_s is not None and now >= self._deadline:
            self._deadline = NEVER
            reason = f"still running at its deadline of {spoken(self._deadline_s)}"
            if self._settings.on_deadline == "ask":
                decisions.append(Alert("deadline", f"{reason}; it goes on unless you stop it"))
            elif self._stopping is None:
                decisions += self._stop(_Stop("timeout", reason, needs_a_dump=True))
        return decisions

    def _stop(self, stop: _Stop) -> list[Record]:
        self._stopping = stop
        return [Dump(stop.reason)]

    def _dump_over(self, event: Dumped | DumpFailed) -> list[Record]:
        if (stop := self._stopping) is None:
            return []
        if isinstance(event, Dumped):
            saved = Alert("stopped", f"ended: {stop.reason}; its work is saved in {event.path}", "notice")
            return [saved, Kill(stop.reason)]
        if not stop.needs_a_dump:
            return [Kill(f"{stop.reason}, with or without a dump")]
        self._stopping = None
        return [Alert("dump_failed", f"not ended, because its work could not be saved: {event.reason}", "critical")]

    def _exited(self, exited: Exited) -> Ended:
        self._deadline, self._quiet_since = NEVER, None
        if self._stopping:
            outcome = self._stopping.outcome
        elif exited.stopped:
            outcome = "stopped"
        elif exited.code in TIMEOUT_CODES or (exited.cut_short and exited.code == 1):
            outcome = "timeout"
        else:
            outcome = "success" if exited.code == 0 else "failure"
        return Ended(outcome, self.repeats)
