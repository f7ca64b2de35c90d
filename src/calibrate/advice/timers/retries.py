"""Advice on how often an innermost call is retried."""

from collections.abc import Iterator
from dataclasses import replace
from math import ceil, log, prod

from calibrate.advice.result import Advice
from calibrate.evidence.samples import MIN_SAMPLES
from calibrate.model.keys import value_of
from calibrate.model.settings import Settings
from calibrate.model.timers.tree import Tree
from calibrate.text import percent

MOST_ATTEMPTS = 6


def advise_retries(tree: Tree, name: str, samples: int, allowed: float) -> Iterator[Advice]:
    """Enough attempts that hangs and errors fail under half as many jobs as a limit may cut off."""
    timer = tree[name]
    retrying = [each for each in tree.lineage(name) if (tree[each].retries, tree[each].attempts) != (None, None)]
    if tree.children(name) or not retrying or samples < MIN_SAMPLES:
        return
    nearest, trouble = retrying[0], timer.hangs + timer.errors
    if len(tree.innermost(nearest)) > 1 or tree[nearest].kind == "lease":  # It is not this call's own retry.
        return
    key, attempts = tree.count_key(nearest), prod(tree[each].most_attempts for each in retrying)
    calls = tree.calls_in_a_job(name)
    tolerated = allowed / 2 / len(tree.innermost(tree.root_of(name))) / calls
    wanted = min(ceil(log(tolerated) / log(trouble)), MOST_ATTEMPTS) if 0 < trouble < 1 and tolerated < 1 else 1

    def failing(count: float) -> str:
        return percent(1 - (1 - trouble**count) ** calls)

    reason = f"{percent(trouble)} of attempts hang or fail, which fails {failing(attempts)} of jobs, if at random."
    facts = Advice(key=key, status="measured", samples=samples, reason=reason)
    if attempts >= wanted:
        yield facts.kept_at(value_of(Settings(timers=tree), key))
        return
    own = ceil(wanted * tree[nearest].most_attempts / attempts)
    value = tree.count_for(nearest, own)[key]
    gain = f"hangs and errors fail {failing(attempts)} of jobs today, and {failing(wanted)} after"
    yield replace(facts, best=value).changed_to(value, gain, f"a provider that is down gets {own} requests a call")
