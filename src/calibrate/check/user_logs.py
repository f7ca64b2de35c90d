"""Judging a config by a team's own logs."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from calibrate.advice.backtest import Backtested, backtest_run
from calibrate.advice.gate.hold import grouped, worst_group, worst_hold
from calibrate.advice.gate.safe_range import gate_range
from calibrate.advice.gate.scenarios import observed_scenarios
from calibrate.advice.limits.deadlines import advise_deadlines, hits_deadline
from calibrate.advice.limits.turns import advise_turns, turns_hit
from calibrate.advice.recorded_runs import recorded_runs
from calibrate.advice.result import MIN_SAMPLES
from calibrate.check.coverage import parts_in_use
from calibrate.check.findings import Finding, Severity
from calibrate.config.description import Log
from calibrate.config.durations import spoken
from calibrate.config.keys import shown, value_of
from calibrate.config.loader import Config
from calibrate.errors import InputError
from calibrate.logs.tables import Logs
from calibrate.sim.parts.fleet.part import FLEET
from calibrate.sim.parts.processes import PROCESSES
from calibrate.sim.parts.turns import TURNS
from calibrate.sim.scenario.schema import Scenario
from calibrate.supervision.session import deadline_of
from calibrate.text import percent


@dataclass(frozen=True)
class _Table:
    """One kind of log, and the settings that it can judge."""

    log: Log
    rows: str
    size: int
    judges: str
    wanted: bool  # The config has such settings.
    findings: Callable[[], Iterator[Finding]]


class UserLogs:
    """`used` lists the kinds of log that had a say."""

    def __init__(self, logs: Logs, config: Config) -> None:
        self._config, self._settings = config, config.credited
        self._attended = logs.checkins.attended(self._settings.gate.count_glances)
        self._sessions = [session for session in logs.sessions if session.duration_s and session.outcome != "stopped"]
        self._runs = [run for run in recorded_runs(logs.tool_calls) if run.healthy]
        parts = parts_in_use(config)
        has_deadline = bool(self._settings.session.deadline or self._settings.session.backend_deadlines)
        has_guards = TURNS in parts or PROCESSES in parts
        gaps, sessions = len(self._attended), len(self._sessions)
        turns = sum(len(run.turns) for run in self._runs)
        self._tables = [
            _Table(Log.CHECKINS, "gaps between check-ins", gaps, "gate", FLEET in parts, self._gate),
            _Table(Log.DURATIONS, "sessions with durations", sessions, "deadlines", has_deadline, self._deadline),
            _Table(Log.CALLS, "healthy turns", turns, "turns", has_guards, self._turns),
        ]
        self._has = ", ".join(f"{table.size} {table.rows}" for table in self._tables)
        if max(gaps, sessions, turns) < MIN_SAMPLES:
            raise InputError(
                f"the logs are too thin to judge by: they hold {self._has}, and one must reach {MIN_SAMPLES}"
            )
        self.used = [table.log for table in self._tables if table.wanted and table.size >= MIN_SAMPLES]

    def scenarios(self) -> tuple[Scenario, ...]:
        if Log.CHECKINS not in self.used:
            return ()
        worst = worst_group(grouped(self._attended), self._settings.gate.timeout, self._settings.objectives.max_wait)
        return observed_scenarios(worst, None, seeds=4)

    def findings(self) -> Iterator[Finding]:
        if rest := [table.judges for table in self._tables if table.wanted and table.log not in self.used]:
            message = f"Built-in habits stand in for the {' and the '.join(rest)}: the logs hold {self._has}."
            yield Finding("note" if self.used else "warning", "logs", "supervisor", message)
        for table in self._tables:
            if table.log in self.used:
                yield from table.findings()

    def _finding(self, severity: Severity, key: str, message: str) -> Finding:
        return Finding(severity, self._config.source_of(key), key, message)

    def _gate(self) -> Iterator[Finding]:
        gate, max_wait = self._settings.gate.timeout, self._settings.objectives.max_wait
        hold = worst_hold(grouped(self._attended), gate, max_wait)
        if hold > max_wait:
            value = shown("gate.timeout", gate_range(self._attended, max_wait).value)
            message = (
                f"On your check-ins, gate.timeout = {shown('gate.timeout', gate)} holds a nudge for {spoken(hold)} at "
                f"p95, over objectives.max_wait ({spoken(max_wait)}). It passes with gate.timeout = {value}."
            )
            yield self._finding("error", "gate.timeout", message)

    def _deadline(self) -> Iterator[Finding]:
        """A run that was already cut off counts against any deadline: nothing shows that it would have fitted."""
        session = self._settings.session
        limited = [each for each in self._sessions if deadline_of(session, each.backend)]
        finished = [each for each in limited if each.outcome != "timeout"]
        hit = [each for each in finished if hits_deadline(each, self._settings)]
        unknown = len(limited) - len(finished)
        most = self._settings.objectives.max_cut_off * len(self._sessions)
        under_their_own = sum(each.backend in session.backend_deadlines for each in hit)
        by_backend = under_their_own > len(hit) / 2
        key = "session.backend_deadlines" if by_backend else "session.deadline"
        if len(hit) > most:
            value = shown("session.deadline", advise_deadlines(self._sessions, self._settings).advice[0].value)
            verb = "kills" if session.on_deadline == "kill" else "flags"
            share = percent(len(hit) / len(self._sessions))
            message = f"The deadline {verb} {share} of your runs that went on to finish. It passes at {value}."
            if by_backend:
                backend, _ = Counter(each.backend for each in hit).most_common(1)[0]
                message += f" Most of them ran on {backend}."
            yield self._finding("error", key, message)
        elif len(hit) + unknown > most:
            share = percent(unknown / len(self._sessions))
            message = f"{share} of your runs were cut off, so the log cannot show that the deadline is long enough."
            yield self._finding("warning", key, message)

    @cached_property
    def _turn_advice(self) -> dict[str, object]:
        return {each.key: each.value for each in advise_turns(self._runs, self._settings).advice}

    def _turns(self) -> Iterator[Finding]:
        results = [backtest_run(run, self._settings) for run in self._runs]
        own = self._settings.supervisor == "own"
        by_detector: dict[str, list[str]] = {}
        for key in self._config.declared if own else self._config.keys:
            if key.about.detector:
                by_detector.setdefault(key.about.detector, []).append(key.name)
        for detector, keys in by_detector.items():
            yield from self._detector(detector, keys, results)

    def _detector(self, detector: str, keys: list[str], results: list[Backtested]) -> Iterator[Finding]:
        action, verb = ("warn", "flags") if detector == "idle_warning" else ("stop", "cuts off")
        hit = turns_hit(results, action, detector) or 0
        if hit <= self._settings.objectives.max_cut_off:
            return
        advice = self._turn_advice
        key = next((key for key in keys if advice.get(key) != value_of(self._settings, key)), keys[0])
        message = (
            f"{key} = {shown(key, value_of(self._settings, key))} {verb} "
            f"{percent(hit)} of your healthy turns. It passes with {key} = {shown(key, advice.get(key))}."
        )
        yield self._finding("error", key, message)
