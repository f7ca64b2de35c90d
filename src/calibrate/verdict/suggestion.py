"""What `calibrate suggest` says: the remedies of `check`, and all other advice that the workload can give."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from calibrate.advice.result import Comparison, Look, Section
from calibrate.advice.suggest import Advised, suggest
from calibrate.advice.user_workload import user_workload
from calibrate.history.metrics.metric import spoken_metric
from calibrate.logs.tables import Logs
from calibrate.model.description import Log
from calibrate.model.keys import key_named, keys_in, shown
from calibrate.model.loader import Config
from calibrate.model.names import Names
from calibrate.model.settings import Settings
from calibrate.search.remedy import Remedy, line_of
from calibrate.verdict.timer_advice import TimerAdvice, advise_a_draft, advise_timers


@dataclass(frozen=True, kw_only=True)
class Suggestion(Advised):
    """`inputs` counts what the logs hold, and is empty for a declared workload."""

    config: Config
    inputs: Mapping[str, int]
    timers: TimerAdvice

    @property
    def settings(self) -> Settings:
        return self.config.credited

    @property
    def draft(self) -> str:
        return self.timers.draft

    @property
    def remedies(self) -> list[Remedy]:
        """The changes without which `check` fails on the same evidence."""
        objected = [each for each in self.advice if each.to_write and each.objection and each.objection(self.settings)]
        values = {**{each.key: each.value for each in objected}, **self.timers.needed}
        first_on_its_line = {line_of(key, self.config): key for key in reversed(values)}.values()
        return [Remedy.of(key, value, self.config) for key, value in values.items() if key in first_on_its_line]

    def name_of(self, key: str) -> str:
        return Names(self.config).of(key) if key.startswith("timers.") else key

    def written(self, key: str, value: Any) -> str:
        """The value as it is written under that name."""
        return Names(self.config).written(key, value) if key.startswith("timers.") else shown(key, value)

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
        if self.config.has_only_timers or not self.inputs:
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


def suggest_for(config: Config, logs: Logs | None, seed: int = 0, explain: bool = True) -> Suggestion:
    """With no timers declared, the advice on timers is for a tree that is drafted from the logged calls."""
    own = Advised(Section(), [])
    if not config.has_only_timers:
        own = _with_declared(suggest(logs, config.credited, seed, explain) if logs else own, config, logs)
    timers = TimerAdvice()
    if config.settings.timers:
        timers = advise_timers(config, logs, seed)
    elif logs and (logs.calls or logs.series):
        timers = advise_a_draft(config, logs, seed)
    others, proofs = [timers.section, *own.others], [*own.proofs, timers.proof]
    return Suggestion(own.gate, others, proofs, config=config, inputs=logs.counts if logs else {}, timers=timers)


def _with_declared(advised: Advised, config: Config, logs: Logs | None) -> Advised:
    """As in `check`, what is declared stands in for each setting that the logs cannot judge."""
    if not config.plan.workload:
        return advised
    demands = user_workload(config, logs, advised).demands
    declared = {key: demand.advice for key, demand in demands.items() if demand.basis == "declared"}
    gate, *others = (
        replace(section, advice=[each for each in section.advice if each.key not in declared])
        for section in (advised.gate, *advised.others)
    )
    return replace(advised, gate=gate, others=[*others, Section(list(declared.values()))])
