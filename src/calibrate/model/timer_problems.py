"""What makes a table of timers no tree, or one whose simulation would never end."""

from collections.abc import Iterator, Mapping
from math import inf

from calibrate.errors import did_you_mean
from calibrate.model.loaded_tree import LoadedTree
from calibrate.model.timers.timer import SEQUENCE, TimerTable
from calibrate.text import quoted

MOST_TIMERS, DEEPEST, MOST_CALLS_IN_A_JOB = 100, 20, 20_000
Problem = tuple[str, tuple[str, ...], str]
"""The timer, the keys at fault with the likeliest first, and the cause."""


def problems(timers: Mapping[str, TimerTable]) -> Iterator[Problem]:
    """Only the first one can be relied on."""
    for name, timer in timers.items():
        if cause := _with_nesting(name, timers):
            yield name, ("inside",), cause
        yield from ((name, keys, cause) for keys, cause in _with_keys(timer))
    tree = LoadedTree.declared(timers)
    for name in tree:
        if tree.calls_in_a_job(name) > MOST_CALLS_IN_A_JOB:
            cause = f"a job would make over the limit of {MOST_CALLS_IN_A_JOB:,} of these calls, too many to simulate"
            yield name, ("calls",), cause
        if tree[name].order != SEQUENCE and not tree.children(name):
            yield name, ("order",), "no timer is inside it; give `order` to the timer around the calls"
        if cause := _never_ends(name, tree):
            yield name, ("errors" if tree.loads[name].errors else "hangs",), cause


def _with_nesting(name: str, timers: Mapping[str, TimerTable]) -> str | None:
    chain = [name]
    while (parent := timers[chain[-1]].inside) is not None:
        if parent not in timers:
            unknown = f"no timer is called {quoted(parent)}{did_you_mean(parent, timers.keys() - {name})}"
            return unknown if len(chain) == 1 else None
        if parent in chain:
            return f"a cycle: {' is inside '.join([*chain, parent])}" if parent == name else None
        chain.append(parent)
    return f"nested over the limit of {DEEPEST} levels" if len(chain) > DEEPEST else None


def _with_keys(timer: TimerTable) -> Iterator[tuple[tuple[str, ...], str]]:
    if timer.retries is not None and timer.attempts is not None:
        yield ("attempts", "retries"), "it has both retries and attempts; keep the one that your product counts"
    if timer.hangs + timer.errors > 1:
        yield ("errors",), "hangs and errors add up to more than all attempts"
    if timer.heartbeat and not timer.traits.hears_heartbeats:
        yield ("heartbeat",), f"nothing resets a {timer.kind} timer; a heartbeat needs the kind idle or lease"
    if timer.over_all_attempts and not timer.traits.is_a_deadline:
        yield ("over_all_attempts",), "only a total timer can cover all attempts"
    if timer.calls and timer.calls.dist == "observed" and timer.calls.log:
        yield ("calls",), "give the log to the command, or under [check]; its traces then count the calls"
    if timer.optional and timer.inside is None:
        yield ("optional",), "an outermost timer is a whole job, and nothing goes on without it"
    if timer.calls and timer.inside is None and timer.calls.mean != 1:
        yield ("calls",), "a call of an outermost timer is a whole job; put this timer inside one for the job"


def _never_ends(name: str, tree: LoadedTree) -> str | None:
    if tree.loads[name].hangs + tree.loads[name].errors < 1:
        return None
    lineage = tree.lineage(name)
    for depth, retrying in enumerate(lineage):
        timer = tree[retrying]
        if timer.attempts_on_failure < inf:
            continue
        deadlines = [*lineage[depth + 1 :], *[retrying] * timer.over_all_attempts]
        has_deadline = any(tree[each].cancels_after < inf for each in deadlines)
        pauses = any(tree[each].backoff.first and tree[each].most_attempts > 1 for each in lineage[: depth + 1])
        if not has_deadline or not (pauses or tree.loads[name].hangs):
            lacks = "no pause" if has_deadline else "no deadline around it"
            return f"no attempt succeeds, and {retrying} retries without limit and with {lacks}, so it would never end"
    return None
