"""What the healthy work of one timer needs."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

from calibrate.evidence.timers.evidence import Evidence
from calibrate.history.metrics.timers import killed_by_a_rollout
from calibrate.model.distributions import Distribution, Observed, Percentiles
from calibrate.model.loaded_tree import LoadedTree
from calibrate.model.timers.timer import Timer

_STEPS = 5000
_AT_A_LIMIT = 0.99, 1.05


@dataclass(frozen=True)
class Need:
    """`seconds` has the least timeout for each healthy attempt, in order. They rest on so many `samples`.

    Of `unknown_share` of them it is known only that they need over `known_up_to`.
    """

    seconds: Sequence[float]
    samples: int
    in_a_job: float
    unknown_share: float = 0.0
    known_up_to: float = 0.0

    def quantile(self, share: float) -> float:
        return self.seconds[int(share * (len(self.seconds) - 1))]

    def share_over(self, limit: float | None) -> float:
        return 0.0 if limit is None else 1 - bisect_left(self.seconds, limit) / len(self.seconds)

    def jobs_harmed(self, timer: Timer, limit: float | None) -> float:
        """The share of healthy jobs that this timer would harm with that limit, were their calls independent."""
        if limit is None or timer.is_kept_alive or (timer.traits.hands_out_again and timer.most_attempts == 1):
            return 0.0
        if timer.traits.starts_at_a_rollout:
            return killed_by_a_rollout(self.seconds, limit) or 0.0
        return float(1 - (1 - self.share_over(limit)) ** self.in_a_job)

    def is_a_lower_bound(self, share: float) -> bool:
        """Whether that quantile lies among the calls whose need is unknown."""
        return self.unknown_share > 1 - share + 1e-9

    def hides_its_tail(self, allowed: float) -> bool:
        return self.unknown_share * max(self.in_a_job, 1) > allowed


def need_of(name: str, tree: LoadedTree, replayed: Sequence[float], evidence: Evidence) -> Need | None:
    """An innermost timer goes by all its logged calls, and any other by a replay with no limit in the way."""
    logged, in_a_job = evidence.logged.get(name), tree.calls_in_a_job(name)
    by_silence = tree.hears_output(name, name) and not tree.children(name)
    if logged and not tree.children(name):
        seconds = [(by_silence and logged.silence_of(call)) or took for call, took in logged.seconds.items()]
        samples = len(seconds)
    else:
        seconds = list(replayed) if len(replayed) >= _STEPS else _as_declared(name, tree) or list(replayed)
        samples = int(min(len(seconds), evidence.sample_size(tree.root_of(name)) * max(in_a_job, 1)))
    if not seconds:
        return None
    seconds.sort()
    if logged:
        return Need(seconds, samples, in_a_job, len(logged.slow) / len(logged.seconds), logged.cut_at)
    if declared := percentiles_of(name, tree):
        unknown_share = share_at_its_limit(name, evidence.tree) or declared.unknown_share
        return Need(seconds, samples, in_a_job, unknown_share, declared.last)
    return Need(seconds, samples, in_a_job)


def _declared_need(name: str, tree: LoadedTree) -> Distribution | None:
    """A timer that output resets only has to outlast the silences."""
    load = tree.loads[name]
    return (tree.hears_output(name, name) and load.silence) or load.takes


def _as_declared(name: str, tree: LoadedTree) -> list[float]:
    """In a large tree each innermost timer gets few draws, and its distribution itself says more."""
    load, declared = tree.loads[name], _declared_need(name, tree)
    if (
        tree.children(name)
        or declared is None
        or isinstance(declared, Observed)
        or load.silence not in (None, declared)
    ):
        return []
    return [declared.quantile((step + 0.5) / _STEPS) for step in range(_STEPS)]


def percentiles_of(name: str, tree: LoadedTree) -> Percentiles | None:
    """If they are what says how much this timer needs."""
    declared = _declared_need(name, tree)
    return declared if isinstance(declared, Percentiles) else None


def share_at_its_limit(name: str, tree: LoadedTree) -> float:
    """A percentile that equals the limit in force is of calls that were cut off. This is the most that they can be."""
    declared, limit_s = percentiles_of(name, tree), tree.loads[name].logged_under or tree[name].cancels_after
    if declared is None or not _AT_A_LIMIT[0] * limit_s <= declared.last <= _AT_A_LIMIT[1] * limit_s:
        return 0.0
    return 1 - max((share for share, value in declared.points if value < _AT_A_LIMIT[0] * limit_s), default=0)
