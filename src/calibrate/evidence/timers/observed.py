"""Putting what the logs show in the place of a tree's declared workload."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from random import Random
from typing import Any

import numpy as np

from calibrate.evidence.healthy_turns import looping_sessions
from calibrate.evidence.recorded_runs import recorded_runs
from calibrate.evidence.samples import MIN_SAMPLES
from calibrate.evidence.timers.logged import Matching, Rebuilder
from calibrate.evidence.timers.needs import Needs, needs_of
from calibrate.evidence.timers.workload import TimerWorkload
from calibrate.logs.tables import Logs, Session
from calibrate.logs.timed_calls import TimedCall, gaps_between
from calibrate.logs.unlike_files import unlike_files
from calibrate.model.distributions import Observed
from calibrate.model.settings import ProgressSettings
from calibrate.model.timers.tree import Tree
from calibrate.sim.parts.timers.work import OWN_TIME, Work

MOST_REBUILT = 20_000
Changes = dict[str, dict[str, Any]]


def with_logs(workload: TimerWorkload, logs: Logs, progress: ProgressSettings) -> TimerWorkload:
    """Jobs that looped and did not succeed are no healthy work, so they and their calls are left out."""
    traced = [call for call in logs.tool_calls if call.is_also_a_call]
    looping = looping_sessions(recorded_runs(traced), progress)
    workload = replace(workload, loops=len(looping))

    def with_those_of(some: Logs) -> TimerWorkload:
        return with_calls(workload, [call for call in some.calls_for_timers() if call.job.session not in looping])

    whole = with_those_of(logs)
    if easier := _easier_files(logs.sessions):
        hardest = [each for each in logs.sessions if each.backend or each.file not in easier]
        return replace(with_those_of(replace(logs, sessions=hardest)), gap=whole.gap)
    return whole


def _easier_files(sessions: Sequence[Session]) -> set[str]:
    """Where files of runs differ clearly, the timers must suit the one whose runs are longest."""
    groups = list(unlike_files(sessions).values())
    timed = [[each.duration_s for each in group if each.duration_s] for group in groups]
    tails = [float(np.quantile(seconds, 0.99)) if len(seconds) >= MIN_SAMPLES else 0.0 for seconds in timed]
    easier = [group for group, tail in zip(groups, tails, strict=True) if 0 < tail < max(tails)]
    return {each.file for group in easier for each in group}


def with_calls(workload: TimerWorkload, calls: Sequence[TimedCall]) -> TimerWorkload:
    for root in workload.tree.roots:
        workload = _under(root, replace(workload, calls=calls), calls)
    return workload


def _under(root: str, workload: TimerWorkload, calls: Sequence[TimedCall]) -> TimerWorkload:
    tree = workload.tree
    matching = Matching(tree, root, calls)
    jobs = matching.jobs()
    needs = {}
    for name in tree.within(root):
        if own := matching.calls_of(name):
            in_a_job = len(own) / len(jobs) if jobs else tree.calls_in_a_job(name)
            is_innermost = not tree.children(name)
            explained = set() if is_innermost else set(filter(matching.failed_from_inside, own))
            rest = [call for call in own if call not in explained]
            needs[name] = needs_of(rest, tree[name], workload.allowed / max(in_a_job, 1), is_innermost)
            needs[name].failed_from_inside = {call: call.duration_s or 0.0 for call in explained}
    logged = {name: each for name, each in needs.items() if len(each.seconds) >= MIN_SAMPLES}
    thin = {name: len(each.seconds) for name, each in needs.items() if name not in logged}
    changes = {name: _keys_of(each, not tree.children(name)) for name, each in logged.items()}
    seen = [round(len(each.seconds) / max(tree.calls_in_a_job(name), 1)) for name, each in logged.items()]

    recorded: dict[str, Sequence[Work]] = {}
    if len(jobs) >= MIN_SAMPLES:
        rebuilder = Rebuilder(matching, needs, needs.keys())
        picked = Random(0).sample(jobs, min(len(jobs), MOST_REBUILT))
        if works := [work for work in map(rebuilder.job, picked) if work]:
            recorded[root], seen = works, [len(works)]
            _add_counts(changes, works, tree)
    gaps = gaps_between(jobs or _calls_once_in_a_job(matching))
    return replace(
        workload,
        tree=tree.changed(changes),
        gap=Observed(values=tuple(gaps)) if len(gaps) >= MIN_SAMPLES and any(gaps) else workload.gap,
        logged={**workload.logged, **logged},
        thin={**workload.thin, **thin},
        recorded={**workload.recorded, **recorded},
        jobs_seen={**workload.jobs_seen, **({root: min(seen)} if seen else {})},
    )


def _calls_once_in_a_job(matching: Matching) -> list[TimedCall]:
    """Those of a timer that has one call in each job. They come as often as the jobs do."""
    once = [name for name in matching.tree.within(matching.root) if matching.tree.calls_in_a_job(name) == 1]
    return next(filter(None, map(matching.calls_of, once)), [])


def _keys_of(needs: Needs, is_innermost: bool) -> dict[str, Any]:
    """`takes` and `silence` are in one order, so that a draw of both is of one call."""
    calls = Random(0).sample(list(needs.seconds), len(needs.seconds))
    keys: dict[str, Any] = {"takes": _observed(needs.seconds[call] for call in calls)}
    if not is_innermost:
        return keys
    silences = [needs.silence_of(call) for call in calls]
    keys["silence"] = None
    if any(silences):
        keys["silence"] = _observed(
            silence or needs.seconds[call] for silence, call in zip(silences, calls, strict=True)
        )
    return keys | {"hangs": needs.hangs / needs.attempts, "errors": needs.errors / needs.attempts}


def _observed(values: Iterable[float]) -> Observed:
    return Observed.model_construct(values=tuple(values))


def _add_counts(changes: Changes, jobs: Sequence[Work], tree: Tree) -> None:
    """How many calls each attempt made. A timer of which the log has none keeps what it declares."""
    counts: dict[str, list[int]] = {}
    children = {name: tree.children(name) for name in tree}
    left = list(jobs)
    while left:
        work = left.pop()
        made = Counter(inner.timer for inner in work.inner)
        for child in children[work.timer]:
            counts.setdefault(child, []).append(made[child])
        left += [inner for inner in work.inner if inner.timer != OWN_TIME and children[inner.timer]]
    for name, each in counts.items():
        if any(each):
            changes.setdefault(name, {})["calls"] = _observed(each)
