"""Advice on the session deadline, overall and for each backend."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from calibrate.advice.limits.fit import FEWEST_TO_TELL, Sample, advise_limit
from calibrate.advice.result import EARLIER_SHARE, Comparison, Section
from calibrate.advice.stats.drift import drift
from calibrate.config import Settings
from calibrate.config.keys import with_values
from calibrate.history.metrics.metric import share
from calibrate.logs.tables import Session
from calibrate.supervision.events import TICK
from calibrate.supervision.session import SessionGuard


def in_order(sessions: Sequence[Session]) -> list[Session]:
    return sorted(sessions, key=lambda session: session.timestamp or 0)


def sample_of(sessions: Sequence[Session]) -> Sample:
    """A timeout with no duration counts as cut off at the longest one seen, or only survivors would count."""
    longest = max((session.duration_s or 0 for session in sessions), default=0)
    kept = [
        session
        for session in sessions
        if session.outcome != "stopped" and (session.duration_s or (session.outcome == "timeout" and longest))
    ]
    values = np.array([session.duration_s or longest for session in kept], float)
    cut_off = np.array([session.outcome == "timeout" for session in kept], bool)
    # Many failures that all took the longest time seen met a limit, whatever the log calls them.
    piled = (values >= 0.99 * longest) & np.array([session.outcome != "success" for session in kept], bool)
    if piled.sum() >= max(FEWEST_TO_TELL, 0.01 * len(kept)):
        cut_off |= piled
    return Sample(values, cut_off, "run")


def hits_deadline(session: Session, settings: Settings) -> bool:
    guard = SessionGuard(replace(settings.session, idle_warning=None), settings.progress, 0, session.backend)
    return bool(guard.handle(TICK, session.duration_s or 0))


def finished_runs_hit(sessions: Sequence[Session], settings: Settings) -> float | None:
    finished = [session for session in sessions if session.duration_s and session.outcome not in ("timeout", "stopped")]
    return share(sum(hits_deadline(session, settings) for session in finished), len(finished))


def advise_deadlines(sessions: Sequence[Session], settings: Settings) -> Section:
    sessions = in_order(sessions)
    most = settings.objectives.max_cut_off
    overall = sample_of(sessions)
    if not len(overall.values):
        return Section()
    by_backend: dict[str, list[Session]] = {}
    for session in sessions:
        by_backend.setdefault(session.backend, []).append(session)
    samples = {name: sample_of(by_backend[name]) for name in sorted(by_backend) if name and len(by_backend) > 1}
    first = advise_limit("session.deadline", overall, most, "take over")
    if hung := [name for name, sample in samples.items() if sample.cut_off.any() and sample.looks_hung]:
        reason = f"{first.reason} By backend, nothing suggests that a longer limit would help: {', '.join(hung)}."
        first = replace(first, reason=reason)
    each = {
        name: advise_limit(f"session.backend_deadlines.{name}", sample, most, "take over")
        for name, sample in samples.items()
    }
    proposed = with_values(settings, {advice.key: advice.value for advice in (first, *each.values())})
    later = sessions[round(len(sessions) * EARLIER_SHARE) :]
    proof = _proof(later, settings, proposed) if first.value else []
    warnings = drift("durations of runs", overall.values[: overall.split], overall.values[overall.split :])
    return Section([first, *each.values()], proof, warnings, {"all runs": overall, **samples})


def _proof(later: Sequence[Session], current: Settings, proposed: Settings) -> list[Comparison]:
    hit = (finished_runs_hit(later, settings) for settings in (current, proposed))
    proof = [Comparison("finished runs that reach the deadline", "hit_share", *hit)]
    if unknown := share(sum(session.outcome == "timeout" for session in later), len(later)):
        proof.append(Comparison("runs already cut off, whose need is unknown", "cut_share", unknown, unknown))
    return proof
