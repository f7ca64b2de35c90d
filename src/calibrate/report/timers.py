"""A tree of timers in a report: each limit against what its work needs."""

from math import inf
from typing import Any

from calibrate.check.timers.summary import TimerSummary
from calibrate.model.durations import spoken

TIMER_HEADER = ("timer", "kind", "limit", "work needs (p99)", "attempts", "worst case", "most requests")


def timer_row(summary: TimerSummary) -> tuple[str, ...]:
    timer = summary.timer
    branch = ". " * (summary.depth - 1) + "- " if summary.depth else ""
    needs = "unknown" if summary.needs_s is None else spoken(summary.needs_s)
    if timer.is_kept_alive and timer.heartbeat:
        needs = f"{spoken(timer.heartbeat)} (heartbeat)"
    worst_case = "no bound" if summary.worst_case_s == inf else spoken(summary.worst_case_s)
    attempts, requests = (
        "unlimited" if n == inf else f"{n:,.0f}" for n in (timer.most_attempts, summary.most_attempts)
    )
    return branch + summary.name, timer.kind, summary.limit, needs, attempts, worst_case, requests


def timer_data(summary: TimerSummary) -> dict[str, Any]:
    return {
        "worst_case_s": None if summary.worst_case_s == inf else summary.worst_case_s,
        "most_attempts": None if summary.most_attempts == inf else int(summary.most_attempts),
        "inside": summary.timer.inside,
        "kind": summary.timer.kind,
        "timeout_s": summary.timer.timeout,
        "needs_p99_s": summary.needs_s,
    }
