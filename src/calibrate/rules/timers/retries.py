"""Retries that are too many, too slow or too quick."""

from collections.abc import Iterator
from math import inf, prod

from calibrate.model.durations import HOUR, MINUTE, spoken
from calibrate.model.timers.tree import Tree
from calibrate.rules.case import Case
from calibrate.rules.finding import Finding
from calibrate.rules.registry import timer_rule
from calibrate.supervision.attempts import pause_before
from calibrate.supervision.worst_case import pauses_s
from calibrate.text import counted, listed


def _retrying(tree: Tree, names: list[str]) -> list[str]:
    return [name for name in names if tree[name].attempts_on_failure > 1]


def _deadline_s(tree: Tree, name: str) -> float:
    """The shortest over all its attempts."""
    deadlines = [each for each in tree.around(name) if tree[each].traits.is_a_deadline]
    deadlines += [name] if tree[name].over_all_attempts else []
    return min((tree[each].cancels_after for each in deadlines), default=inf)


@timer_rule("warning")
def retries_multiply(case: Case) -> Iterator[Finding]:
    """Two layers both retry."""
    tree = case.tree
    for name in tree:
        if _retrying(tree, tree.within(name)) != [name]:
            continue
        failing = tree.lineage(name)
        if optional := tree.optional_part(name):
            failing = failing[: failing.index(optional) + 1]
        layers = _retrying(tree, failing)[::-1]
        if len(layers) < 2:
            continue
        counts = [tree[each].most_attempts for each in layers]
        factors = " x ".join(f"{count:,.0f}" for count in counts)
        requests = "requests without end" if inf in counts else f"{factors} = {counted(int(prod(counts)), 'request')}"
        yield Finding(
            setting=tree.count_key(layers[0]),
            subject=name,
            text=f"Retries multiply: while its provider is down, one call of {name} makes {requests}",
            detail=f"{listed([case.count(each) for each in layers])} each retry it.",
            involves=tuple(map(tree.count_key, layers)),
        )


@timer_rule("warning")
def endless_retries(case: Case) -> Iterator[Finding]:
    """Nothing ends a call that keeps failing."""
    tree = case.tree
    for name, timer in tree.items():
        if timer.most_attempts == inf and not timer.traits.hands_out_again and _deadline_s(tree, name) == inf:
            text = f"Nothing bounds a call of {name} that keeps failing"
            detail = f"{case.count(name)}, and no total timer is around it."
            yield Finding(setting=tree.count_key(name), text=text, detail=detail)


@timer_rule("warning")
def long_pauses(case: Case) -> Iterator[Finding]:
    """The pause before a retry grows past an hour."""
    for name, timer in case.tree.items():
        retries = timer.most_attempts - 1
        if not 0 < retries < inf or _deadline_s(case.tree, name) <= HOUR:
            continue
        if (last_s := pause_before(int(retries), timer.backoff)) > max(HOUR, timer.backoff.first):
            key = f"timers.{name}.backoff.max"
            yield Finding(
                setting=key,
                text=f"A call of {name} that keeps failing pauses for {spoken(pauses_s(timer, retries))} in all",
                detail=f"With {case.count(name)}, the last pause is {spoken(last_s)}. Give its back-off a `max`.",
                involves=(case.tree.count_key(name),),
            )


@timer_rule("warning")
def rate_limited(case: Case) -> Iterator[Finding]:
    """Retries that ignore `Retry-After` are all over within a minute, so a limit per minute fails them all."""
    tree = case.tree
    for name, timer in tree.items():
        if not 1 < timer.most_attempts < inf or timer.longest_retry_after or timer.traits.hands_out_again:
            continue
        others = _retrying(tree, tree.around(name) + tree.within(name)[1:])
        paused_s = pauses_s(timer, timer.most_attempts - 1)
        if paused_s < MINUTE and not others:
            yield Finding(
                setting=tree.count_key(name),
                text=f"The retries of {name} cannot outlast a rate limit per minute",
                detail=f"With {case.count(name)} its pauses come to {spoken(paused_s)}, and it ignores Retry-After.",
            )
