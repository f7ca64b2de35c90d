"""The workload of a tree of timers: what the logs show, and else what the config declares."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import TYPE_CHECKING

from calibrate.evidence.samples import Basis
from calibrate.model.distributions import Distribution
from calibrate.model.loaded_tree import LoadedTree
from calibrate.model.settings import Objectives
from calibrate.model.timers.timer import PARALLEL, SEQUENCE
from calibrate.model.timers.tree import Tree
from calibrate.sim.parts.timers.work import Work

if TYPE_CHECKING:
    from calibrate.evidence.timers.logged import Logged
    from calibrate.evidence.timers.series_work import SeriesWork
    from calibrate.logs.series import Series
    from calibrate.logs.timed_calls import TimedCall

ON_ITS_WAY = "as its calls pass through it"


@dataclass(frozen=True)
class SeriesUse:
    """A series has found a timer, `by` some means. Of the timer's series, the hardest `is_judged`."""

    series: "Series"
    timer: str
    by: str
    is_judged: bool
    cut_share: float


@dataclass(frozen=True)
class Evidence:
    """`recorded` and `jobs_seen` go by outermost timer, and the other tables by any."""

    tree: LoadedTree
    objectives: Objectives
    gap: Distribution | None = None  # Between jobs.
    logged: Mapping[str, "Logged"] = field(default_factory=dict)  # The timers whose work the logs gave.
    thin: Mapping[str, int] = field(default_factory=dict)  # The calls of those for which they had too few.
    recorded: Mapping[str, Sequence[Work]] = field(default_factory=dict)  # Whole logged jobs.
    jobs_seen: Mapping[str, int] = field(default_factory=dict)  # How many jobs the logs amount to.
    side_by_side: frozenset[str] = frozenset()  # The timers whose logged inner calls all ran at once.
    easier_files: frozenset[str] = frozenset()  # Those that were set aside, as others have clearly longer work.
    calls: Sequence["TimedCall"] | None = None  # Those of the logs, if any were given, but for the jobs that loop.
    loops: int = 0
    series: Sequence[SeriesUse] = ()
    series_work: Mapping[str, "SeriesWork"] = field(default_factory=dict)  # Where `logged` only stands for a series.
    at_least: "Evidence | None" = None  # Where a series has intervals, this is their upper end, and that the lower.

    @property
    def allowed(self) -> float:
        return self.objectives.max_cut_off

    def put_on(self, other: LoadedTree) -> LoadedTree:
        """Any config's timers, under this workload. Without a gap between jobs, nobody waits for a worker."""
        alike = [
            name for name in other if name in self.tree and bool(other.children(name)) == bool(self.tree.children(name))
        ]
        tree = LoadedTree(dict(other), {**other.loads, **{name: self.tree.loads[name] for name in alike}})
        if not self.gap:
            tree = tree.with_timers({name: {"workers": None} for name in tree})
        at_once = [name for name in self.side_by_side.intersection(alike) if tree[name].order == SEQUENCE]
        return tree.with_timers({name: {"order": PARALLEL} for name in at_once})

    def recorded_for(self, other: Tree) -> Mapping[str, Sequence[Work]]:
        """A logged job fits only a tree of the same shape."""

        def shape(tree: Tree, root: str) -> list[tuple[str, str | None]]:
            return [(name, tree[name].inside) for name in tree.within(root)] if root in tree else []

        return {root: jobs for root, jobs in self.recorded.items() if shape(other, root) == shape(self.tree, root)}

    def basis_of(self, name: str) -> Basis:
        is_logged = name in self.tree and any(each in self.logged for each in self.tree.within(name))
        return "observed" if is_logged else "declared"

    def series_inside(self, name: str, tree: LoadedTree) -> list[tuple["SeriesWork", bool]]:
        """Each with whether this timer has only its silences to outlast."""
        inside = [each for each in tree.within(name) if each in self.series_work]
        return [(self.series_work[each], tree.hears_output(name, each)) for each in inside]

    def sample_size(self, root: str) -> float:
        return self.jobs_seen.get(root, inf)
