"""Values that contradict each other, or their product, whatever the work is."""

from collections.abc import Iterator
from dataclasses import replace
from math import inf

from calibrate.discovery.found import Found
from calibrate.discovery.ways import LIKELY, Map, Way
from calibrate.model.durations import round_duration_above
from calibrate.rules.finding import Finding
from calibrate.rules.registry import way_rule
from calibrate.rules.ways.words import (
    about,
    capitalised_product,
    cited,
    its_timeout,
    seconds,
    stated,
    timer_at,
    worst_of,
)
from calibrate.sources.origin import one_per_line

_BARELY = 1.05  # Times the outer limit, as a function's 30 s is behind a gateway's 29 s.
_DEADLINES_IN_CODE = ("asyncio", "future")


@way_rule("error")
def no_room(found: Map) -> Iterator[Finding]:
    """An outer limit is shorter than one that you set inside it.

    It is only a warning if the handler may stream, other callers get the whole inner limit, or the two are within 5%.
    """
    for outer in found.judged:
        if not outer.timer.traits.cancels:
            continue
        findings = [
            _no_room_for(inner, outer, way, found)
            for way in found.unmeasured(outer)
            for inner in way.within(outer)
            if _is_cut_short(inner, outer, way)
        ]
        for worst in worst_of(findings):
            yield _merged(worst, findings, found)


def _merged(worst: Finding, findings: list[Finding], found: Map) -> Finding:
    """One finding for all that are as grave as the worst. It speaks of a client's limit, if one is among them."""
    alike = [each for each in findings if each.severity == worst.severity and each.is_likely == worst.is_likely]
    of_clients = [each for each in alike if timer_at(each.involves[0], found).timer.quirks.is_client]
    told = (of_clients or alike)[0]
    places = one_per_line(place for each in alike for place in each.places)
    return replace(told, mends=worst.mends, places=places, is_harm=worst.is_harm)


def _is_cut_short(inner: Found, outer: Found, way: Way) -> bool:
    if not (inner.is_written and inner.timer.traits.cancels):
        return False
    is_longer = outer.runs_out_after < inner.runs_out_after < inf
    return is_longer and not _is_kept_alive(inner, outer, way)


def _no_room_for(inner: Found, outer: Found, way: Way, found: Map) -> Finding:
    if doubt := _doubt(inner, outer, way, found):
        detail = f"{stated(outer)}. Inside it, {cited(inner)} cannot take effect here. {doubt}"
    else:
        detail = f"{stated(outer)}. Inside it, {cited(inner)} can never take effect."
    is_close = inner.runs_out_after <= _BARELY * outer.runs_out_after
    product = capitalised_product(outer)
    return about(
        outer,
        [inner],
        way.link(inner, outer),
        text=f"{product} cuts off after {its_timeout(outer)} work that may take {its_timeout(inner)}",
        detail=detail,
        severity="warning" if doubt or is_close else "error",
        is_harm=not is_close,
        size=-outer.runs_out_after,
        mends=({outer.key(): round_duration_above(inner.runs_out_after)},),
    )


def _may_hear_a_stream(inner: Found, outer: Found, way: Way) -> bool:
    """Whether bytes may reset the outer limit without resetting the inner one, as they would another proxy's."""
    if not outer.timer.traits.hears_bytes or way.answer is None or way.answer.streams is False:
        return False
    return not inner.is_an_idle_proxy


def _is_kept_alive(inner: Found, outer: Found, way: Way) -> bool:
    """Whether a stream surely resets the outer limit for as long as the inner one runs."""
    if not (way.answer and way.answer.streams and _may_hear_a_stream(inner, outer, way)):
        return False
    awaits_a_whole_answer = way.work.kind == "model" and not way.work.streams and inner is way.timers[0]
    limits_a_silence = inner.timer.traits.hears_bytes or awaits_a_whole_answer
    return way.answer.sends_keep_alives or not limits_a_silence


def _doubt(inner: Found, outer: Found, way: Way, found: Map) -> str:
    """A sentence on why the inner limit may take effect after all, if there is a reason."""
    has_other_callers = any(outer not in each.timers for each in found.ways_of[inner])
    if outer.limit.product in _DEADLINES_IN_CODE and has_other_callers:
        return "Other callers do give it that time."
    if not _may_hear_a_stream(inner, outer, way):
        return ""
    if way.answer and way.answer.streams:
        return "The handler streams, but no keep-alive was seen while the model is silent."
    return "That does not hold if the handler streams."


@way_rule("error")
def ignored(found: Map) -> Iterator[Finding]:
    """Celery's pool or gunicorn's class of worker does not enforce a written limit."""
    enforced = {
        (each.limit.place, each.limit.names) for each in found.judged if not each.limit.ignored and each.is_written
    }
    for timer in found.judged:
        is_meant_to_limit = timer.is_written and timer.timer.timeout
        if is_meant_to_limit and timer.limit.ignored and timer.limit.way_out:
            has_other_workers = (timer.limit.place, timer.limit.names) in enforced
            yield from worst_of(_without_effect(timer, way, has_other_workers) for way in found.ways_of[timer])


def _without_effect(timer: Found, way: Way, has_other_workers: bool) -> Finding:
    """Where another worker does enforce the limit, it must be shown that this one runs the job."""
    link = way.link(None, timer)
    if has_other_workers:
        link = way.link(None, way.timers[-1]) + way.open_link
    if timer.is_one_of_several:
        link += LIKELY
    work = "request" if way.answer else "job"
    return about(
        timer,
        link=link,
        text=f"A limit of {its_timeout(timer)} on a {work} has no effect",
        detail=f"{stated(timer)}, but {timer.limit.ignored}.",
        way_out=timer.limit.way_out,
    )


@way_rule("error")
def out_of_range(found: Map) -> Iterator[Finding]:
    """The product does not accept the value."""
    for timer in found.judged:
        quirks, timeout = timer.timer.quirks, timer.timer.timeout
        if timer.limit.refused:
            yield _not_taken(timer, f"{stated(timer)}: {timer.limit.refused}.", mend_s=timer.as_meant)
        elif not timer.is_written or timeout is None:
            continue
        elif timeout > quirks.longest:
            detail = f"{stated(timer)}, and the most that it takes is {seconds(quirks.longest)}."
            yield _not_taken(timer, detail, size=timeout - quirks.longest, mend_s=quirks.longest)
        elif timeout < quirks.shortest:
            detail = f"{stated(timer)}, and the least that it takes is {seconds(quirks.shortest)}."
            yield _not_taken(timer, detail, size=quirks.shortest - timeout)


def _not_taken(timer: Found, detail: str, *, size: float = 0.0, mend_s: float | None = None) -> Finding:
    text = f"{capitalised_product(timer)} does not take this value"
    mends = ({timer.key(): mend_s},) if mend_s else ()
    return about(timer, text=text, detail=detail, size=size, mends=mends)
