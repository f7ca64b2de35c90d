"""Deciding on the health thresholds, by replaying healthy sessions through the production check."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

from calibrate.advice.health.fit import (
    ALARMS_A_MONTH,
    CRITICAL,
    MIN_SESSIONS,
    MONTH,
    OUTAGE_RATE,
    OVERALL,
    WARNING,
    fit_thresholds,
    timeout_rate,
)
from calibrate.advice.result import Advice, Comparison, Look, Objection, Proof, Section, Tradeoff, earlier_and_later
from calibrate.advice.sessions import in_order
from calibrate.logs.tables import Session
from calibrate.model.durations import DAY, spoken
from calibrate.model.keys import DEFAULTS, value_of, with_values
from calibrate.model.settings import HealthSettings, Settings
from calibrate.supervision.events import TICK, Alert
from calibrate.supervision.health import Health
from calibrate.supervision.rates import SessionEnded
from calibrate.text import counted, percent

FEWEST_SESSIONS, SHORTEST_SPAN = 100, 2 * DAY
_THRESHOLDS = (WARNING, CRITICAL, OVERALL)


def advise_thresholds(sessions: Sequence[Session], settings: Settings) -> Section:
    timed = in_order([session for session in sessions if session.timestamp])
    if not timed:
        return Section()
    span = (timed[-1].timestamp or 0) - (timed[0].timestamp or 0)
    if len(timed) < FEWEST_SESSIONS or span < SHORTEST_SPAN:
        has = f"{counted(len(timed), 'session')} over {spoken(span)}"
        return _none(len(timed), f"The log has {has}; a baseline needs {FEWEST_SESSIONS} over {spoken(SHORTEST_SPAN)}.")
    healthy, looks = _baseline(timed)
    if len(healthy) < FEWEST_SESSIONS / 2:
        under = percent(DEFAULTS.health.backend_warning)
        return _none(len(timed), f"Too few sessions ran on a backend under {under}: no healthy baseline.")
    return Section(_Decisions(fit_thresholds(healthy, timed, settings.health), healthy, settings).advice(), looks)


def _none(samples: int, reason: str) -> Section:
    return Section([Advice(key=key, status="insufficient", samples=samples, reason=reason) for key in _THRESHOLDS])


def _baseline(timed: Sequence[Session]) -> tuple[list[Session], list[Look]]:
    """The sessions of healthy backends. One that fell sick lately counts as it was before."""
    earlier, later = earlier_and_later(timed)
    sick_before, sick_now = _sick_backends(earlier), _sick_backends(later)
    healthy = [session for session in earlier if session.backend not in sick_before]
    fell_sick = sick_now & {session.backend for session in healthy}
    healthy += [session for session in later if session.backend not in sick_before | sick_now]
    message = "the later sessions no longer look like the earlier: timeouts rose"
    return healthy, [Look("drift", name or "runs", message) for name in sorted(fell_sick)]


def _sick_backends(sessions: Sequence[Session]) -> set[str]:
    timeouts: dict[str, list[bool]] = {}
    for session in sessions:
        timeouts.setdefault(session.backend, []).append(session.outcome == "timeout")
    return {name for name, flags in timeouts.items() if sum(flags) > DEFAULTS.health.backend_warning * len(flags)}


class _Decisions:
    def __init__(self, fitted: Sequence[Advice], healthy: Sequence[Session], settings: Settings) -> None:
        self._fitted = {advice.key: advice for advice in fitted}
        self._settings, self._baseline = settings, timeout_rate(healthy)
        self._replayed = cache(partial(_alarms_a_month, healthy))

    def advice(self) -> list[Advice]:
        values = {key: self._value(advice) for key, advice in self._fitted.items()}
        if values[CRITICAL] < values[WARNING]:
            values[CRITICAL] = max(self._fitted[CRITICAL].best, values[WARNING])
        proposed = with_values(self._settings, values)
        return [self._decided(advice, values[key], proposed) for key, advice in self._fitted.items()]

    def _alarms(self, settings: Settings, values: dict[str, Any] | None = None) -> float:
        return self._replayed(with_values(settings, values or {}).health) or 0.0

    def _objection(self, key: str, settings: Settings) -> Objection | None:
        """Both the arithmetic and the replay must show that it is too low."""
        low = [name for name in (*_THRESHOLDS, MIN_SESSIONS) if value_of(settings, name) < self._fitted[name].low]
        if key not in low or (alarms := self._alarms(settings)) <= ALARMS_A_MONTH:
            return None
        others_raised = {name: self._fitted[name].best for name in low if name != key}
        with_it = self._alarms(settings, others_raised | {key: self._fitted[key].best})
        if self._alarms(settings, others_raised) <= max(with_it, ALARMS_A_MONTH):
            return None
        return Objection(f"helps to raise {alarms:g} false alarms a month", alarms)

    def _value(self, advice: Advice) -> Any:
        current = value_of(self._settings, advice.key)
        if self._objection(advice.key, self._settings):
            return advice.best
        if advice.key in (WARNING, OVERALL) and current > advice.high:
            return max(advice.best, value_of(DEFAULTS, advice.key))
        return current

    def _decided(self, facts: Advice, value: Any, proposed: Settings) -> Advice:
        key, current = facts.key, value_of(self._settings, facts.key)
        facts = replace(
            facts,
            low=min(facts.low or 0, value),
            high=max(facts.high or 0, value),
            objection=partial(self._objection, key) if facts.ample else None,
            tradeoff=Tradeoff("false alarms a month", "alarms", lambda each: self._alarms(proposed, {key: each})),
        )
        if value == current:
            return facts.kept_at(current)
        alarms = f"{self._alarms(proposed):g} false alarms a month, against {self._alarms(self._settings):g}"
        after = _time_to_detect(proposed.health, self._baseline)
        notice = f"a {percent(OUTAGE_RATE)} timeout rate " + (f"shows in {spoken(after)}" if after else "goes unseen")
        return facts.changed_to(value, alarms, notice) if value > current else facts.changed_to(value, notice, alarms)


def prove_thresholds(sessions: Sequence[Session], settings: Settings) -> Proof:
    earlier, later = earlier_and_later(in_order([session for session in sessions if session.timestamp]))
    section = advise_thresholds(earlier, settings)
    if all(advice.value is None for advice in section.advice):
        return Proof()
    sick = _sick_backends(earlier) | _sick_backends(later)
    quiet = [session for session in later if session.backend not in sick]
    baseline = timeout_rate(_baseline(earlier)[0])
    configs = (settings.health, with_values(settings, section.values).health)
    notice = f"time to notice a {percent(OUTAGE_RATE)} timeout rate (estimated)"
    lines = [
        Comparison("false alarms a month", "alarms", *(_alarms_a_month(quiet, each) for each in configs)),
        Comparison(notice, "detect_s", *(_time_to_detect(each, baseline) for each in configs)),
    ]
    return Proof(section.values, lines)


def _alarms_a_month(sessions: Sequence[Session], settings: HealthSettings) -> float | None:
    """Alerts that the production check raises on these sessions. Run types are left out: they may really be sick."""
    if not sessions:
        return None
    start, end = sessions[0].timestamp or 0, sessions[-1].timestamp or 0
    health = Health(settings, DEFAULTS.loops, start)
    alerts = 0
    for session in [*sessions, None]:
        until = (session.timestamp or 0) if session else end + settings.check_interval
        while health.wake_at < until:
            alerts += sum(isinstance(decision, Alert) for decision in health.handle(TICK, health.wake_at))
        if session:
            health.handle(SessionEnded(until, session.outcome, session.backend), until)
    return round(alerts * MONTH / max(end - start, DAY), 1)


def _time_to_detect(health: HealthSettings, baseline: float) -> float | None:
    """The window's rate climbs steadily from the baseline, and the next check sees it cross the warning."""
    climb = max(health.backend_warning - baseline, 0) / (OUTAGE_RATE - baseline)
    return None if climb >= 1 else health.window * climb + health.check_interval / 2
