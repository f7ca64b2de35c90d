"""Where our own settings fall short: on what the team's workload demands of them, and in the scenarios."""

from collections.abc import Iterator
from functools import partial

from calibrate.advice.workload import Demand, Workload
from calibrate.model.keys import with_values
from calibrate.model.loader import Config
from calibrate.model.names import Names
from calibrate.rules.finding import Finding
from calibrate.rules.suite import Suite
from calibrate.sim.trial import Trial
from calibrate.sources.origin import Origin


def objection(demand: Demand, config: Config) -> Finding | None:
    settings, key, value = config.credited, demand.advice.key, demand.advice.value
    if (found := demand.objection(settings)) is None:
        return None
    passes = value is not None and demand.objection(with_values(settings, {key: value})) is None
    return Finding(
        rule=key,
        setting=key,
        text=f"{Names(config).current(key)} {found.text}",
        workload=demand.basis,
        size=found.size,
        mends=({key: value},) if passes else (),
        is_mended_by=lambda other: demand.objection(other) is None,
    )


def miss(trial: Trial, suite: Suite) -> Finding:
    """Which setting is to blame is for the search to find."""
    scenario, first = trial.scenario, trial.misses[0]
    return Finding(
        rule=scenario.name,
        setting=scenario.expect[first.metric].objective or "supervisor",
        text=f'It fails "{scenario.title or scenario.name}" ({scenario.name})',
        detail=f"{first}.",
        severity="warning" if scenario.advisory else "error",
        workload=suite.workload.basis_of(scenario),
        scenario=scenario,
        is_mended_by=partial(suite.passes, scenario),
    )


def doubts(workload: Workload, config: Config) -> Iterator[Finding]:
    """What the team's workload could not show. A default that it does not object to is left in peace."""
    for key, demand in workload.demands.items():
        why = demand.advice.doubt
        if why and key in config.sources and not demand.objection(config.credited):
            text = f"{Names(config).current(key)} may be too low: {why}"
            yield Finding(rule=key, setting=key, text=text, severity="warning", workload=demand.basis, is_harm=False)
    if workload.lacks:
        yield Finding(
            setting="supervisor",
            text=f"The logs hold too little to judge {workload.lacks}, so the built-in workload stands in",
            severity="note" if workload.demands else "warning",
            source=Origin(label="logs"),
        )
    if (entry := config.plan.workload.get("jobs")) and not any(t.workers for t in config.settings.timers.values()):
        text = "No setting in this config depends on the gap between jobs"
        yield Finding(setting="workload.jobs", text=text, severity="note", source=entry.source)
