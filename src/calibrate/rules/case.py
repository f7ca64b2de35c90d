"""What the rules for timers look at: the timers of one kind of job, on their evidence."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import inf

from calibrate.evidence.samples import Basis
from calibrate.evidence.timers.evidence import Evidence
from calibrate.evidence.timers.gathering import declared_tree
from calibrate.evidence.timers.need import Need, share_at_its_limit
from calibrate.evidence.timers.replay import Harm, Replays
from calibrate.model.loaded_tree import LoadedTree
from calibrate.model.loader import Config
from calibrate.model.names import Names
from calibrate.model.timers.tree import timeout_key
from calibrate.rules.finding import Values
from calibrate.supervision.worst_case import WorstCase


@dataclass(frozen=True, eq=False)
class Case:
    config: Config
    tree: LoadedTree
    replays: Replays

    @classmethod
    def each_of(cls, config: Config, replays: Replays) -> list["Case"]:
        tree = replays.evidence.put_on(declared_tree(config.settings))
        return [cls(config, tree.under(root), replays) for root in tree.roots]

    def with_values(self, values: Values) -> "Case":
        if not values:
            return self
        return Case(self.config.with_new_values(values), self.tree.with_values(values), self.replays)

    @property
    def root(self) -> str:
        return self.tree.roots[0]

    @property
    def evidence(self) -> Evidence:
        return self.replays.evidence

    @property
    def allowed(self) -> float:
        return self.evidence.allowed

    @property
    def basis(self) -> Basis:
        return self.evidence.basis_of(self.root)

    @property
    def names(self) -> Names:
        return Names(self.config)

    @cached_property
    def needs(self) -> Mapping[str, Need]:
        """Of each timer whose work is known."""
        return self.replays.needs(self.tree)

    @cached_property
    def harm(self) -> Harm | None:
        return self.replays.harm(self.tree) if self.needs else None

    @cached_property
    def at_least(self) -> "Case | None":
        """The same timers, with each call of a series at the lower end of its interval."""
        replays = self.replays.at_least
        return Case(self.config, replays.evidence.put_on(self.tree), replays) if replays else None

    def open_end(self, name: str) -> str:
        """Why a series gives no value for this timer. Calls that were cut off give a lower bound instead."""
        for work, by_silence in self.evidence.series_inside(name, self.tree):
            if not work.is_cut_off_too_often and (why := work.open_end(work.need_of(by_silence))):
                return why
        return ""

    def has_a_percentile_at_its_limit(self, name: str) -> bool:
        is_as_measured = self.tree[name].timeout == (
            self.tree.loads[name].logged_under or self.evidence.tree[name].timeout
        )
        return is_as_measured and share_at_its_limit(name, self.evidence.tree) > 0

    def timeout(self, name: str) -> str:
        """In the user's words."""
        return self.names.current(timeout_key(name))

    def count(self, name: str) -> str:
        return self.names.current(self.tree.count_key(name))

    def jobs_harmed_by(self, name: str) -> float:
        """The share of healthy jobs that need all of its timeout and cannot do without it, whatever the others are."""
        return self.jobs_harmed_at(name, self.tree[name].timeout) if name in self.needs else 0.0

    def jobs_harmed_at(self, name: str, limit: float | None) -> float:
        tree, timer = self.tree, self.tree[name]
        share = self.needs[name].jobs_harmed(timer, limit)
        if not timer.traits.cancels:
            return share
        for each in tree.lineage(name):
            if tree.is_dispensable(each):
                return 0.0
            for earlier in tree.alternatives(each)[:-1]:  # It is needed only where those have failed.
                share *= max(map(self.calls_cut_by, tree.within(earlier)))
        return share

    def is_too_short(self, name: str) -> bool:
        """By itself, or together with the other culprits."""
        return name in self.culprits or self.jobs_harmed_by(name) > self.allowed

    def has_a_written_bound(self, name: str) -> bool:
        """Whether one limit inside it, which somebody chose, says how long a delivery may take."""
        worst_s = WorstCase(self.tree, one_delivery=True).work_s(name)
        written = [each for each in self.tree.within(name)[1:] if self.config.is_written(timeout_key(each))]
        return worst_s < inf and any(self.tree[each].cancels_after == worst_s for each in written)

    def calls_cut_by(self, name: str) -> float:
        return self.needs[name].share_over(self.tree[name].cancels_after) if name in self.needs else 0.0

    @cached_property
    def culprits(self) -> list[str]:
        """The timers that harm too many healthy jobs, the worst first. Rollouts are counted apart."""
        if not (self.harm and self.harm.is_too_much):
            return []
        running = [name for name, timer in self.tree.items() if not timer.traits.starts_at_a_rollout]
        shares = {name: share for name in running if (share := self.jobs_harmed_by(name))}
        least = min(max(shares.values(), default=0), self.allowed / len(shares or self.tree))
        return sorted((name for name in shares if shares[name] >= least), key=lambda name: -shares[name])
