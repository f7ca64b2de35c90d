"""What becomes of a call that hangs or keeps failing."""

from collections.abc import Iterator
from math import inf, prod

from calibrate.discovery.found import Found
from calibrate.discovery.ways import Map, Way
from calibrate.model.durations import HOUR, MINUTE, spoken
from calibrate.rules.finding import Finding
from calibrate.rules.registry import way_rule
from calibrate.rules.ways.words import about, capitalised_product, its_attempts, product_of, worst_of
from calibrate.supervision.attempts import pause_before
from calibrate.text import listed

_MOST_ATTEMPTS_COUNTED = 1000


def _retrying(way: Way) -> list[Found]:
    return [each for each in way.timers if each.attempts > 1 and not each.timer.traits.hands_out_again]


def _deadline_s(timer: Found, way: Way) -> float:
    """When its retries are cut short. A deadline that is unknown is given the benefit of the doubt."""
    outer = way.timers[way.timers.index(timer) + 1 :]
    deadlines = [each for each in outer if each.timer.traits.is_a_deadline and not each.timer.quirks.is_a_proxy]
    if any("timeout" in each.unknown for each in deadlines):
        return 0
    return min([timer.gives_up_after, *(each.runs_out_after for each in deadlines)])


def _has_known_pauses(timer: Found) -> bool:
    return 1 < timer.attempts < inf and "backoff" not in timer.unknown


def _pauses(timer: Found) -> list[float]:
    attempts = int(min(timer.attempts, _MOST_ATTEMPTS_COUNTED))
    return [max(pause_before(retry, timer.timer.backoff), timer.least_pause) for retry in range(1, attempts)]


def _attempts_of(timer: Found) -> str:
    return f"{its_attempts(timer)} attempts by {product_of(timer)} ({timer.place_of(timer.count_key).place})"


@way_rule("warning")
def unbounded_hang(found: Map) -> Iterator[Finding]:
    """Nothing ends a call that hangs."""
    for timer in found.judged:
        if not (timer.timer.quirks.is_client and timer.limit.label):
            continue
        endless = [way for way in found.ways_of[timer] if way.timers[0] is timer and _has_no_end(way)]
        if endless:
            yield _hang(timer, endless[0])


def _has_no_end(way: Way) -> bool:
    ending = [each for each in way.timers if each.ends_the_work]
    return all(each.runs_out_after == inf and not each.unknown for each in ending)


def _hang(timer: Found, way: Way) -> Finding:
    call = "model call" if way.work.kind == "model" else "request in a job"
    if timer.is_written:
        detail = f"{timer.label_of()} is off."
    else:
        detail = f"{timer.label_of()} is not set, and {product_of(timer)} has no default."
    return about(timer, text=f"Nothing ends a {call} that hangs", detail=detail)


@way_rule("warning")
def unknown(found: Map) -> Iterator[Finding]:
    """The value of a limit around a model call could not be found. It is an error if the baseline's could."""
    for timer in found.judged:
        if "timeout" not in timer.unknown or timer.is_one_of_several:
            continue
        if not any(way.work.kind == "model" for way in found.ways_of[timer]):
            continue
        if timer.limit.product:
            why = f"{timer.label_of()} cannot be followed to a value."
        else:
            why = "This probably leads to a model call, whose limit could not be read."
        detail = f"{why} Give its `timeout` in fleet.toml, under [timers.{timer.name}]."
        yield about(timer, text="A limit is unknown, and was not judged", detail=detail, is_harm=False)


@way_rule("warning")
def retries_multiply(found: Map) -> Iterator[Finding]:
    """Two layers both retry."""
    for timer in found.judged:
        yield from worst_of(_multiplied(timer, way) for way in found.ways_of[timer])


def _multiplied(timer: Found, way: Way) -> Finding | None:
    """The finding is on the outermost layer that retries."""
    layers = _retrying(way)
    if len(layers) < 2 or layers[-1] is not timer:
        return None
    counts = [each.attempts for each in reversed(layers)]
    if inf in counts:
        return None
    factors = " x ".join(f"{count:.0f}" for count in counts)
    text = f"Retries multiply: while the provider is down, one call makes {factors} = {prod(counts):,.0f} requests"
    attempts = listed([_attempts_of(each) for each in reversed(layers)])
    return about(timer, layers[:-1], key=timer.count_key, text=text, detail=f"There are {attempts}.")


@way_rule("warning")
def endless_retries(found: Map) -> Iterator[Finding]:
    """Nothing ends a call that keeps failing."""
    for timer in found.judged:
        if timer.attempts < inf or "gives_up_after" in timer.unknown:
            continue
        if any(timer in _retrying(way) and _deadline_s(timer, way) == inf for way in found.ways_of[timer]):
            detail = f"{capitalised_product(timer)} retries it without limit, and no deadline is around it."
            yield about(timer, key=timer.count_key, text="Nothing ends a call that keeps failing", detail=detail)


@way_rule("warning")
def long_pauses(found: Map) -> Iterator[Finding]:
    """The pause before a retry grows past an hour."""
    for timer in filter(_has_known_pauses, found.judged):
        pauses = _pauses(timer)
        if pauses[-1] > HOUR and any(_deadline_s(timer, way) > HOUR for way in found.ways_of[timer]):
            text = f"A call that keeps failing pauses for {spoken(sum(pauses))} in all"
            detail = f"There are {_attempts_of(timer)}, and the last pause is {spoken(pauses[-1])}."
            yield about(timer, key=timer.count_key, text=text, detail=detail)


@way_rule("warning")
def rate_limited(found: Map) -> Iterator[Finding]:
    """Retries that ignore `Retry-After` are all over within a minute, so a limit per minute fails them all."""
    for timer in filter(_has_known_pauses, found.judged):
        if timer.count_key not in timer.written or timer.timer.longest_retry_after:
            continue
        retries_alone = any(_retrying(way) == [timer] and way.work.kind == "model" for way in found.ways_of[timer])
        paused_s = sum(_pauses(timer))
        if retries_alone and paused_s < MINUTE:
            text = "These retries cannot outlast a rate limit per minute"
            detail = f"{its_attempts(timer)} attempts pause for {spoken(paused_s)} in all, and ignore Retry-After."
            yield about(timer, key=timer.count_key, text=text, detail=detail)
