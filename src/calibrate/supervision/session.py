"""The guard of one agent process. It informs, and the human decides.

The only way to a `Kill` is a request to stop, or a deadline that the human set to kill, and then a dump.
"""

import signal

from calibrate.config import ProgressSettings, SessionSettings
from calibrate.config.durations import spoken
from calibrate.supervision.events import NEVER, Alert, Paused, Record, Tick, after, unexpected
from calibrate.supervision.progress import EndTurn, MonitorLike, ProgressMonitor
from calibrate.supervision.rounds import Round

# Ended by SIGTERM or SIGKILL, as Python and as a shell report it, or by timeout(1).
TIMEOUT_CODES = frozenset({-signal.SIGTERM, -9, 128 + signal.SIGTERM, 128 + 9, 124})
MAX_OPEN_TOOLS = 1000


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
    """With `stopped`, a human ended it from another process."""

    code: int
    stopped: bool = False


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


class SessionGuard:
    def __init__(self, session: SessionSettings, progress: ProgressSettings, now: float, backend: str = "") -> None:
        self.monitor: MonitorLike = ProgressMonitor(progress)
        self._settings = session
        self._deadline_s = deadline_of(session, backend)
        self._deadline = after(now, self._deadline_s)
        self._quiet_since = now
        self._tools: dict[str, str] = {}
        self._looping = self._force = False
        self._repeats = 0
        self._stopping: tuple[str, str] | None = None  # The outcome and the reason.

    @property
    def wake_at(self) -> float:
        return min(self._deadline, after(self._quiet_since, self._settings.idle_warning))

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
            case Round():
                return self._round(event, now)
            case AwaitingHuman():
                self._quiet_since = NEVER
            case Paused():
                self._deadline += event.seconds
                self._quiet_since = max(self._quiet_since, now)
            case StopWanted():
                self._force = event.force
                return self._stop("stopped", "a human asked to stop it")
            case Terminated():
                self._force = True
                return self._stop("timeout", "its supervisor was told to end")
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
        verdict = self.monitor.observe(round, now)
        was_looping, self._looping = self._looping, isinstance(verdict, EndTurn)
        if not isinstance(verdict, EndTurn):
            return []
        self._repeats = max(self._repeats, verdict.repeats)
        return [] if was_looping else [Alert("loop", f"looks stuck ({verdict.detector}): {verdict.reason}")]

    def _timers(self, now: float) -> list[Record]:
        decisions: list[Record] = []
        if now >= after(self._quiet_since, self._settings.idle_warning):
            quiet, self._quiet_since = spoken(now - self._quiet_since), NEVER
            if tool := next(reversed(self._tools.values()), None):
                decisions.append(Alert("long_tool", f"the tool {tool} has been running for {quiet}", "notice"))
            else:
                decisions.append(Alert("idle", f"no tool call for {quiet}"))
        if now >= self._deadline:
            self._deadline = NEVER
            reason = f"still running at its deadline of {spoken(self._deadline_s or 0)}"
            if self._settings.on_deadline == "kill":
                decisions += self._stop("timeout", reason)
            else:
                decisions.append(Alert("deadline", f"{reason}; it goes on unless you stop it"))
        return decisions

    def _stop(self, outcome: str, reason: str) -> list[Record]:
        self._stopping = outcome, reason
        return [Dump(reason)]

    def _dump_over(self, event: Dumped | DumpFailed) -> list[Record]:
        if self._stopping is None:
            return []
        reason = self._stopping[1]
        if isinstance(event, Dumped):
            return [Alert("stopped", f"ended: {reason}; its work is saved in {event.path}", "notice"), Kill(reason)]
        if self._force:
            return [Kill(f"{reason}, with or without a dump")]
        self._stopping = None
        return [Alert("dump_failed", f"not ended, because its work could not be saved: {event.reason}", "critical")]

    def _exited(self, exited: Exited) -> Ended:
        self._deadline = self._quiet_since = NEVER
        if self._stopping or exited.stopped:
            return Ended(self._stopping[0] if self._stopping else "stopped", self._repeats)
        code = exited.code
        return Ended("success" if code == 0 else "timeout" if code in TIMEOUT_CODES else "failure", self._repeats)
