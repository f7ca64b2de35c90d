"""The workload of a tree of timers: what the logs show, and else what the config declares."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import inf
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, Any

from calibrate.errors import InputError
from calibrate.evidence.samples import MIN_SAMPLES
from calibrate.model.distributions import Distribution, Observed
from calibrate.model.loader import Config
from calibrate.model.timers.timer import WORKLOAD_KEYS
from calibrate.model.timers.tree import Tree
from calibrate.sim.parts.timers.work import Work

if TYPE_CHECKING:
    from calibrate.evidence.timers.needs import Needs
    from calibrate.logs.tables import Logs
    from calibrate.logs.timed_calls import TimedCall

_WAITS = 5000


@dataclass(frozen=True)
class TimerWorkload:
    """`tree` has the workload in its keys. `logged` has the timers whose work the logs gave, and `thin` the number
    of calls of those for which they had too few.

    `recorded` are whole logged jobs, and `jobs_seen` how many jobs the logs amount to, both by outermost timer.
    """

    tree: Tree
    allowed: float
    gap: Distribution | None = None
    logged: Mapping[str, "Needs"] = field(default_factory=dict)
    thin: Mapping[str, int] = field(default_factory=dict)
    recorded: Mapping[str, Sequence[Work]] = field(default_factory=dict)
    jobs_seen: Mapping[str, int] = field(default_factory=dict)
    calls: Sequence["TimedCall"] = ()  # Those of the logs, but for the jobs that loop.
    loops: int = 0

    def put_on(self, other: Tree) -> Tree:
        """Another config's timers, under this workload. Without a gap between jobs, nobody waits for a worker."""
        changes: dict[str, dict[str, Any]] = {name: {} if self.gap else {"workers": None} for name in other}
        for name in other.keys() & self.tree.keys():
            if bool(other.children(name)) == bool(self.tree.children(name)):
                changes[name] |= {key: getattr(self.tree[name], key) for key in WORKLOAD_KEYS}
        return other.changed(changes)

    def recorded_for(self, other: Tree) -> Mapping[str, Sequence[Work]]:
        """A logged job fits only a tree of the same shape."""

        def shape(tree: Tree, root: str) -> list[tuple[str, str | None]]:
            return [(name, tree[name].inside) for name in tree.within(root)] if root in tree else []

        return {root: jobs for root, jobs in self.recorded.items() if shape(other, root) == shape(self.tree, root)}

    def is_observed(self, name: str) -> bool:
        return any(each in self.logged for each in self.tree.within(name))

    def sample_size(self, root: str) -> float:
        return self.jobs_seen.get(root, inf)


def timer_workload(config: Config, logs: "Logs | None") -> TimerWorkload:
    workload = TimerWorkload(Tree(config.settings.timers), config.settings.objectives.max_cut_off, _gap(config))
    if checkins := config.plan.workload.get("checkins"):
        workload = _with_human(workload, _declared_gaps(checkins.value), replaces=False)
    if logs is None:
        return workload
    from calibrate.evidence.timers.observed import with_logs  # NumPy is slow to import.

    workload = _with_human(workload, logs.checkins.attended().gaps.tolist(), replaces=True)
    return with_logs(workload, logs, config.settings.progress)


def _gap(config: Config) -> Distribution | None:
    entry = config.plan.workload.get("jobs")
    if entry is None or not isinstance(entry.value, Path):
        return entry.value if entry else None
    from calibrate.logs.reader import read_logs

    gaps = read_logs([entry.value]).gaps_between_jobs()
    if not any(gaps):
        raise InputError(f"{entry.source}: workload.jobs: {entry.value} holds no calls or sessions with timestamps")
    return Observed(values=tuple(gaps))


def _declared_gaps(declared: Distribution | Path) -> list[float]:
    if isinstance(declared, Path):
        from calibrate.logs.reader import read_logs

        return list(read_logs([declared]).checkins.attended().gaps.tolist())
    draw = declared.sampler(Random(0))
    return [draw() for _ in range(_WAITS)]


def _with_human(workload: TimerWorkload, gaps: Sequence[float], replaces: bool) -> TimerWorkload:
    """A request for approval comes at a random moment, so more often in a long gap, and waits for the next check-in."""
    tree = workload.tree
    approvals = [name for name in tree.innermost() if tree[name].preset == "approval"]
    approvals = [name for name in approvals if replaces or tree[name].takes is None]
    if not approvals or len(gaps) < MIN_SAMPLES or not any(gaps):
        return workload
    random = Random(0)
    waits = Observed(values=tuple(gap * random.random() for gap in random.choices(gaps, gaps, k=_WAITS)))
    return replace(workload, tree=tree.changed({name: {"takes": waits} for name in approvals}))
