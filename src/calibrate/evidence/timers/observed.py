"""Putting what the logs show in the place of a tree's declared workload."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from random import Random

import numpy as np

from calibrate.evidence.healthy_turns import looping_sessions
from calibrate.evidence.recorded_runs import recorded_runs
from calibrate.evidence.samples import MIN_SAMPLES
from calibrate.evidence.timers.evidence import Evidence
from calibrate.evidence.timers.logged import Logged, as_observed, load_keys, logged_work
from calibrate.evidence.timers.matching import Matching
from calibrate.evidence.timers.rebuilding import Rebuilder
from calibrate.evidence.timers.series_evidence import with_series
from calibrate.logs.tables import Logs, Session
from calibrate.logs.timed_calls import TimedCall, gaps_between
from calibrate.logs.unlike_files import unlike_files
from calibrate.model.distributions import Observed
from calibrate.model.loaded_tree import LoadedTree
from calibrate.model.settings import ProgressSettings
from calibrate.model.timers.timer import PARALLEL
from calibrate.sim.parts.timers.work import Work

MOST_REBUILT = 20_000


def with_logs(evidence: Evidence, logs: Logs, progress: ProgressSettings) -> Evidence:
    """Jobs that looped and did not succeed are no healthy work, so they and their calls are left out."""
    traced = [call for call in logs.tool_calls if call.is_also_a_call]
    looping = looping_sessions(recorded_runs(traced), progress)
    calls = [call for call in logs.calls_for_timers() if call.job.session not in looping]
    evidence = with_calls(replace(evidence, loops=len(looping)), calls)
    return with_series(evidence, logs.series) if logs.series else evidence


def with_calls(evidence: Evidence, calls: Sequence[TimedCall]) -> Evidence:
    evidence = replace(evidence, calls=calls)
    for root in evidence.tree.roots:
        matching = Matching(evidence.tree, root, calls)
        gaps = gaps_between(matching.jobs() or _calls_once_in_a_job(matching))
        if len(gaps) >= MIN_SAMPLES and any(gaps):
            evidence = replace(evidence, gap=Observed(values=tuple(gaps)))
        if easier := _easier_files(matching):
            matching = Matching(evidence.tree, root, [call for call in calls if call.job.file not in easier])
            evidence = replace(evidence, easier_files=evidence.easier_files | easier)
        evidence = _with_matched(evidence, matching)
    return evidence


def _calls_once_in_a_job(matching: Matching) -> list[TimedCall]:
    """Those of a timer that has one call in each job. They come as often as the jobs do."""
    once = [name for name in matching.tree.within(matching.root) if matching.tree.calls_in_a_job(name) == 1]
    return next((matching.calls[name] for name in once if name in matching.calls), [])


def _easier_files(matching: Matching) -> set[str]:
    """Where files differ clearly, the timers must suit the one whose work is longest. That may differ by timer."""
    easier: set[str] = set()
    hardest: set[str] = set()
    for calls in matching.calls.values():
        if len({call.job.file for call in calls}) < 2:
            continue
        runs = [Session(call.outcome, duration_s=call.duration_s, file=call.job.file) for call in calls]
        groups = list(unlike_files(runs).values())
        tails = [_tail_s(group) for group in groups]
        for group, tail in zip(groups, tails, strict=True):
            is_easier = 0 < tail < max(tails)
            (easier if is_easier else hardest).update(each.file for each in group)
    return easier - hardest


def _tail_s(runs: Sequence[Session]) -> float:
    seconds = [each.duration_s for each in runs if each.duration_s]
    return float(np.quantile(seconds, 0.99)) if len(seconds) >= MIN_SAMPLES else 0.0


def _with_matched(evidence: Evidence, matching: Matching) -> Evidence:
    tree, root, jobs = evidence.tree, matching.root, matching.jobs()
    found = {name: _logged(name, matching, len(jobs), evidence) for name in tree.within(root) if name in matching.calls}
    logged = {name: each for name, each in found.items() if len(each.seconds) >= MIN_SAMPLES}
    thin = {name: len(each.seconds) for name, each in found.items() if name not in logged}
    tree = tree.with_loads({name: load_keys(each, not tree.children(name)) for name, each in logged.items()})
    evidence = replace(evidence, tree=tree, logged={**evidence.logged, **logged}, thin={**evidence.thin, **thin})

    if len(jobs) >= MIN_SAMPLES:
        picked = Random(0).sample(jobs, min(len(jobs), MOST_REBUILT))
        if works := [work for work in map(Rebuilder(tree, matching, found).job, picked) if work]:
            return _with_whole_jobs(evidence, root, works)
    always_made = [name for name in logged if all(tree.alternatives(each)[0] == each for each in tree.lineage(name))]
    seen = [round(len(logged[name].seconds) / max(tree.calls_in_a_job(name), 1)) for name in always_made]
    return replace(evidence, jobs_seen={**evidence.jobs_seen, root: min(seen)}) if seen else evidence


def _logged(name: str, matching: Matching, jobs: int, evidence: Evidence) -> Logged:
    tree, calls = matching.tree, matching.calls[name]
    in_a_job = len(calls) / jobs if jobs else tree.calls_in_a_job(name)
    explained = set(filter(matching.failed_from_inside, calls)) if tree.children(name) else set()
    rest = [call for call in calls if call not in explained]
    logged = logged_work(rest, tree, name, evidence.allowed / max(in_a_job, 1))
    logged.failed_from_inside = {call: call.duration_s or 0.0 for call in explained}
    return logged


def _with_whole_jobs(evidence: Evidence, root: str, jobs: Sequence[Work]) -> Evidence:
    """They show how many calls each attempt makes. A timer of which they have none keeps what it declares."""
    counts: dict[str, list[int]] = {}
    at_once: dict[str, bool] = {}
    for work in _outer_calls(jobs, evidence.tree):
        made = Counter(inner.timer for inner in work.calls())
        for child in evidence.tree.children(work.timer):
            counts.setdefault(child, []).append(made[child])
        if made.total() > 1:
            at_once[work.timer] = at_once.get(work.timer, True) and _most_in_a_row(work) == 1
    return replace(
        evidence,
        tree=evidence.tree.with_loads(
            {name: {"calls": as_observed(each)} for name, each in counts.items() if any(each)}
        ),
        recorded={**evidence.recorded, root: jobs},
        jobs_seen={**evidence.jobs_seen, root: len(jobs)},
        side_by_side=evidence.side_by_side | {name for name, always in at_once.items() if always},
    )


def _outer_calls(works: Iterable[Work], tree: LoadedTree) -> Iterator[Work]:
    for work in works:
        if tree.children(work.timer):
            yield work
            yield from _outer_calls(work.calls(), tree)


def _most_in_a_row(work: Work) -> int:
    counts = [1 if each.timer else _most_in_a_row(each) for each in work.inner]
    return max(counts, default=0) if work.order == PARALLEL else sum(counts)
