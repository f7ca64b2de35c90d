"""Hangs that nothing ends, and signs of life that stop."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from math import inf

from calibrate.evidence.timers.replay import tallies_of
from calibrate.model.distributions import Fixed
from calibrate.model.durations import ROUND_DURATIONS, round_duration_below, spoken
from calibrate.model.loaded_tree import LoadedTree
from calibrate.model.timers.timer import SEQUENCE, Load, Timer
from calibrate.model.timers.tree import timeout_key
from calibrate.rules.case import Case
from calibrate.rules.finding import Finding
from calibrate.rules.registry import timer_rule
from calibrate.sim.schema import Fault, Scenario, World

BLOCKED_S = 40.0
_JOBS = 20


@timer_rule("warning")
def unbounded_hang(case: Case) -> Iterator[Finding]:
    """Nothing ends a call that hangs, either silently or while it sends keep-alives."""
    tree = case.tree
    for name in tree:
        limits = [each for each in tree.lineage(name) if tree[each].cancels_after < inf]
        can_hang = tree.loads[name].hangs or not tree.children(name)
        if not can_hang or not all(tree.hears_output(each, name) for each in limits):
            continue
        if limits:
            text = f"Nothing bounds a hang in {name} that sends keep-alives"
            detail = f"{case.timeout(limits[0])} limits only a silence. Put a total timer around it."
        else:
            text, detail = f"Nothing bounds a hang in {name}", "Give it a limit, or put a total timer around it."
        yield Finding(setting=timeout_key(name), text=text, detail=detail)


@timer_rule("warning")
def slow_heartbeat(case: Case) -> Iterator[Finding]:
    """A heartbeat comes after its timer has run out."""
    for name, timer in case.tree.items():
        if timer.heartbeat and timer.timeout and not timer.is_kept_alive:
            key = f"timers.{name}.heartbeat"
            yield Finding(
                setting=key,
                text=f"The heartbeat of {name} resets nothing",
                detail=f"{case.timeout(name)} runs out before {case.names.current(key)} comes.",
                involves=(timeout_key(name),),
                mends=({key: round_duration_below(timer.timeout / 2)},),
            )


@timer_rule("warning")
def loop_blocked(case: Case) -> Iterator[Finding]:
    """An event loop that is blocked for 40 s, as by a synchronous call, costs a lease or a liveness probe."""
    for name, timer in case.tree.items():
        if not timer.timeout or not (timer.traits.hands_out_again or timer.is_kept_alive):
            continue
        usual_s = 2 * (timer.heartbeat or 0.5)
        if name in case.needs and not timer.is_kept_alive:
            usual_s = case.needs[name].quantile(0.5) or usual_s
        if _survives(timer, usual_s, timer.timeout):
            continue
        longer = (each for each in ROUND_DURATIONS if each > timer.timeout and _survives(timer, usual_s, each))
        enough_s, key = next(longer, ROUND_DURATIONS[-1]), timeout_key(name)
        happens = "runs twice" if timer.traits.hands_out_again else "is killed"
        beats = f", as its heartbeat, due every {spoken(timer.heartbeat)}, stops too" if timer.heartbeat else ""
        yield Finding(
            setting=key,
            text=f"If the event loop is blocked for {spoken(BLOCKED_S)}, a healthy job {happens}",
            detail=f"{case.timeout(name)} runs out{beats}.",
            mends=({key: enough_s},),
        )


def _survives(timer: Timer, usual_s: float, timeout: float) -> bool:
    attempts = int(min(timer.most_attempts, 2))
    alone = replace(timer, inside=None, order=SEQUENCE, workers=None, retries=None, attempts=attempts, timeout=timeout)
    return _survives_alone(alone, usual_s)


@lru_cache(maxsize=1024)
def _survives_alone(timer: Timer, usual_s: float) -> bool:
    """Around jobs of the usual length. The block finds them at every stage of their work."""
    tree = LoadedTree({"alone": timer}, {"alone": Load(takes=Fixed(value=usual_s))})
    block = Fault(kind="loop_blocked", at=usual_s, lasts=BLOCKED_S)
    scenario = Scenario(duration=usual_s, world=World(jobs=Fixed(value=usual_s / _JOBS)), faults=(block,))
    tally = tallies_of(scenario, tree, seed=0)["alone"]
    return not tally.harmed and tally.attempts == len(tally.took)
