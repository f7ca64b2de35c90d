"""Replaying a workload's jobs through a tree of timers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf, sqrt
from typing import Any

from calibrate.evidence.timers.workload import TimerWorkload
from calibrate.history.metrics.timers import Tally
from calibrate.model.distributions import Fixed
from calibrate.model.keys import with_values
from calibrate.model.settings import Settings
from calibrate.model.timers.timer import NO_BACKOFF
from calibrate.model.timers.tree import Tree
from calibrate.sim.kernel.engine import Engine
from calibrate.sim.parts.timers.part import Jobs
from calibrate.sim.scenario.schema import Fault, Scenario, World

ATTEMPTS, MOST_JOBS, FEWEST_JOBS = 30_000, 6000, 100
CLOSER_LOOK = 4  # So many times the jobs, where the first replay is too near the line to tell.
TO_STAY = 0.7  # The confidence at which a log shows that a tree is safe, as for every other limit.
OPEN_S = 1e8  # A limit that nothing reaches, and that still measures what it would need.
_APART_S = 1e4  # Where no job waits for a worker, the gap between jobs changes nothing.
Values = Mapping[str, Any]


def with_timer_values(tree: Tree, values: Values) -> Tree:
    return Tree(with_values(Settings(timers=dict(tree)), values).timers)


def healthy(tree: Tree) -> Tree:
    return tree.changed({name: {"hangs": 0.0, "errors": 0.0} for name in tree})


def jobs_scenario(
    name: str, tree: Tree, workload: TimerWorkload, effort: float = 1.0, faults: Sequence[Fault] = ()
) -> Scenario:
    """Its size goes by attempts, so it costs about the same for any tree. `effort` scales that."""
    has_queues = any(timer.workers for timer in tree.values())
    gap = workload.gap if workload.gap and has_queues else Fixed(value=_APART_S)
    recorded = workload.recorded_for(tree)
    most_jobs = round(effort * MOST_JOBS)
    if len(recorded) == len(tree.roots):
        most_jobs = min(most_jobs, max(map(len, recorded.values())))
    calls = sum(map(tree.calls_in_a_job, tree))
    return Scenario.model_construct(
        name=name,
        duration=inf,
        world=World(jobs=gap),
        faults=tuple(faults),
        recorded_jobs=recorded,
        most_jobs=most_jobs,
        most_attempts=effort * max(ATTEMPTS / len(tree.roots), FEWEST_JOBS * calls),
    )


def tallies_of(scenario: Scenario, tree: Tree, seed: int) -> Mapping[str, Tally]:
    return Jobs(scenario).run(tree, Engine(seed, tracing=False))


@dataclass(frozen=True)
class Harm:
    """What a tree does to the healthy jobs of one outermost timer. `jobs` is the size of the log that they are from."""

    cut_off: float
    duplicated: float
    share: float
    jobs: float
    allowed: float

    @property
    def is_too_much(self) -> bool:
        """A log must also be long enough to show that a share which is near the line is under it."""
        if not self.share or self.jobs == inf or self.share > self.allowed:
            return self.share > self.allowed
        from scipy.special import bdtr

        return bool(bdtr(round(self.share * self.jobs), int(self.jobs), self.allowed) > 1 - TO_STAY)


class Replays:
    """Of one workload, under any timers. Each is run once."""

    def __init__(self, workload: TimerWorkload, seed: int = 0) -> None:
        self.workload, self.seed = workload, seed
        self._done: list[tuple[tuple[Tree, float, bool], Mapping[str, Tally]]] = []

    def tallies(self, tree: Tree, effort: float = 1.0, repeats: bool = False) -> Mapping[str, Tally]:
        """Each logged job runs once. Where hangs strike them at random, `repeats` gives a steadier figure."""
        for asked, tallies in self._done:
            if asked == (tree, effort, repeats):
                return tallies
        scenario = jobs_scenario("your_jobs", tree, self.workload, effort)
        if repeats:
            scenario = scenario.model_copy(update={"most_jobs": round(effort * MOST_JOBS)})
        tallies = tallies_of(scenario, tree, self.seed)
        self._done.append(((tree, effort, repeats), tallies))
        return tallies

    def harm(self, tree: Tree, root: str) -> Harm:
        """Hangs and errors are left out, unless they can hold up healthy jobs by keeping workers busy."""
        harm = Harm(0.0, 0.0, 0.0, self.workload.sample_size(root), self.workload.allowed)
        if self._reaches_a_limit(tree, root):
            harm = self._harm(healthy(tree), root)
        if any(tree[name].workers for name in tree.within(root)) and tree != healthy(tree):
            return max(harm, self._harm(tree, root), key=lambda each: each.share)
        return harm

    def _harm(self, tree: Tree, root: str) -> Harm:
        allowed = self.workload.allowed
        for effort in (1, CLOSER_LOOK):
            tallies = self.tallies(tree, effort)
            jobs = max(tallies[root].healthy, 1)
            share = tallies[root].harmed / jobs
            is_every_logged_job = len(tallies[root].took) == len(self.workload.recorded.get(root, ()))
            if is_every_logged_job or abs(share - allowed) > 2.5 * sqrt(allowed / jobs):
                break
        cut_off = tallies[root].cut_off / jobs
        return Harm(cut_off, max(share - cut_off, 0.0), share, self.workload.sample_size(root), allowed)

    def needs(self, tree: Tree) -> Mapping[str, Sequence[float]]:
        """For each timer, the least timeout that each healthy attempt needs when no limit is in its way."""
        opened = {"timeout": OPEN_S, "heartbeat": None, "retries": None, "attempts": None, "backoff": NO_BACKOFF}
        tallies = self.tallies(healthy(tree.changed(dict.fromkeys(tree, opened))))
        return {name: tally.needs for name, tally in tallies.items()}

    def _reaches_a_limit(self, tree: Tree, root: str) -> bool:
        """If healthy work reaches none, its replay would be the one without them over again."""
        needs = self.needs(tree)
        limited = [name for name in tree.within(root) if tree[name].kind != "grace" and not tree[name].is_kept_alive]
        enough_jobs = len(needs[root]) >= min(6 / self.workload.allowed, self.workload.sample_size(root))
        return not enough_jobs or any(max(needs[name], default=0) >= (tree[name].timeout or inf) for name in limited)
