"""All the advice that a set of logs can give."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from calibrate.advice.gate.advise import advise_gate
from calibrate.advice.health import advise_thresholds
from calibrate.advice.limits.deadlines import PER_BACKEND, advise_deadlines
from calibrate.advice.limits.turns import advise_turns
from calibrate.advice.recorded_runs import recorded_runs
from calibrate.advice.result import Advice, Comparison, Section
from calibrate.config import Settings
from calibrate.config.keys import value_of
from calibrate.logs.tables import Logs
from calibrate.supervision.progress import STREAKS
from calibrate.supervision.session import deadline_of

INFORMED_BY = {
    "30 or more check-ins, as Claude Code and Codex transcripts hold": [
        "gate.timeout",
        "gate.max_hold",
        "gate.priority_bypass",
        "watchdog.reminder_interval",
    ],
    "check-ins that mark glances, as `calibrate watch --dry-run` records": ["gate.count_glances"],
    "sessions with durations": ["session.deadline"],
    "sessions with timestamps": [
        f"health.{name}"
        for name in ("backend_warning", "backend_critical", "overall_warning", "window", "min_sessions")
    ],
    "tool calls with timestamps, or transcripts": [
        "session.idle_warning",
        "watchdog.idle_after",
        "turn.deadline",
        "turn.stream_timeout",
    ],
    "tool calls, or transcripts": ["turn.max_tool_calls", *(f"progress.{name}" for name in STREAKS)],
}
_ALWAYS_WRITTEN = ("gate.timeout", "watchdog.reminder_interval")


@dataclass(frozen=True)
class Suggestion:
    settings: Settings
    inputs: Mapping[str, int]
    gate: Section
    deadlines: Section
    turns: Section
    thresholds: Section

    @property
    def sections(self) -> list[Section]:
        return [self.gate, self.deadlines, self.turns, self.thresholds]

    @property
    def advice(self) -> list[Advice]:
        return [advice for section in self.sections for advice in section.advice]

    @property
    def proof(self) -> list[Comparison]:
        return [line for section in self.sections for line in section.proof]

    @property
    def warnings(self) -> list[str]:
        return [warning for section in self.sections for warning in section.warnings]

    @property
    def uninformed(self) -> dict[str, list[str]]:
        """The settings that these logs say nothing about, under the log that would."""
        advised = {advice.key for advice in self.advice}
        return {log: rest for log, keys in INFORMED_BY.items() if (rest := [key for key in keys if key not in advised])}

    def current(self, key: str) -> Any:
        if key.startswith(PER_BACKEND):
            return deadline_of(self.settings.session, key.removeprefix(PER_BACKEND + "."))
        return value_of(self.settings, key)

    @property
    def values_to_write(self) -> dict[str, Any]:
        """What was measured. A lower bound may only raise a limit: it never tightens one, nor switches one on."""
        values: dict[str, Any] = {}
        for advice in self.advice:
            current = self.current(advice.key)
            if (
                advice.key.startswith(PER_BACKEND)
                and advice.key.removeprefix(PER_BACKEND + ".") not in self.settings.session.backend_deadlines
            ):
                current = values.get("session.deadline", current)
            raises = advice.status == "lower_bound" and current is not None and advice.value > current
            changes = advice.status == "measured" and (advice.value != current or advice.key in _ALWAYS_WRITTEN)
            if advice.to_write and (raises or changes):
                if advice.key.startswith(PER_BACKEND):
                    values.setdefault(PER_BACKEND, {})[advice.key.removeprefix(PER_BACKEND + ".")] = advice.value
                else:
                    values[advice.key] = advice.value
        return values


def suggest(logs: Logs, settings: Settings, seed: int = 0) -> Suggestion:
    return Suggestion(
        settings,
        logs.counts,
        advise_gate(logs.checkins, settings, seed) if len(logs.checkins) else Section(),
        advise_deadlines(logs.sessions, settings),
        advise_turns(recorded_runs(logs.tool_calls), settings) if logs.tool_calls else Section(),
        advise_thresholds(logs.sessions, settings),
    )
