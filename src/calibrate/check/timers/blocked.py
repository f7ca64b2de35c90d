"""What a process that is blocked for a while, as by a synchronous call in an event loop, does to leases and probes."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from statistics import median

from calibrate.check.timers.harm import first_round_value
from calibrate.check.timers.problem import Problem
from calibrate.evidence.timers.replay import Replays, healthy, tallies_of
from calibrate.model.distributions import Fixed
from calibrate.model.durations import spoken
from calibrate.model.timers.names import Names
from calibrate.model.timers.timer import Timer
from calibrate.model.timers.tree import Tree, timeout_key
from calibrate.sim.scenario.schema import Fault, Scenario, World

BLOCKED_S = 40.0
_JOBS = 20


def when_blocked(tree: Tree, replays: Replays, names: Names) -> Iterator[Problem]:
    for name, timer in tree.items():
        if not timer.timeout or not (timer.kind == "lease" or timer.is_kept_alive):
            continue
        usual_s = 2 * (timer.heartbeat or 0.5)
        if tree.knows_work_of(name) and not timer.is_kept_alive:
            usual_s = median(replays.needs(tree)[name] or [usual_s]) or usual_s
        survives = partial(_survives, timer, usual_s)
        if not survives(timer.timeout):
            key, harm = timeout_key(name), "runs twice" if timer.kind == "lease" else "is killed"
            beats = f", as its heartbeat, due every {spoken(timer.heartbeat)}, stops too" if timer.heartbeat else ""
            text = (
                f"If the event loop is blocked for {spoken(BLOCKED_S)}, a healthy job {harm}: "
                f"{names.current(key)} runs out{beats}."
            )
            remedy = partial(first_round_value, key, timer.timeout, survives)
            yield Problem(rule="loop_blocked", timer=name, key=key, text=text, find_remedy=remedy)


def _survives(timer: Timer, usual_s: float, timeout: float) -> bool:
    """With that timer alone, around jobs of the usual length. The block finds them at every stage of their work."""
    work = {"takes": Fixed(value=usual_s), "inside": None, "calls": None, "silence": None, "workers": None}
    twice_at_most = {"retries": None, "attempts": int(min(timer.most_attempts, 2))}
    alone = healthy(Tree({"alone": replace(timer, timeout=timeout)}).changed({"alone": work | twice_at_most}))
    block = Fault(kind="loop_blocked", at=usual_s, lasts=BLOCKED_S)
    scenario = Scenario(duration=usual_s, world=World(jobs=Fixed(value=usual_s / _JOBS)), faults=(block,))
    tally = tallies_of(scenario, alone, seed=0)["alone"]
    return not tally.harmed and tally.attempts == len(tally.took)
