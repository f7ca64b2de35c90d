"""Replaying a workload's jobs through the timers of one kind of job."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf, sqrt

from calibrate.evidence.samples import TO_STAY
from calibrate.evidence.timers.evidence import Evidence
from calibrate.evidence.timers.need import Need, need_of
from calibrate.history.metrics.timers import Tally
from calibrate.model.distributions import Fixed
from calibrate.model.loaded_tree import LoadedTree
from calibrate.model.timers.timer import NO_BACKOFF
from calibrate.sim.kernel.engine import Engine
from calibrate.sim.parts.timers.part import Jobs
from calibrate.sim.schema import Fault, Scenario, World

ATTEMPTS, MOST_JOBS, FEWEST_JOBS = 30_000, 6000, 100
FEWEST_ATTEMPTS = 3000  # For each of many kinds of job.
CLOSER_LOOK = 4  # So many times the jobs, where the first replay is too near the line to tell.
OPEN_S = 1e8  # A limit that nothing reaches, and that still measures what it would need.
OPEN = {"timeout": OPEN_S, "heartbeat": None, "retries": None, "attempts": None, "backoff": NO_BACKOFF}
_APART_S = 1e4  # Where no job waits for a worker, the gap between jobs changes nothing.
Done = dict[Hashable, Sequence[Tally]]


def jobs_scenario(
    name: str, tree: LoadedTree, evidence: Evidence, effort: float = 1.0, faults: Sequence[Fault] = ()
) -> Scenario:
    """Its size goes by attempts, so it costs about the same for any tree. `effort` scales that."""
    has_queues = any(timer.workers for timer in tree.values())
    gap = evidence.gap if evidence.gap and has_queues else Fixed(value=_APART_S)
    recorded = {root: jobs for root, jobs in evidence.recorded_for(tree).items() if root in tree.roots}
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
        most_attempts=effort * max(ATTEMPTS / len(evidence.tree.roots), FEWEST_ATTEMPTS, FEWEST_JOBS * calls),
    )


def tallies_of(scenario: Scenario, tree: LoadedTree, seed: int) -> Mapping[str, Tally]:
    return Jobs(scenario).run(tree, Engine(seed, tracing=False))


@dataclass(frozen=True)
class Harm:
    """What a tree does to its healthy jobs. `jobs` is the size of the log that they are from."""

    cut_off: float
    duplicated: float
    jobs: float
    allowed: float

    @property
    def share(self) -> float:
        return self.cut_off + self.duplicated

    @property
    def is_too_much(self) -> bool:
        """A log must also be long enough to show that a share which is near the line is under it."""
        if not self.share or self.jobs == inf or self.share > self.allowed:
            return self.share > self.allowed
        from scipy.special import bdtr

        return bool(bdtr(round(self.share * self.jobs), int(self.jobs), self.allowed) > 1 - TO_STAY)


class Replays:
    """Of one workload, under any timers. Each is run once. A tree that is given here has one outermost timer.

    Those that are `done` can be shared with other evidence, as drawn jobs depend only on their tree.
    """

    def __init__(self, evidence: Evidence, seed: int = 0, done: Done | None = None) -> None:
        self.evidence, self.seed = evidence, seed
        self._done: Done = {} if done is None or evidence.recorded or evidence.gap else done
        self._needs: dict[Hashable, Mapping[str, Need]] = {}

    @cached_property
    def at_least(self) -> "Replays | None":
        return Replays(self.evidence.at_least, self.seed, self._done) if self.evidence.at_least else None

    def tallies(self, tree: LoadedTree, effort: float = 1.0, repeats: bool = False) -> Mapping[str, Tally]:
        """Each logged job runs once. Where hangs strike them at random, `repeats` gives a steadier figure."""
        shape = _shape_of(tree) if self.evidence.series_work and not self.evidence.recorded else _key_of(tree)
        key = (shape, effort, repeats, self.seed, len(self.evidence.tree.roots))
        if key not in self._done:
            scenario = jobs_scenario("your_jobs", tree, self.evidence, effort)
            if repeats:
                scenario = scenario.model_copy(update={"most_jobs": round(effort * MOST_JOBS)})
            self._done[key] = list(map(tallies_of(scenario, tree, self.seed).__getitem__, tree))
        return dict(zip(tree, self._done[key], strict=True))

    def needs(self, tree: LoadedTree) -> Mapping[str, Need]:
        """Of each timer whose work is known."""
        opened = _opened(tree)
        key = _key_of(opened)
        if key not in self._needs:
            known = [name for name in tree if tree.knows_need_of(name)]
            replayed = self._replayed_needs(tree, opened) if known and not self._is_one_limit(tree) else {}
            found = {name: need_of(name, tree, replayed.get(name, ()), self.evidence) for name in known}
            self._needs[key] = {name: need for name, need in found.items() if need}
        return self._needs[key]

    def harm(self, tree: LoadedTree) -> Harm:
        """Hangs and errors are left out, unless they can hold up healthy jobs by keeping workers busy."""
        (root,) = tree.roots
        harm = Harm(0.0, 0.0, self.evidence.sample_size(root), self.evidence.allowed)
        if self._is_one_limit(tree):
            return replace(harm, cut_off=self.needs(tree)[root].jobs_harmed(tree[root], tree[root].timeout))
        if self._reaches_a_limit(tree):
            harm = self._harm(tree.without_trouble())
        if any(timer.workers for timer in tree.values()) and tree.has_trouble(root):
            return max(harm, self._harm(tree), key=lambda each: each.share)
        return harm

    def _is_one_limit(self, tree: LoadedTree) -> bool:
        """Around the calls of a series, with nothing else. A replay would only count those that are over it."""
        (root,) = tree.roots
        return (
            len(tree) == 1
            and root in self.evidence.series_work
            and tree[root].traits.cancels
            and not tree[root].workers
        )

    def _replayed_needs(self, tree: LoadedTree, opened: LoadedTree) -> dict[str, Sequence[float]]:
        """A part that a job can do without, or seldom needs, is replayed by itself."""
        needs: dict[str, Sequence[float]] = {name: each.needs for name, each in self.tallies(opened).items()}
        for name in tree:
            if tree.is_dispensable(name) or len(tree.alternatives(name)) > 1:
                alone = self.tallies(_opened(tree.under(name)))
                needs |= {inner: tally.needs for inner, tally in alone.items()}
        return needs

    def _harm(self, tree: LoadedTree) -> Harm:
        (root,), allowed = tree.roots, self.evidence.allowed
        for effort in (1, CLOSER_LOOK):
            tally = self.tallies(tree, effort)[root]
            jobs = max(tally.healthy, 1)
            is_every_logged_job = len(tally.took) == len(self.evidence.recorded.get(root, ()))
            if is_every_logged_job or abs(tally.harmed / jobs - allowed) > 2.5 * sqrt(allowed / jobs):
                break
        return Harm(tally.lost / jobs, (tally.harmed - tally.lost) / jobs, self.evidence.sample_size(root), allowed)

    def _reaches_a_limit(self, tree: LoadedTree) -> bool:
        """If healthy work reaches none, its replay would be the one without them over again."""
        (root,), opened = tree.roots, _opened(tree)
        tallies = self.tallies(opened)
        if tallies[root].harmed or len(tallies[root].took) < min(
            6 / self.evidence.allowed, self.evidence.sample_size(root)
        ):
            return True
        limited = [name for name in tree if opened[name] != tree[name] and not tree[name].traits.starts_at_a_rollout]
        return any(max(tallies[name].needs, default=0) >= tree[name].runs_out_after for name in limited)


def _opened(tree: LoadedTree) -> LoadedTree:
    """With no trouble and no limits. Those of a part that a job can do without stay, as it is no harm to meet them."""
    needed = [name for name in tree if not tree.is_spared(name)]
    return tree.with_timers(dict.fromkeys(needed, OPEN)).without_trouble()


def _key_of(tree: LoadedTree) -> Hashable:
    return tuple((name, timer, tree.loads[name]) for name, timer in tree.items())


def _shape_of(tree: LoadedTree) -> Hashable:
    """The same without names, since a repository has many clients and containers that are alike."""
    positions: dict[str | None, str] = {name: str(position) for position, name in enumerate(tree)}
    return tuple(
        (replace(timer, inside=positions.get(timer.inside)), replace(tree.loads[name], match=()))
        for name, timer in tree.items()
    )
