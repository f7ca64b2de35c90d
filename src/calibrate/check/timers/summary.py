"""Each timer's limit beside what its work needs, and the values of a tree that nothing could judge."""

from collections.abc import Iterator
from dataclasses import dataclass

from calibrate.check.unjudged import NotJudged
from calibrate.evidence.timers.replay import Replays
from calibrate.evidence.timers.workload import TimerWorkload
from calibrate.model.keys import shown, value_of
from calibrate.model.loader import Config
from calibrate.model.timers.names import Names
from calibrate.model.timers.timer import Timer
from calibrate.model.timers.tree import Tree, timeout_key
from calibrate.supervision.worst_case import WorstCase


@dataclass(frozen=True)
class TimerSummary:
    """`needs_s` is the p99 of the timeout that healthy attempts need. Infinity in a sum means no bound."""

    name: str
    depth: int
    timer: Timer
    limit: str
    needs_s: float | None
    worst_case_s: float
    most_attempts: float


def summaries(tree: Tree, replays: Replays, names: Names) -> list[TimerSummary]:
    worst, rows = WorstCase(tree), []
    for name, timer in tree.items():
        needs = sorted(replays.needs(tree)[name]) if tree.knows_work_of(name) else []
        p99 = needs[int(0.99 * (len(needs) - 1))] if needs else None
        limit = names.setting(timeout_key(name), timer.timeout)
        limit = shown(timeout_key(name), timer.timeout) if limit.startswith("timers.") else limit
        rows.append(
            TimerSummary(name, len(tree.around(name)), timer, limit, p99, worst.call_s(name), worst.most_attempts(name))
        )
    return rows


def unjudged_in(config: Config, workload: TimerWorkload, baseline: Config | None) -> Iterator[NotJudged]:
    names = Names(config)
    for key, reason in _reasons(config, workload):
        value = value_of(config.settings, key)
        is_shared = baseline is not None and key.split(".")[1] in baseline.settings.timers
        old = value_of(baseline.settings, key) if baseline and is_shared else None
        was = names.written(key, old) if is_shared else None
        now = "(not known)" if value is None else names.written(key, value)
        yield NotJudged(config.place_of(key), names.of(key), now, was, reason, is_shared and old != value)


def _reasons(config: Config, workload: TimerWorkload) -> Iterator[tuple[str, str]]:
    tree = workload.tree
    for name, timer in tree.items():
        key = timeout_key(name)
        has_read_a_field = any(
            place.variable for other, place in config.sources.items() if other.startswith(f"timers.{name}.")
        )
        if timer.quirks.in_manifest and timer.timeout is None and not has_read_a_field:
            yield key, f"{timer.preset} reads a container's own fields, and no manifest that was given has them"
        elif timer.timeout and not timer.is_kept_alive and not tree.knows_work_of(name):
            yield key, "nothing says how long its work takes, so it may be too short; give `takes`, or logs"
        if timer.workers and workload.gap is None:
            yield (
                f"timers.{name}.workers",
                "nothing gives the gap between jobs; set workload.jobs, or give logs with times",
            )
