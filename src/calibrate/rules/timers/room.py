"""Limits and second tries for which an outer limit leaves no room."""

from collections.abc import Iterator
from math import inf

from calibrate.model.durations import round_duration_above, spoken
from calibrate.model.loaded_tree import LoadedTree
from calibrate.model.timers.tree import timeout_key
from calibrate.rules.case import Case
from calibrate.rules.finding import Finding
from calibrate.rules.registry import timer_rule
from calibrate.supervision.worst_case import WorstCase, pauses_s

_LEAST_ROOM = 0.1  # Of its own limit, for a second try whose work is unknown.


@timer_rule("error")
def no_room(case: Case) -> Iterator[Finding]:
    """An outer limit runs out before an inner one can, or before a retry or a fallback has had its turn.

    It is only a warning, unless you set the inner limit and nothing shows that the work fits the outer one, or known
    hangs get no retry.
    """
    for name in case.tree:
        if found := _unreachable(case, name) or _no_second_try(case, name) or _no_last_retry(case, name):
            yield found


def _limit_around(tree: LoadedTree, name: str) -> str | None:
    """The outer timer that runs out first, of those that run for at least as long as this one does."""
    timer = tree[name]
    if timer.traits.starts_at_a_rollout:
        outer = [each for each in tree.around(name) if tree[each].traits.starts_at_a_rollout]
    else:
        outer = [each for each in tree.around(name) if tree[each].traits.cancels and not _is_reset(tree, each, name)]
    tightest = min(outer, key=lambda each: tree[each].runs_out_after, default=None)
    return tightest if tightest and tree[tightest].runs_out_after < inf else None


def _limit_on_retries(tree: LoadedTree, name: str) -> str | None:
    """Itself, if its timeout is for all its attempts together."""
    return name if tree[name].over_all_attempts and tree[name].timeout else _limit_around(tree, name)


def _is_reset(tree: LoadedTree, outer: str, name: str) -> bool:
    """Whether bytes can keep the outer timer from running out while the inner one runs on."""
    is_heard = any(tree.hears_end(outer, each) for each in tree.within(name)[1:])
    heard_streams = [each for each in tree.streams_in(name) if tree.hears_output(outer, each)]
    return is_heard or any(not tree.hears_output(name, each) for each in heard_streams)


def _hang_s(tree: LoadedTree, name: str) -> float:
    """What one attempt loses to a hang."""
    if tree[name].over_all_attempts:
        return WorstCase(tree, one_call=True).work_s(name)
    return min(WorstCase(tree, one_call=True).attempt_s(name), tree[name].runs_out_after)


def _retries(tree: LoadedTree, name: str) -> float:
    """Of endless ones, the first must have room."""
    attempts = tree[name].most_attempts
    return 1 if attempts == inf else attempts - 1


def _room(tree: LoadedTree, name: str, outer: str) -> tuple[dict[str, float], ...]:
    """The change that gives all its attempts their time, and those of the alternatives before it."""
    earlier = tree.alternatives(name)[: tree.alternatives(name).index(name)]
    needed_s = sum(map(WorstCase(tree, one_call=True).call_s, earlier))
    if tree[name].over_all_attempts and outer != name:
        needed_s += tree[name].runs_out_after
    else:
        needed_s += (_retries(tree, name) + 1) * _hang_s(tree, name) + pauses_s(tree[name], _retries(tree, name))
    needed_s = max(needed_s, (tree[name].timeout or 0) if outer != name else 0)
    return ({timeout_key(outer): round_duration_above(needed_s)},) if needed_s < inf else ()


def _unreachable(case: Case, name: str) -> Finding | None:
    tree, timer, outer = case.tree, case.tree[name], _limit_around(case.tree, name)
    if outer is None or not timer.timeout or timer.timeout < (limit := tree[outer].runs_out_after):
        return None
    if name in case.culprits or timer.is_kept_alive:
        return None
    is_intended = (
        case.config.is_written(timeout_key(name)) and timer.timeout > limit and not timer.traits.hands_out_again
    )
    may_not_fit = outer not in case.needs or case.is_too_short(outer)
    attempts = _retries(tree, name) + 1
    detail = f"{case.timeout(outer)} runs out first, so {case.timeout(name)} inside it can never fire."
    if attempts > 1 and not timer.over_all_attempts:
        detail += f" A hang is never retried, in spite of {case.count(name)}."
    loses_retries = attempts > 1 and tree.has_hangs(name) and not timer.over_all_attempts
    defeats_it = is_intended and may_not_fit
    return Finding(
        setting=timeout_key(outer if defeats_it else name),
        subject=name,
        text=f"Work that may take {spoken(timer.timeout)} gets only {spoken(limit)}"
        if defeats_it
        else f"The limit of {name} has no effect",
        detail=detail,
        severity="error" if loses_retries or defeats_it else "warning",
        involves=(timeout_key(outer), timeout_key(name)),
        size=-limit,
        mends=_room(tree, name, outer),
        or_fitted=None if may_not_fit else (name, (limit - pauses_s(timer, attempts - 1)) / attempts),
    )


def _no_second_try(case: Case, name: str) -> Finding | None:
    """Its first retry, or it as the fallback of the timer before it."""
    tree, timer = case.tree, case.tree[name]
    if tree.alternatives(name)[1:2] == [name]:
        first = tree.alternatives(name)[0]
        outer, lost_s = _limit_around(tree, name), WorstCase(tree, one_call=True).call_s(first)
    elif _retries(tree, name):
        first, outer = name, _limit_on_retries(tree, name)
        lost_s = _hang_s(tree, name) + pauses_s(timer, 1)
    else:
        return None
    if outer is None or name in case.culprits or (lost_s == inf and not tree.has_hangs(first)):
        return None
    left_s = tree[outer].runs_out_after - lost_s
    own_s = _hang_s(tree, name) if _hang_s(tree, name) < inf else lost_s
    is_known = name in case.needs and not timer.over_all_attempts
    needed_s = case.needs[name].quantile(0.5) if is_known else _LEAST_ROOM * own_s
    if left_s > needed_s:
        return None
    if lost_s == inf:
        detail = f"Nothing limits one attempt of {first}, so a hang takes all of {case.timeout(outer)}."
    else:
        detail = (
            f"A hang in {first} takes {spoken(lost_s)}, which leaves {spoken(max(left_s, 0))} of {case.timeout(outer)}."
        )
    return Finding(
        setting=timeout_key(name),
        text=f"After a hang, the second try of {name} has no room",
        detail=detail,
        severity="warning",
        involves=(timeout_key(outer), timeout_key(first)),
        mends=_room(tree, name, outer),
        way_out=f"Give each attempt of {first} a limit of its own." if lost_s == inf else "",
    )


def _no_last_retry(case: Case, name: str) -> Finding | None:
    tree, timer, retries = case.tree, case.tree[name], _retries(case.tree, name)
    outer = _limit_on_retries(tree, name)
    if outer is None or not retries or name in case.culprits:
        return None
    starts_s = retries * _hang_s(tree, name) + pauses_s(timer, retries)
    if not tree[outer].runs_out_after <= starts_s < inf:
        return None
    return Finding(
        setting=tree.count_key(name),
        text=f"After hangs, the last retry of {name} can never start",
        detail=f"With {case.count(name)} it would start after {spoken(starts_s)}, inside {case.timeout(outer)}.",
        severity="warning",
        involves=(timeout_key(outer), timeout_key(name)),
        mends=_room(tree, name, outer),
    )
