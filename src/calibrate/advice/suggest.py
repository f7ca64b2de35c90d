"""All the advice that a set of logs can give."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from calibrate.advice.gate.advise import advise_gate
from calibrate.advice.gate.proof import prove_gate
from calibrate.advice.health.advise import advise_thresholds, prove_thresholds
from calibrate.advice.limits.deadlines import advise_deadlines, prove_deadlines
from calibrate.advice.limits.turns import advise_turns, prove_turns
from calibrate.advice.result import Advice, Comparison, Look, Proof, Section
from calibrate.advice.timers.section import advise_a_draft, advise_timers
from calibrate.evidence.recorded_runs import RecordedRun, recorded_runs
from calibrate.history.metrics.metric import spoken_metric
from calibrate.logs.tables import Logs, Session
from calibrate.model.description import Log
from calibrate.model.keys import key_named, keys_in, shown
from calibrate.model.loader import Config
from calibrate.model.settings import Settings
from calibrate.model.timers.names import Names


@dataclass(frozen=True)
class Suggestion:
    settings: Settings
    inputs: Mapping[str, int]
    gate: Section
    others: Sequence[Section]
    proofs: Sequence[Proof] = ()
    names: Names | None = None  # The user's own, for their timers.
    draft: str = ""  # The TOML of the timers that were advised on, where the config declares none.
    only_timers: bool = False

    @property
    def advice(self) -> list[Advice]:
        return [advice for section in (self.gate, *self.others) for advice in section.advice]

    def name_of(self, key: str) -> str:
        return self.names.of(key) if self.names and key.startswith("timers.") else key

    def written(self, key: str, value: Any) -> str:
        """The value as it is written under that name."""
        return self.names.written(key, value) if self.names and key.startswith("timers.") else shown(key, value)

    @property
    def proof(self) -> list[Comparison]:
        return [line for proof in self.proofs for line in proof.lines]

    @property
    def proof_values(self) -> dict[str, Any]:
        return {key: value for proof in self.proofs for key, value in proof.values.items()}

    @property
    def looks(self) -> list[Look]:
        looks = [look for section in (self.gate, *self.others) for look in section.looks]
        for line in self.proof:
            if line.tolerable is not None and (line.proposed or 0) > line.tolerable:
                result = f"{line.what}: {spoken_metric(line.metric, line.proposed)}"
                message = f"values from the earlier log did not hold on the later ({result}); measure again soon"
                looks.append(Look("proof", "the proof", message))
        return looks

    @property
    def uninformed(self) -> dict[str, list[str]]:
        """The settings that these logs say nothing about, under the log that would."""
        if self.only_timers:
            return {}
        advised = {advice.key for advice in self.advice}
        keys = [key for key in keys_in(self.settings) if key.name not in advised]
        by_log = {log.value: [key.name for key in keys if key.about.informed_by is log] for log in Log}
        return {log: names for log, names in by_log.items() if names}

    def values_to_write(self, changes_only: bool = False) -> dict[str, Any]:
        """The changes. Unless `changes_only`, also the optional limits that are safe to switch on."""
        written = [advice for advice in self.advice if advice.to_write]
        if changes_only:
            return {advice.key: advice.value for advice in written if advice.action != "optional"}
        return {advice.key: advice.value for advice in written}

    @property
    def essential_values(self) -> dict[str, Any]:
        """The kept values that a config should spell out, so that it does not rest on our defaults."""
        kept = [advice for advice in self.advice if advice.action == "keep" and advice.best is not None]
        return {advice.key: advice.value for advice in kept if key_named(advice.key).about.essential}


def advise(logs: Logs, settings: Settings) -> Suggestion:
    """With no proof. `check` judges by this same advice."""
    return _advised(logs, recorded_runs(logs.tool_calls), settings)


def suggest(logs: Logs, settings: Settings, seed: int = 0) -> Suggestion:
    runs = recorded_runs(logs.tool_calls)
    proofs = [
        prove_gate(logs.checkins, settings, seed),
        prove_deadlines(_timed_sessions(logs, runs, settings), settings),
        prove_turns(runs, settings),
        prove_thresholds(logs.sessions, settings),
    ]
    return replace(_advised(logs, runs, settings), proofs=proofs)


def suggest_for(config: Config, logs: Logs, seed: int = 0) -> Suggestion:
    """Also for the config's own timers. With none declared, for a tree that is drafted from the logged calls."""
    if config.has_only_timers:
        suggestion = Suggestion(config.credited, logs.counts, Section(), [], only_timers=True)
    else:
        suggestion = suggest(logs, config.credited, seed)
    if config.settings.timers:
        section, proof = advise_timers(config, logs, seed)
    elif logs.calls:
        section, proof, draft = advise_a_draft(config, logs, seed)
        suggestion = replace(suggestion, draft=draft)
    else:
        return suggestion
    others, proofs = [section, *suggestion.others], [*suggestion.proofs, proof]
    return replace(suggestion, others=others, proofs=proofs, names=Names(config))


def _advised(logs: Logs, runs: Sequence[RecordedRun], settings: Settings) -> Suggestion:
    others = [
        advise_deadlines(_timed_sessions(logs, runs, settings), settings),
        advise_turns(runs, settings),
        advise_thresholds(logs.sessions, settings),
    ]
    return Suggestion(settings, logs.counts, advise_gate(logs.checkins, settings), others)


def _timed_sessions(logs: Logs, runs: Sequence[RecordedRun], settings: Settings) -> Sequence[Session]:
    """Where a deadline is set and no session has a duration, the times of tool calls show how long runs take."""
    if settings.session.deadline is None or any(session.duration_s for session in logs.sessions):
        return logs.sessions
    return [Session(run.outcome or "success", run.started, duration_s=run.duration_s) for run in runs if run.started]
