"""All the advice that a set of logs can give."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from calibrate.advice.gate.advise import advise_gate
from calibrate.advice.health import advise_thresholds
from calibrate.advice.limits.deadlines import advise_deadlines
from calibrate.advice.limits.turns import advise_turns
from calibrate.advice.recorded_runs import recorded_runs
from calibrate.advice.result import Advice, Comparison, Section
from calibrate.config import Settings
from calibrate.config.description import Log
from calibrate.config.keys import key_named, keys_in, value_of, with_values
from calibrate.logs.tables import Logs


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
        keys = [key for key in keys_in(self.settings) if key.name not in advised]
        by_log = {log.value: [key.name for key in keys if key.about.informed_by is log] for log in Log}
        return {log: names for log, names in by_log.items() if names}

    @property
    def values_to_write(self) -> dict[str, Any]:
        """What was measured. A lower bound may only raise a limit: it never tightens one, nor switches one on."""
        values: dict[str, Any] = {}
        for advice in self.advice:
            # An entry that the config lacks follows its fallback, which may have just got a new value.
            current = value_of(with_values(self.settings, values), advice.key)
            essential = key_named(advice.key).about.essential
            raises = advice.status == "lower_bound" and current is not None and advice.value > current
            changes = advice.status == "measured" and (advice.value != current or essential)
            if advice.to_write and (raises or changes):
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
