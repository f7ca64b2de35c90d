"""What a config would have done to recorded runs, found by feeding them to the production guards."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from calibrate.evidence.recorded_runs import RecordedRun, recorded_runs
from calibrate.logs.tables import Logs, Session
from calibrate.model.settings import Settings
from calibrate.supervision.events import TICK, Alert, Paused, Record
from calibrate.supervision.progress import EndTurn, Warn
from calibrate.supervision.session import AwaitingHuman, Dump, SessionGuard, ToolEnded, ToolStarted
from calibrate.supervision.turn import TurnGuard

_SESSION_ALERTS = {"idle": "idle_warning", "deadline": "session_deadline"}


@dataclass(frozen=True)
class Hit:
    action: str  # warn or stop
    detector: str
    reason: str
    call_index: int | None
    turn: int = 0


@dataclass(frozen=True)
class Backtested:
    """`hits` has the first warning and the first stop of each detector in each turn."""

    session: str
    outcome: str
    calls: int
    turns: int
    hits: Sequence[Hit]

    @property
    def verdict(self) -> Hit | None:
        """The first stop, or else the first warning."""
        return min(self.hits, key=lambda hit: hit.action != "stop", default=None)

    @property
    def stopped(self) -> bool:
        return self.verdict is not None and self.verdict.action == "stop"

    @property
    def calls_saved(self) -> int:
        index = self.verdict.call_index if self.verdict and self.stopped else None
        return 0 if index is None else self.calls - index - 1


def backtest(logs: Logs, settings: Settings) -> list[Backtested]:
    """The runs with tool calls, and then the other sessions that have a duration. A traced run is both."""
    runs = {run.session: backtest_run(run, settings) for run in recorded_runs(logs.tool_calls)}
    sessions = []
    for number, session in enumerate(logs.sessions, 1):
        whole = _session(number, session, settings)
        if session.name and (run := runs.get(session.name)):
            if not any(hit.detector == "session_deadline" for hit in run.hits):
                runs[session.name] = replace(run, hits=[*run.hits, *whole.hits])
        elif session.duration_s:
            sessions.append(whole)
    return [*runs.values(), *sessions]


def backtest_run(run: RecordedRun, settings: Settings) -> Backtested:
    hits: dict[tuple[str, str, int], Hit] = {}
    for turn, index, decision in _decisions(run, settings):
        match decision:
            case Warn():
                action, detector = "warn", decision.detector
            case EndTurn():
                action, detector = "stop", decision.detector
            case Alert(key=key) if key in _SESSION_ALERTS:
                action, detector = "warn", _SESSION_ALERTS[key]
            case Dump():
                action, detector = "stop", "session_deadline"
            case _:
                continue
        hits.setdefault((action, detector, turn), Hit(action, detector, decision.reason, index, turn))
    return Backtested(run.session, run.outcome, run.calls, len(run.turns), list(hits.values()))


def _decisions(run: RecordedRun, settings: Settings) -> Iterator[tuple[int, int, Record]]:
    """Logs do not show the model's stream, so the stream timeout is not applied."""
    now = 0.0
    session = SessionGuard(settings.session, settings.progress, 0)
    for number, turn in enumerate(run.turns):
        now = max(now, turn.offset_s)
        guard = TurnGuard(settings.turn, settings.progress, now)
        for step in turn.steps:
            now += step.silence_s
            decisions = session.handle(TICK, now) + session.handle(ToolStarted("call", step.round.calls[0].tool), now)
            now += step.tool_s
            decisions += session.handle(ToolEnded("call"), now)
            decisions += guard.handle(Paused(step.human_s), now) + guard.handle(step.round, now)
            yield from ((number, step.last_index, decision) for decision in decisions)
        session.handle(AwaitingHuman(), now)


def hits_deadline(session: Session, settings: Settings) -> bool:
    guard = SessionGuard(replace(settings.session, idle_warning=None), settings.progress, 0, session.backend)
    return bool(guard.handle(TICK, session.duration_s or 0))


def _session(number: int, session: Session, settings: Settings) -> Backtested:
    action = "stop" if settings.session.on_deadline == "kill" else "warn"
    hit = Hit(action, "session_deadline", "still running at its deadline", None)
    name = session.name or " ".join(filter(None, (f"#{number}", session.backend, session.task)))
    return Backtested(name, session.outcome, 0, 1, [hit] if hits_deadline(session, settings) else [])
