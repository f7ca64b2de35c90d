"""The sums of a tree of timers: the longest that a call can take, and the most requests that it can make.

They are for hangs that are silent, in an innermost call or in one that declares `hangs`. They leave out keep-alives,
long streams, waits for a worker, `Retry-After` and the time between inner calls.
"""

from dataclasses import dataclass
from math import inf

from calibrate.model.loaded_tree import LoadedTree
from calibrate.model.timers.timer import FALLBACK, PARALLEL, Timer
from calibrate.supervision.attempts import pause_before

_SUMMED_ONE_BY_ONE = 1000


def pauses_s(timer: Timer, retries: float, chance: float = 0.0) -> float:
    """The pauses before so many retries, added up, with one after the last attempt where a product makes that."""
    if not timer.backoff.first or not retries:
        return 0.0
    pauses = retries + (timer.quirks.pauses_at_the_end and retries + 1 >= timer.most_attempts)
    first = int(min(pauses, _SUMMED_ONE_BY_ONE))
    total = sum(pause_before(retry, timer.backoff, chance) for retry in range(1, first + 1))
    total += (pauses - first) * pause_before(first, timer.backoff, chance)
    if extra_s := timer.quirks.pause_extra * (1 - chance):
        total += pauses * extra_s
    return total


@dataclass(frozen=True)
class WorstCase:
    """Infinity stands for no bound.

    With `one_delivery`, a lease makes one attempt. With `one_call`, only one of the calls in an attempt goes wrong.
    """

    tree: LoadedTree
    one_delivery: bool = False
    one_call: bool = False

    def call_s(self, name: str, idle_s: float = inf) -> float:
        """With every retry and pause. `idle_s` is the shortest idle limit around it."""
        timer, attempts = self.tree[name], self.attempts(name)
        total = attempt_s = self.attempt_s(name, idle_s)
        if attempts > 1:
            until_the_next = min(attempt_s, timer.runs_out_after) if timer.traits.hands_out_again else attempt_s
            total += (attempts - 1) * until_the_next + pauses_s(timer, attempts - 1)
        if timer.over_all_attempts:
            total = min(total, timer.cancels_after)
        return total if self.tree.children(name) else min(total, idle_s)

    def attempt_s(self, name: str, idle_s: float = inf) -> float:
        timer = self.tree[name]
        if timer.traits.hears_bytes and not self.tree.is_silent(name):
            return self.work_s(name, min(idle_s, timer.cancels_after))
        return min(self.work_s(name, idle_s), timer.cancels_after)

    def work_s(self, name: str, idle_s: float = inf) -> float:
        """Of one attempt, were it not for its own timeout."""
        if not self.tree.children(name):
            return idle_s
        own_hang_s = idle_s if self.tree.loads[name].hangs else 0.0
        return max(own_hang_s, self._inner_s(name, idle_s))

    def _inner_s(self, name: str, idle_s: float) -> float:
        order = self.tree[name].order
        times = {child: self.call_s(child, idle_s) for child in self.tree.children(name)}
        if self.one_call:
            return sum(times.values()) if order == FALLBACK else max(times.values())
        # Under an idle limit, the end of each call gives the others more time, even where they run side by side.
        if order == PARALLEL and idle_s == inf:
            return max(times.values())
        return sum(self.tree.most_calls(child) * seconds for child, seconds in times.items())

    def attempts(self, name: str) -> float:
        timer = self.tree[name]
        if not timer.traits.hands_out_again:
            return timer.attempts_on_failure
        if self.one_delivery:
            return 1
        if timer.attempts_on_failure == 1 and not self._can_outlast(name):
            return 1
        return timer.most_attempts

    def _can_outlast(self, lease: str) -> bool:
        limit = self.tree[lease].runs_out_after
        return limit < inf and self.work_s(lease) >= limit

    def most_attempts(self, name: str) -> float:
        """Of the innermost timers, for one call of this one. Errors take no time, so no deadline lessens it."""
        inner = [self.tree.most_calls(child) * self.most_attempts(child) for child in self.tree.children(name)]
        return self.attempts(name) * (sum(inner) if inner else 1)
