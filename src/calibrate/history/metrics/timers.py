"""The metrics of a user's own timers. Each is reported for every timer, as `METRIC:NAME`."""

from array import array
from collections.abc import Mapping, Sequence
from math import ceil, inf
from statistics import fmean
from typing import Any, Protocol

from calibrate.history.metrics.metric import Metric, Metrics, share
from calibrate.model.timers.timer import Timer

METRICS = {
    "failed_share": Metric("share of calls that never succeeded", noticeable=0.01, by_name=True),
    "cut_off_share": Metric("share of calls that met no hang or error, and failed because of a timer"),
    "duplicated_share": Metric("share of calls of which two attempts ran at once", noticeable=0.01, by_name=True),
    "harmed_share": Metric("share of the calls that met no hang or error which were cut off, or did work twice"),
    "omitted_share": Metric("share of an optional timer's calls that were left out", noticeable=0.01, by_name=True),
    "attempts_mean": Metric("attempts for each call", noticeable=0.5, relative=0.5, by_name=True),
    "time_mean_s": Metric("mean time from the start of a call to its end"),
    "time_p95_s": Metric("p95 time from the start of a call to its end", noticeable=1, relative=1, by_name=True),
    "hang_cost_s": Metric("mean time from a hang until something ends it", noticeable=1, relative=1, by_name=True),
    "overload_s": Metric("time from the end of a fault until calls succeed as before", 60, relative=1, by_name=True),
    "rollout_kills_share": Metric("share of the calls that are running at any moment which a rollout then would kill"),
    "busy_share": Metric("the work that was done, as a share of what its workers can do while jobs arrive"),
}
_OVERLOADED = 0.2  # While this share of the calls that used to succeed now fail.


class Spell(Protocol):
    @property
    def at(self) -> float: ...

    @property
    def ends_at(self) -> float: ...


class Tally:
    """What became of one timer's calls. `needs` has the least timeout for each attempt that succeeded."""

    def __init__(self, timer: Timer) -> None:
        self.timer = timer
        self.unfinished: dict[Any, None] = {}
        self.began, self.took, self.needs, self.hang_costs = (array("d") for _ in range(4))
        self.failed = array("b")
        self.attempts = self.healthy = self.cut_off = self.duplicated = self.harmed = self.given_up = self.lost = 0
        self.busy_s = self.span_s = 0.0

    def call_ended(
        self, began: float, now: float, outcome: str, healthy: bool, duplicated: bool, has_duplicates: bool
    ) -> None:
        failed = outcome != "succeeded"
        self.began.append(began)
        self.took.append(now - began)
        self.failed.append(failed)
        self.given_up += outcome == "failed"
        self.duplicated += duplicated
        if healthy:
            self.healthy += 1
            self.cut_off += failed and outcome != "never ended"
            self.lost += failed
            self.harmed += failed or has_duplicates


def timer_metrics(tallies: Mapping[str, Tally], faults: Sequence[Spell]) -> Metrics:
    return {
        f"{metric}:{name}": value
        for name, tally in tallies.items()
        for metric, value in metrics_of(tally, faults).items()
    }


def metrics_of(tally: Tally, faults: Sequence[Spell]) -> Metrics:
    calls, timer = len(tally.took), tally.timer
    metrics = {
        "failed_share": share(sum(tally.failed), calls),
        "cut_off_share": share(tally.cut_off, calls),
        "duplicated_share": share(tally.duplicated, calls),
        "harmed_share": share(tally.harmed, tally.healthy),
        "attempts_mean": share(tally.attempts, calls),
        "time_mean_s": fmean(tally.took) if calls else None,
        "time_p95_s": sorted(tally.took)[ceil(0.95 * calls) - 1] if calls else None,
        "hang_cost_s": fmean(tally.hang_costs) if tally.hang_costs else None,
        "overload_s": _overload_s(tally, faults),
    }
    if timer.traits.starts_at_a_rollout:
        metrics["rollout_kills_share"] = killed_by_a_rollout(tally.needs, timer.timeout or inf)
    if timer.optional:
        metrics["omitted_share"] = share(tally.given_up, calls)
    if timer.workers:
        metrics["busy_share"] = share(tally.busy_s, timer.workers * tally.span_s)
    return metrics


def killed_by_a_rollout(durations: Sequence[float], grace_s: float) -> float | None:
    """A rollout meets a call in proportion to its length, and kills it if more than the grace period is left."""
    return share(sum(max(each - grace_s, 0.0) for each in durations), sum(durations))


def _overload_s(tally: Tally, faults: Sequence[Spell]) -> float | None:
    """The overload ends where the count of failures, beyond a share that chance could explain, is at its peak."""
    healed_at = max((fault.ends_at for fault in faults), default=inf)
    later = sorted(
        (began, failed) for began, failed in zip(tally.began, tally.failed, strict=True) if began >= healed_at
    )
    if not later:
        return None
    struck_at = min(fault.at for fault in faults)
    calls = zip(tally.began, tally.took, tally.failed, strict=True)
    before = fmean([failed for began, took, failed in calls if began + took < struck_at] or [0])
    tolerated = before + _OVERLOADED * (1 - before)
    excess, peak, until = 0.0, 0.0, healed_at
    for began, failed in later:
        excess += failed - tolerated
        if excess > peak:
            peak, until = excess, began
    return until - healed_at
