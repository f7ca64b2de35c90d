"""Giving each timer of a tree the hardest of the series that match it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from math import inf
from operator import add
from typing import Any

from calibrate.evidence.samples import MIN_SAMPLES
from calibrate.evidence.survival import samples_needed
from calibrate.evidence.timers.evidence import Evidence, SeriesUse
from calibrate.evidence.timers.logged import Logged, load_keys
from calibrate.evidence.timers.series_work import PAST_THE_END, SeriesWork
from calibrate.logs.series import Series
from calibrate.logs.timed_calls import JOB_WORDS, KIND_WORDS, matches_any
from calibrate.model.loaded_tree import LoadedTree

_FEWEST_CUT_OFF = 3
_WORDS = {**KIND_WORDS, "job": (*JOB_WORDS, "agent"), "request": ("request", "proxy", "http", *JOB_WORDS)}


def with_series(evidence: Evidence, series: Sequence[Series]) -> Evidence:
    """Single calls say more, so a series takes their place only if its work is surely longer."""
    uses: list[SeriesUse] = []
    judged: dict[str, SeriesWork] = {}
    thin = dict(evidence.thin)
    for name, matched in _by_timer(evidence.tree, series).items():
        allowed = evidence.allowed / max(evidence.tree.calls_in_a_job(name), 1)
        works = [SeriesWork(each, evidence.tree, name, allowed) for each in matched]
        groups = _large_enough(works)
        hardest = max(groups, key=lambda each: each.strain, default=None)
        if hardest is None:
            thin.setdefault(name, round(sum(each.calls for each in works)))
        elif _says_more(hardest, evidence):
            judged[name] = replace(hardest, floor_s=max(map(_floor_s, works)))
        members = groups[hardest] if hardest and name in judged else ()
        for work in works:
            uses.append(SeriesUse(work.series, name, matched[work.series], work.series in members, work.cut_share))
    thin = {name: count for name, count in thin.items() if name not in judged}
    evidence = replace(evidence, series=uses, series_work=judged, thin=thin)
    most = _with_work(evidence, {name: each.logged() for name, each in judged.items()})
    if not any(each.has_intervals for each in judged.values()):
        return most
    least = _with_work(evidence, {name: each.logged(at_least=True) for name, each in judged.items()})
    return replace(most, at_least=least)


def _large_enough(works: Sequence[SeriesWork]) -> dict[SeriesWork, set[Series]]:
    """Each with the series that it is made of. The small ones are taken together, and a few cut-offs are enough."""
    groups = {each: {each.series} for each in works if each.calls >= MIN_SAMPLES}
    if small := [each for each in works if each.calls < MIN_SAMPLES]:
        together = reduce(add, (each.series for each in small))
        if len(small) > 1:
            together = replace(together, model="", method="", route=f"{len(small):,} small series", upstream="")
        work = replace(small[0], series=together)
        if work.calls >= MIN_SAMPLES or work.cut_off.total >= _FEWEST_CUT_OFF:
            groups[work] = {each.series for each in small}
    return groups


def _by_timer(tree: LoadedTree, series: Sequence[Series]) -> dict[str, dict[Series, str]]:
    """Each with the way in which it was matched. Every kind of job can have it, at its innermost timer that matches."""
    found: dict[str, dict[Series, str]] = {}
    for root in tree.roots:
        names = [name for name in tree.inside_out if name in tree.within(root)]
        for each in series:
            by, name = next(
                ((by, name) for by, test in _TESTS.items() for name in names if test(each, tree, name)), ("", "")
            )
            if name:
                found.setdefault(name, {})[each] = by
    return found


def _patterns(tree: LoadedTree, name: str) -> tuple[str, ...]:
    return tree.loads[name].match or (name,)


def _is_named(series: Series, tree: LoadedTree, name: str) -> bool:
    return _patterns(tree, name) != ("*",) and matches_any(_patterns(tree, name), series.names)


def _is_of_its_kind(series: Series, tree: LoadedTree, name: str) -> bool:
    """A client takes a model's series, and a proxy those of requests, unless it says what to match."""
    quirks = tree[name].quirks
    by_its_preset = {"model": quirks.is_client, "request": quirks.is_a_proxy}.get(series.kind, False)
    is_unsaid = not tree.loads[name].match
    return (by_its_preset and is_unsaid) or matches_any(_patterns(tree, name), _WORDS.get(series.kind, ()))


def _is_alone(series: Series, tree: LoadedTree, name: str) -> bool:
    return tree.innermost() == [name] and not tree.loads[name].match and series.kind in ("model", "request")


_TESTS = {"by its name": _is_named, "by its kind": _is_of_its_kind, "as no other timer does": _is_alone}


def _says_more(work: SeriesWork, evidence: Evidence) -> bool:
    if (logged := evidence.logged.get(work.name)) is None:
        return True
    seconds = sorted(logged.seconds.values())
    is_longer = work.whole.around(0.99)[0] > seconds[int(0.99 * len(seconds))]
    return is_longer and evidence.tree.root_of(work.name) not in evidence.recorded


def _floor_s(work: SeriesWork) -> float:
    """One that is not judged, or has few calls, must not be cut off by a limit that is lowered for another.

    What looks like hangs may be slow calls that met an earlier limit.
    """
    if work.is_cut_off_too_often:
        return inf
    if work.calls < samples_needed(work.allowed):
        return PAST_THE_END * (work.whole + work.series.gave_up + work.series.failed).around(1)[1]
    return (work.whole + work.series.gave_up).around(1 - work.allowed / 2)[1]


def _with_work(evidence: Evidence, logged: Mapping[str, Logged]) -> Evidence:
    tree, seen = evidence.tree, dict(evidence.jobs_seen)
    loads: dict[str, dict[str, Any]] = {}
    for name, each in logged.items():
        loads[name] = keys = load_keys(each, is_innermost=True)
        if tree.children(name):
            loads |= _around_other_timers(name, keys, tree)
        jobs = round(len(each.seconds) / max(tree.calls_in_a_job(name), 1))
        seen[tree.root_of(name)] = min(jobs, seen.get(tree.root_of(name), jobs))
    return replace(evidence, tree=tree.with_loads(loads), logged={**evidence.logged, **logged}, jobs_seen=seen)


def _around_other_timers(name: str, keys: Mapping[str, Any], tree: LoadedTree) -> dict[str, dict[str, Any]]:
    """Only an innermost timer has silences. So an idle one takes those for its time, and the rest get the whole."""
    if not (keys["silence"] and tree[name].traits.hears_bytes):
        return {name: {"takes": keys["takes"]}}
    wholes = {each: {"takes": keys["takes"]} for each in tree.around(name) if not tree[each].traits.hears_bytes}
    return {name: {"takes": keys["silence"]}, **wholes}
