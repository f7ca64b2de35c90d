"""Leases and grace periods, against the longest that the work inside them can take."""

from collections.abc import Iterator
from math import inf

from calibrate.model.durations import round_duration_above, spoken
from calibrate.model.timers.timer import PARALLEL
from calibrate.model.timers.tree import timeout_key
from calibrate.rules.case import Case
from calibrate.rules.finding import Finding
from calibrate.rules.registry import timer_rule
from calibrate.supervision.worst_case import WorstCase, pauses_s


@timer_rule("error")
def too_short(case: Case) -> Iterator[Finding]:
    """A grace period, or a lease with no heartbeat, is shorter than one delivery can take.

    It is only a warning where the work is known, or has no limit.
    """
    tree, delivery = case.tree, WorstCase(case.tree, one_delivery=True)
    for name, timer in tree.items():
        limit, key = timer.runs_out_after, timeout_key(name)
        if timer.traits.cancels or not tree.children(name) or limit >= (worst := delivery.work_s(name)):
            continue
        text = "A slow job runs twice" if timer.traits.hands_out_again else "A rollout kills a slow job"
        if worst < inf:
            yield Finding(
                setting=key,
                text=text,
                detail=f"{case.timeout(name)}, but a job may run for {spoken(worst)} ({_sum(case, name, delivery)}).",
                severity="warning" if name in case.needs else "error",
                involves=tuple(
                    key for each in tree.within(name)[1:] for key in (timeout_key(each), tree.count_key(each))
                ),
                size=-limit,
                mends=({key: round_duration_above(worst)},),
            )
        elif timer.traits.hands_out_again:
            yield Finding(
                setting=key,
                text=text,
                detail=f"{case.timeout(name)}, but nothing limits how long a job runs.",
                severity="warning",
                way_out="Give the job a deadline within the lease, or extend the lease with a heartbeat.",
            )


def _sum(case: Case, name: str, worst: WorstCase) -> str:
    """How the time of one attempt comes about, from the timers inside it."""
    tree = case.tree
    if tree[name].order == PARALLEL:
        return _term(case, max(tree.children(name), key=worst.call_s), worst)
    terms = []
    for child in tree.children(name):
        term, calls = _term(case, child, worst), tree.most_calls(child)
        terms.append(f"{calls:,} calls x {_bracketed(term)}" if calls > 1 else term)
    return " + ".join(terms)


def _term(case: Case, name: str, worst: WorstCase) -> str:
    timer, attempts = case.tree[name], worst.attempts(name)
    if timer.over_all_attempts and worst.call_s(name) == timer.timeout:
        return case.timeout(name)
    is_its_own = worst.attempt_s(name) == timer.cancels_after or not case.tree.children(name)
    term = case.timeout(name) if is_its_own else _sum(case, name, worst)
    if attempts == 1:
        return term
    term = f"{attempts:,.0f} attempts x {_bracketed(term)}"
    if pauses := pauses_s(timer, attempts - 1):
        return f"{term} + {spoken(pauses)} of pauses"
    return term


def _bracketed(term: str) -> str:
    return f"({term})" if " + " in term else term
