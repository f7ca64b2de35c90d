"""All the advice that a set of logs can give on our own settings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from calibrate.advice.gate.advise import advise_gate
from calibrate.advice.gate.proof import prove_gate
from calibrate.advice.health.advise import advise_thresholds, prove_thresholds
from calibrate.advice.limits.deadlines import advise_deadlines, prove_deadlines
from calibrate.advice.limits.turns import advise_turns, prove_turns
from calibrate.advice.result import Advice, Proof, Section
from calibrate.evidence.recorded_runs import RecordedRun, recorded_runs
from calibrate.logs.tables import Logs, Session
from calibrate.model.settings import Settings


@dataclass(frozen=True)
class Advised:
    gate: Section
    others: Sequence[Section]
    proofs: Sequence[Proof] = ()

    @property
    def advice(self) -> list[Advice]:
        return [advice for section in (self.gate, *self.others) for advice in section.advice]


def advise(logs: Logs, settings: Settings) -> Advised:
    """With no proof. `check` judges by this same advice."""
    return _advised(logs, recorded_runs(logs.tool_calls), settings)


def suggest(logs: Logs, settings: Settings, seed: int = 0, explain: bool = True) -> Advised:
    runs = recorded_runs(logs.tool_calls)
    proofs = [
        prove_gate(logs.checkins, settings, seed),
        prove_deadlines(_timed_sessions(logs, runs, settings), settings),
        prove_turns(runs, settings),
        prove_thresholds(logs.sessions, settings),
    ]
    return replace(_advised(logs, runs, settings, explain), proofs=proofs)


def _advised(logs: Logs, runs: Sequence[RecordedRun], settings: Settings, explain: bool = True) -> Advised:
    others = [
        advise_deadlines(_timed_sessions(logs, runs, settings), settings),
        advise_turns(runs, settings),
        advise_thresholds(logs.sessions, settings),
    ]
    return Advised(advise_gate(logs.checkins, settings, explain), others)


def _timed_sessions(logs: Logs, runs: Sequence[RecordedRun], settings: Settings) -> Sequence[Session]:
    """Where a deadline is set and no session has a duration, the times of tool calls show how long runs take."""
    if settings.session.deadline is None or any(session.duration_s for session in logs.sessions):
        return logs.sessions
    return [Session(run.outcome or "success", run.started, duration_s=run.duration_s) for run in runs if run.started]
