"""`calibrate replay`."""

from contextlib import nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from calibrate.cli import options
from calibrate.cli.terminal import progress, say, warn
from calibrate.errors import InputError, did_you_mean
from calibrate.text import quoted

if TYPE_CHECKING:
    from calibrate.model.loader import Config
    from calibrate.model.settings import Settings
    from calibrate.report.document import Report
    from calibrate.sim.schema import Scenario

# Below this many simulated agent-hours, starting other processes costs more than it saves.
_WORTH_A_POOL = 20_000


def replay(
    scenario: Annotated[
        str | None, typer.Argument(metavar="SCENARIO", help="A file, or a built-in name. Leave it out to list those.")
    ] = None,
    config: options.ConfigPath = None,
    container: options.Container = None,
    incident: Annotated[bool, typer.Option("--incident", help="Use the settings that caused the incident.")] = False,
    explain: Annotated[bool, typer.Option("--explain", help="Find what is enough to cause the failure.")] = False,
    html: options.Html = None,
    agent: Annotated[str | None, typer.Option(metavar="NAME", help="Show this agent's timeline.")] = None,
    lines: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="Lines of timeline from the start; 0 shows all, for every agent."),
    ] = None,
    form: options.Format = options.Form.table,
    seed: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Run this seed alone, or --seeds from it.")
    ] = None,
    seeds: options.Seeds = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Run a scenario and show what happened. Exits 1 if it misses an expectation."""
    from calibrate.evidence.scenarios import load_scenario
    from calibrate.evidence.timers.named_logs import with_named_logs
    from calibrate.report.replay import replay_report
    from calibrate.search.explain import sufficient_causes, waiting_by_cause
    from calibrate.sim.simulate import simulate
    from calibrate.sim.sweep import Sweep, executor_for
    from calibrate.sources.files import replace_text

    if scenario is None:
        print(_built_in_scenarios().render(form))
        return
    loaded = load_scenario(scenario)
    if incident and config:
        raise InputError("--incident and --config each give the settings; use one of them")
    if incident:
        settings = loaded.incident_settings
    else:
        loaded, settings = _on_their_workload(loaded, options.deployed_config(config, container))
        settings = with_named_logs(settings)
    if settings is None:
        raise InputError(f"{loaded.source}: has no [incident], as no setting caused it; run it without --incident")
    if agent and agent not in loaded.world.agent_names:
        raise InputError(f"--agent: this world has no {quoted(agent)}{did_you_mean(agent, loaded.world.agent_names)}")
    count = seeds or (loaded.seeds if seed is None else 1)
    agent_hours = count * max(loaded.world.agents, 1) * loaded.duration / 3600
    wants_pool = scheduler or explain or agent_hours > _WORTH_A_POOL
    with executor_for(scheduler) if wants_pool else nullcontext() as executor, progress("Replaying") as advance:
        sweep = Sweep(executor, seed, count, advance)
        trial = sweep.trial(loaded, settings)
        history = simulate(loaded, settings, trial.telling_seed, timeline=True).history
        causes = sufficient_causes(trial, sweep) if explain and trial.misses else None
    waiting = waiting_by_cause(history) if explain else None
    report = replay_report(trial, history, agent=agent, most_lines=lines, waiting=waiting, causes=causes)
    print(report.render(form), flush=True)
    if html:
        from calibrate.report.html import page
        from calibrate.report.replay_figures import replay_pictures

        replace_text(html, page(report, replay_pictures(history)))
        say(f"Wrote {html}")
    raise typer.Exit(1 if trial.misses else 0)


def _on_their_workload(scenario: "Scenario", config: "Config") -> tuple["Scenario", "Settings"]:
    """A built-in scenario runs as it does in `calibrate check`."""
    from calibrate.advice.choice_of_workload import workload_of
    from calibrate.model.keys import differences
    from calibrate.sim.scenario.file import is_built_in

    if scenario.own_timers:
        if config.settings.timers:
            warn("this scenario has timers of its own, so it says nothing about yours")
        return scenario, scenario.on_its_timers(config.credited)
    incident = scenario.incident_settings
    if scenario.lacks_timers_in(config.settings) and incident and incident.timers:
        warn("the config declares no timers, so the jobs run through those of the scenario's [incident]")
        return scenario, replace(config.credited, timers=incident.timers)
    if not is_built_in(scenario) or not (config.plan.logs or config.plan.workload):
        return scenario, config.credited
    paths = list(config.plan.logs)
    logs = options.logs_from(paths, None, None, None, nudges=config.settings.watch) if paths else None
    workload = workload_of(config, logs)
    if workload.replaces(scenario):
        warn("this scenario is about its own check-ins, so `calibrate check` leaves it out where yours are known")
    scenario, settings = workload.applied(scenario, config.credited)
    if neutral := differences(settings, config.credited):
        warn(f"your workload judges {', '.join(neutral)}, so this scenario runs with our default for that")
    return scenario, settings


def _built_in_scenarios() -> "Report":
    from calibrate.evidence.scenarios import built_in_scenarios
    from calibrate.report.document import Report, Table

    titles = {scenario.name: scenario.title for scenario in built_in_scenarios()}
    return Report("Built-in scenarios", [Table(("name", "title"), list(titles.items()))], {"scenarios": titles})
