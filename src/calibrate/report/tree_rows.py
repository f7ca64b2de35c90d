"""What the picture of a tree says of each timer. A `Row` holds all of it, so trees with equal rows are drawn once."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import inf
from typing import Any

from calibrate.evidence.timers.need import Need
from calibrate.model.loader import Config
from calibrate.model.names import Names
from calibrate.model.timers.timer import FALLBACK, PARALLEL
from calibrate.model.timers.tree import Tree, timeout_key, timer_of
from calibrate.report.figures import time_label
from calibrate.text import percent
from calibrate.verdict.summary import TimerSummary

SHORTEST_S = 0.001  # A logarithmic axis has no zero.


@dataclass(frozen=True)
class Work:
    p1: float
    median: float
    p99: float
    slowest: float
    may_be_longer: bool


@dataclass(frozen=True)
class Row:
    """Each of the `lines` has the name of its font. `outer` are the tightest limits around it."""

    depth: int
    lines: tuple[tuple[str, str], ...]
    kind: str
    limit: float | None
    is_kept_alive: bool
    outer: tuple[float, ...]
    work: Work | None
    new: float | None


def trees_of(
    summaries: Sequence[TimerSummary], config: Config, values: Mapping[str, Any], optional: Sequence[str] = ()
) -> list[tuple[Row, ...]]:
    """`values` are the new ones by their keys, and `optional` the keys of those that are merely offered."""
    by_name = {each.name: each for each in summaries}
    tree = Tree({each.name: each.timer for each in summaries})
    rows = {}
    for name, summary in by_name.items():
        timer, new = summary.timer, values.get(timeout_key(name))
        around = [by_name[each] for each in tree.around(name)]
        needs_within = [by_name[each].need for each in tree.within(name)]
        work = _work(summary.need, any(need.unknown_share for need in needs_within if need))
        lines = [("name", f"{name} · {_limit(summary)}"), ("fact", "; ".join(_traits(summary, tree)))]
        lines.append(("fact", _needs(summary.need, work)))
        if work and _can_run_out(summary):
            is_spared = tree.is_spared(name)
            is_too_much = summary.harmed > config.settings.objectives.max_cut_off and not is_spared
            is_alarming = is_too_much or (summary.harmed and new)
            lines.append(("alarm" if is_alarming else "fact", _harm(summary, work, is_spared)))
        rows[name] = Row(
            depth=len(around),
            lines=(*lines, *_changes(name, config, values, optional)),
            kind=timer.kind,
            limit=timer.timeout if summary.limit_is_known else None,
            is_kept_alive=timer.is_kept_alive,
            outer=_tightest(around),
            work=work,
            new=new,
        )
    return [tuple(rows[name] for name in tree.within(root)) for root in tree.roots]


def _can_run_out(summary: TimerSummary) -> bool:
    return summary.limit_is_known and summary.timer.runs_out_after < inf


def _tightest(summaries: Sequence[TimerSummary]) -> tuple[float, ...]:
    """Of each kind, as the kinds do different harm."""
    limits: dict[str, float] = {}
    for timer in (each.timer for each in summaries if _can_run_out(each)):
        limits[timer.kind] = min(limits.get(timer.kind, inf), timer.runs_out_after)
    return tuple(limits.values())


def _work(need: Need | None, may_be_longer: bool) -> Work | None:
    if need is None:
        return None
    p1, median, p99, slowest = (max(need.quantile(share), SHORTEST_S) for share in (0.01, 0.5, 0.99, 1))
    return Work(p1, median, p99, slowest, may_be_longer)


def _limit(summary: TimerSummary) -> str:
    if summary.timer.timeout is not None:
        return summary.limit
    if summary.limit_is_known:
        return "no limit"
    return "limit not known"


def _traits(summary: TimerSummary, tree: Tree) -> Iterator[str]:
    timer = summary.timer
    if timer.timeout is not None and not summary.limit_is_known:
        yield "how much of it the work gets is not known"
    if timer.over_all_attempts:
        yield "for all attempts together"
    if timer.optional:
        yield "optional"
    if tree.alternatives(summary.name)[0] != summary.name:
        yield "a fallback"
    if timer.order == PARALLEL:
        yield "those inside run in parallel"
    if timer.order == FALLBACK:
        yield "those inside are tried until one works"
    if timer.is_kept_alive and timer.heartbeat:
        yield f"a heartbeat resets it every {time_label(timer.heartbeat)}"


def _needs(need: Need | None, work: Work | None) -> str:
    if need is None or work is None:
        return "what its work needs is not known"
    if need.unknown_share:
        return f"{percent(need.unknown_share)} of its work needs {time_label(need.known_up_to)} or more"
    if work.may_be_longer:
        return f"work needs {time_label(work.p99)} or more (p99)"
    return f"work needs {time_label(work.p99)} (p99)"


def _harm(summary: TimerSummary, work: Work, is_spared: bool) -> str:
    timer, need = summary.timer, summary.need
    assert need
    whom = "healthy jobs"
    if is_spared:
        whom = "healthy calls"
    elif timer.traits.starts_at_a_rollout:
        whom = "running jobs"
    if summary.harmed:
        said = f"{percent(summary.harmed)} of {whom} {timer.traits.harm}"
    elif over := need.share_over(timer.timeout):
        said = f"{percent(over)} of its work outlasts it"
    else:
        said = f"no {whom} {timer.traits.harm}"
    if work.may_be_longer and timer.runs_out_after > need.known_up_to:
        return f"{said}, as far as is known"
    return said


def _changes(name: str, config: Config, values: Mapping[str, Any], optional: Sequence[str]) -> list[tuple[str, str]]:
    lines = []
    for key, value in values.items():
        if timer_of(key) == name:
            setting = Names(config).setting(key, value).removeprefix(f"timers.{name}.")
            verb = "could set" if key in optional else "set"
            lines.append(("new", f"{verb} {setting}"))
    return lines
