"""A tree of timers in a report: each limit against what its work needs."""

from math import inf
from typing import Any

from calibrate.model.durations import spoken
from calibrate.model.timers.timer import SEQUENCE
from calibrate.verdict.summary import TimerSummary

TIMER_HEADER = ("timer", "kind", "limit", "work needs (p99)", "attempts", "worst case", "most requests")


def timer_row(summary: TimerSummary) -> tuple[str, ...]:
    timer = summary.timer
    kind = [timer.kind] if timer.timeout or timer.order == SEQUENCE else []
    if timer.order != SEQUENCE:
        kind.append(timer.order)
    if timer.optional:
        kind.append("optional")
    needs = spoken(summary.need.quantile(0.99)) if summary.need else "unknown"
    if summary.need and summary.need.is_a_lower_bound(0.99):
        needs = f"over {spoken(summary.need.known_up_to)}"
    limit = summary.limit if summary.limit_is_known else "unknown"
    if timer.is_kept_alive and timer.heartbeat:
        needs = f"{spoken(timer.heartbeat)} (heartbeat)"
    worst_case = "no bound" if summary.worst_case_s == inf else spoken(summary.worst_case_s)
    attempts, requests = _count(timer.most_attempts), _count(summary.most_attempts)
    return _branches(summary) + summary.name, ", ".join(kind), limit, needs, attempts, worst_case, requests


def _branches(summary: TimerSummary) -> str:
    if not summary.is_last:
        return ""
    *outer, own = summary.is_last
    return "".join("   " if is_last else "│  " for is_last in outer) + ("└─ " if own else "├─ ")


def _count(count: float) -> str:
    return "unlimited" if count == inf else f"{count:,.0f}"


def timer_data(summary: TimerSummary) -> dict[str, Any]:
    return {
        "worst_case_s": None if summary.worst_case_s == inf else summary.worst_case_s,
        "most_attempts": None if summary.most_attempts == inf else int(summary.most_attempts),
        "inside": summary.timer.inside,
        "kind": summary.timer.kind,
        "timeout_s": summary.timer.timeout if summary.limit_is_known else None,
        "unknown": [] if summary.limit_is_known else ["timeout"],
        "needs_p99_s": summary.need.quantile(0.99) if summary.need else None,
    }
