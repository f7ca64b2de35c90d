"""Each timer's limit beside what its work needs, and the values of a tree that nothing could judge."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from calibrate.evidence.timers.need import Need
from calibrate.model.keys import shown
from calibrate.model.timers.timer import Timer
from calibrate.model.timers.tree import timeout_key
from calibrate.rules.case import Case
from calibrate.sources.fields import GRACE, PRE_STOP
from calibrate.supervision.worst_case import WorstCase


@dataclass(frozen=True)
class TimerSummary:
    """`harmed` is the share of healthy jobs, or of a dispensable part's calls, that reach its limit.

    `is_last` says, from the outermost inner timer down to this one, whether each is the last inside its parent.
    Infinity in a sum means no bound.
    """

    name: str
    is_last: Sequence[bool]
    timer: Timer
    limit: str
    limit_is_known: bool
    need: Need | None
    harmed: float
    worst_case_s: float
    most_attempts: float


def summaries(case: Case) -> Iterator[TimerSummary]:
    tree, worst = case.tree, WorstCase(case.tree)
    for name, timer in tree.items():
        key, way = timeout_key(name), tree.lineage(name)[::-1]
        yield TimerSummary(
            name=name,
            is_last=[tree.children(outer)[-1] == inner for outer, inner in pairwise(way)],
            timer=timer,
            limit=shown(key, timer.timeout) if case.names.of(key) == key else case.names.setting(key, timer.timeout),
            limit_is_known=not _why_unknown(case, name),
            need=case.needs.get(name),
            harmed=case.calls_cut_by(name) if tree.is_spared(name) else case.jobs_harmed_by(name),
            worst_case_s=worst.call_s(name),
            most_attempts=worst.most_attempts(name),
        )


def unjudged_in(case: Case) -> Iterator[tuple[str, str]]:
    """Each key, with the reason."""
    for name, timer in case.tree.items():
        if why := _why_unknown(case, name):
            yield timeout_key(name), why
        elif timer.timeout and not timer.is_kept_alive and not case.tree.knows_work_of(name):
            yield (
                timeout_key(name),
                "nothing says how long its work takes, so it may be too short; give `takes`, or logs",
            )
        elif timer.timeout and not timer.is_kept_alive and not case.tree.knows_need_of(name):
            yield timeout_key(name), "nothing says how long its stream is silent; give `silence`, or logs"
        if case.config.settings.timers[name].workers and case.evidence.gap is None:
            yield (
                f"timers.{name}.workers",
                "nothing gives the gap between jobs; set workload.jobs, or give logs with times",
            )


def _why_unknown(case: Case, name: str) -> str:
    timer, fields = case.tree[name], case.config.fields_of(name)
    if timer.quirks.reads and timer.timeout is None and not any(timer.quirks.reads(fields)):
        return f"{timer.preset} reads a container's own fields, and no manifest that was given has them"
    if case.names.of(timeout_key(name)) == GRACE and PRE_STOP in fields and fields[PRE_STOP].value is None:
        return "preStop sleeps for an unknown part of it"
    return ""
