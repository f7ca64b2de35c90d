"""Advice on how often an innermost call is retried."""

from collections.abc import Iterator
from dataclasses import replace
from math import ceil, log, prod

from calibrate.advice.result import Advice
from calibrate.evidence.samples import MIN_SAMPLES
from calibrate.model.keys import value_of
from calibrate.rules.case import Case
from calibrate.text import percent

MOST_ATTEMPTS = 6


def advise_retries(case: Case, name: str) -> Iterator[Advice]:
    """Enough attempts that hangs and errors fail under half as many jobs as a limit may cut off."""
    tree, samples = case.tree, case.needs[name].samples if name in case.needs else 0
    retrying = [each for each in tree.lineage(name) if (tree[each].retries, tree[each].attempts) != (None, None)]
    if tree.children(name) or not retrying or samples < MIN_SAMPLES or tree.is_spared(name):
        return
    nearest, trouble = retrying[0], tree.loads[name].hangs + tree.loads[name].errors
    if len(tree.innermost(nearest)) > 1 or tree[nearest].traits.hands_out_again:  # It is not this call's own retry.
        return
    key, attempts = tree.count_key(nearest), prod(tree[each].attempts_on_failure for each in retrying)
    calls = tree.calls_in_a_job(name)
    tolerated = case.allowed / 2 / len(tree.innermost()) / calls
    wanted = 1
    if 0 < trouble < 1 and tolerated < 1:
        wanted = min(ceil(log(tolerated) / log(trouble)), MOST_ATTEMPTS)

    def failing(count: float) -> str:
        return percent(1 - (1 - trouble**count) ** calls)

    reason = f"{percent(trouble)} of attempts hang or fail, which fails {failing(attempts)} of jobs, if at random."
    facts = Advice(key=key, status="measured", samples=samples, reason=reason)
    if attempts >= wanted:
        yield facts.kept_at(value_of(case.config.settings, key))
        return
    own = ceil(wanted * tree[nearest].most_attempts / attempts)
    value = tree.count_for(nearest, own)[key]
    gain = f"hangs and errors fail {failing(attempts)} of jobs today, and {failing(wanted)} after"
    yield replace(facts, best=value).changed_to(value, gain, f"a provider that is down gets {own} requests a call")
