"""Whatever would make a well-formed scenario test less than it seems to."""

from collections.abc import Iterator

from calibrate.errors import did_you_mean
from calibrate.model.keys import DEFAULTS, find_key, nearest_key
from calibrate.model.timers.tree import Tree
from calibrate.sim.parts.catalog import FAULTS, INVARIANTS, METRICS, PARTS, can_suffer, parts_of
from calibrate.sim.parts.timers.part import JOBS, misfits
from calibrate.sim.schema import Bound, Fault, Scenario, World
from calibrate.text import quoted

MAX_EVENTS = 50_000_000
Location = tuple[str | int, ...]


def problems(scenario: Scenario) -> Iterator[tuple[Location, str]]:
    for name, bound in scenario.expect.items():
        if problem := _with_metric(name, scenario.world) or _with_bound(name, bound):
            yield ("expect", name), problem
    for number, fault in enumerate(scenario.faults):
        for key, problem in _with_fault(fault, scenario):
            yield ("faults", number, key), problem
    for key in scenario.safeguards:
        if not find_key(key):
            yield ("safeguards",), f"unknown setting {quoted(key)}{nearest_key(key)}"
    yield from _with_timers(scenario)
    events = scenario.duration * sum(part.events_per_second(scenario) for part in parts_of(scenario.world))
    if events > MAX_EVENTS:
        problem = f"one simulation would take over the limit of {MAX_EVENTS:,} events; use fewer agents or less time"
        yield ("duration",), problem


def _with_timers(scenario: Scenario) -> Iterator[tuple[Location, str]]:
    """The timers of the config under test are not known yet, and meet the same test when the scenario runs."""
    if scenario.own_timers and not scenario.world.jobs:
        yield ("timers",), "no job runs through these timers; give the gap between jobs as world.jobs"
    incident = scenario.incident_settings
    for timers in (scenario.own_timers, incident.timers if incident else {}):
        if timers and scenario.world.jobs:
            yield from misfits(scenario, Tree(timers))


def _with_metric(name: str, world: World) -> str | None:
    if name in INVARIANTS:
        return None
    kind, _, of = name.partition(":")
    if kind in JOBS.metrics and not of:
        return f'name the timer, as in "{kind}:NAME"'
    metric = kind if kind == "timeout_rate" or kind in JOBS.metrics else name
    part = next((part for part in PARTS if metric in part.metrics), None)
    if part is None:
        return "unknown metric" + did_you_mean(name, [*METRICS, *INVARIANTS])
    return None if part in parts_of(world) else f"this metric needs a world with {part.world_key}"


def _with_bound(name: str, bound: Bound) -> str | None:
    if bound.min is None and bound.max is None:
        return "give a min, a max, or both"
    try:
        limits = bound.limits(DEFAULTS)
    except ValueError as error:
        return str(error)
    if name.partition(":")[0].endswith(("_share", "_rate")) and any(limit and limit > 1 for limit in limits):
        return "a share is from 0 to 1: write 0.95 for 95%"
    return None


def _with_fault(fault: Fault, scenario: Scenario) -> Iterator[tuple[str, str]]:
    if fault.kind not in FAULTS:
        yield "kind", f"unknown fault {quoted(fault.kind)}{did_you_mean(fault.kind, FAULTS)}"
    elif fault.at >= scenario.duration:
        yield "at", "the fault would begin after the simulation has ended"
    elif not can_suffer(scenario.world, fault.kind):
        yield "kind", f"nothing in this world can suffer {fault.kind}"
    elif fault.target and FAULTS[fault.kind] not in JOBS.faults:
        targets_in = FAULTS[fault.kind].targets
        targets = targets_in(scenario.world) if targets_in else []
        if fault.target not in targets:
            yield "target", "unknown target" + did_you_mean(fault.target, targets)
