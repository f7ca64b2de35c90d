"""Leases and grace periods, against the limits inside them."""

from collections.abc import Iterator, Sequence
from math import inf

from calibrate.discovery.found import Found
from calibrate.discovery.ways import Map, Way
from calibrate.model.durations import round_duration_above
from calibrate.rules.finding import Finding
from calibrate.rules.registry import way_rule
from calibrate.rules.ways.references import calls_like, enough_s, reference_of, share_over
from calibrate.rules.ways.words import about, capitalised_product, cited, its_timeout, seconds, stated, worst_of
from calibrate.supervision.worst_case import pauses_s


@way_rule("error")
def too_short(found: Map) -> Iterator[Finding]:
    """A lease is shorter than its job's limit, or a grace period is shorter than the server waits for requests.

    It is only a warning if that wait is a default, or if only a long call outlasts the grace period.
    """
    for timer in found.judged:
        if timer.runs_out_after == inf or timer.timer.traits.cancels:
            continue
        ways = found.unmeasured(timer)
        if timer.timer.traits.hands_out_again:
            yield from worst_of(_of_a_lease(timer, way) for way in ways)
        else:
            yield from worst_of(_of_a_grace_period(timer, way, found.allowed) for way in ways)


def _tightest(timers: Sequence[Found]) -> Found | None:
    """The shortest limit that ends the work."""
    finite = [each for each in timers if each.ends_the_work and each.runs_out_after < inf]
    return min(finite, key=lambda each: each.runs_out_after, default=None)


def _longest_delivery_s(timers: Sequence[Found]) -> float:
    """How long one delivery of a job can run, with every retry inside it."""
    total_s = inf
    for each in timers:
        if not each.timer.traits.cancels:
            continue
        attempt_s = min(total_s, each.runs_out_after)
        if each.attempts > 1 and each.timer.quirks.is_client:
            all_attempts_s = attempt_s * each.attempts + pauses_s(each.timer, each.attempts - 1)
            total_s = min(all_attempts_s, each.gives_up_after + attempt_s)
        else:
            total_s = attempt_s
    return total_s


def _of_a_lease(lease: Found, way: Way) -> Finding | None:
    inside = way.within(lease)
    longest_s = _longest_delivery_s(inside)
    if longest_s <= lease.runs_out_after:
        return None
    tightest = _tightest(inside)
    if tightest is None or longest_s == inf:
        return _around_an_unlimited_job(lease, inside)
    deciding = next((each for each in inside if each.runs_out_after == longest_s), tightest)
    cause = cited(deciding)
    if deciding.runs_out_after != longest_s:
        cause += " and its retries"
    is_a_clients_default = deciding.timer.quirks.is_client and not deciding.is_written
    return about(
        lease,
        [deciding],
        way.link(deciding, lease),
        text=_runs_twice(lease),
        detail=f"{stated(lease)}, but a job may run for {seconds(round(longest_s))}, by {cause}.",
        severity="warning" if is_a_clients_default else "error",
        size=-lease.runs_out_after,
        mends=({lease.key(): round_duration_above(longest_s)},),
    )


def _around_an_unlimited_job(lease: Found, inside: Sequence[Found]) -> Finding:
    if any("timeout" in each.unknown for each in inside):
        why = "the job's own limit is unknown"
    else:
        why = "nothing limits how long a job runs"
    return about(
        lease,
        inside,
        text=_runs_twice(lease),
        detail=f"{stated(lease)}, but {why}.",
        severity="warning",
        way_out="Give the job a limit within the lease, or extend the lease with a heartbeat.",
    )


def _runs_twice(lease: Found) -> str:
    return f"A job that takes over {seconds(lease.runs_out_after)} runs twice"


def _of_a_grace_period(grace: Found, way: Way, allowed: float) -> Finding | None:
    drains = [each for each in way.within(grace) if each.timer.traits.starts_at_a_rollout]
    longer = [each for each in drains if grace.runs_out_after < each.runs_out_after < inf]
    if longer:
        drain = max(longer, key=lambda each: (each.is_written, each.runs_out_after))
        return _around_a_longer_drain(grace, drain, way)
    graces = [each for each in way.timers if each.timer.traits.starts_at_a_rollout]
    shortest = min(graces, key=lambda each: each.runs_out_after)
    if shortest is not grace:
        return None
    return _around_long_work(grace, way, allowed)


def _around_a_longer_drain(grace: Found, drain: Found, way: Way) -> Finding:
    product, limit = capitalised_product(grace), seconds(grace.runs_out_after)
    return about(
        grace,
        [drain],
        way.link(drain, grace),
        text=f"{product} kills after {limit} a process that drains for {its_timeout(drain)}",
        detail=f"{stated(grace)}. On a rollout, {cited(drain)} cannot finish.",
        severity="error" if drain.is_written else "warning",
        size=-grace.runs_out_after,
        mends=({grace.key(): round_duration_above(drain.runs_out_after + grace.asleep_s)},),
    )


def _around_long_work(grace: Found, way: Way, allowed: float) -> Finding | None:
    tightest = _tightest(way.within(grace))
    if tightest and tightest.runs_out_after <= grace.runs_out_after:
        return None
    if tightest and tightest.timer.quirks.is_client and way.work.kind == "job":
        return None
    reference = reference_of(way)
    reasons = []
    needed_s = enough_s(reference)
    if tightest and tightest.is_written:
        reasons.append(f"{cited(tightest)} allows longer")
        needed_s = tightest.runs_out_after
    share = share_over(grace.runs_out_after, reference)
    if way.work.kind == "model" and share > allowed:
        reasons.append(f"{calls_like(reference, share)} take longer")
    if not reasons:
        return None
    work = "model calls" if way.work.kind == "model" else "jobs"
    return about(
        grace,
        [tightest] if tightest else way.timers[:1],
        way.link(None, grace),
        text=f"A rollout kills {work} that need over {seconds(grace.runs_out_after)} more",
        detail=f"{stated(grace)}, but {', and '.join(reasons)}.",
        severity="warning",
        size=-grace.runs_out_after,
        mends=({grace.key(): round_duration_above(needed_s + grace.asleep_s)},),
    )
