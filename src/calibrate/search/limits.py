"""The values that a timeout can sensibly have."""

from math import ceil, inf

from calibrate.model.durations import HOUR, round_duration_below
from calibrate.model.loaded_tree import LoadedTree
from calibrate.model.timers.timer import Timer

LONGEST_GRACE_S = HOUR  # A rollout may wait that long for each container.


def longest_of(timer: Timer) -> float:
    sensible = LONGEST_GRACE_S if timer.traits.starts_at_a_rollout else inf
    return min(timer.quirks.longest, max(sensible, timer.timeout or 0))


def ceiling(tree: LoadedTree, name: str) -> tuple[float, str]:
    """The most that it can be, and the timer which says so. It must stay under any that could cut it off."""
    found = [(longest_of(tree[name]), name)]
    if tree[name].traits.cancels:
        for outer in tree.around(name):
            cuts_it_off = tree[outer].traits.is_a_deadline or (tree[outer].traits.cancels and tree.is_silent(outer))
            if cuts_it_off and longest_of(tree[outer]) < inf:
                found.append((round_duration_below(longest_of(tree[outer])), outer))
    return min(found, key=lambda each: each[0])


def in_steps(timer: Timer, seconds: float) -> float:
    """Rounded up to what its product takes."""
    step = timer.quirks.step
    return float(ceil(seconds / step - 1e-9) * step) if step else seconds


def way_out(timer: Timer) -> str:
    return timer.quirks.way_out or timer.traits.way_out
