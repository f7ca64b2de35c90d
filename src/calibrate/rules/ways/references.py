"""A model call whose own work is unknown, held to the reference workloads."""

from collections.abc import Iterator
from math import inf

from calibrate.discovery.found import Found
from calibrate.discovery.ways import Map, Way
from calibrate.model.distributions import Percentiles
from calibrate.model.durations import round_duration_above
from calibrate.model.references import MAY_THINK_FOR_S, REFERENCES, THINKS_FOR_S
from calibrate.rules.finding import Finding
from calibrate.rules.registry import way_rule
from calibrate.rules.ways.words import about, capitalised_product, its_timeout, seconds, stated, worst_of

_LIKE = {"agent": "calls like those of coding agents", "reasoning": "calls like those of reasoning models"}
_CURVES = {name: Percentiles.model_validate(table) for name, table in REFERENCES.items()}
_NEARLY_ALL = 0.97


def reference_of(way: Way) -> str:
    return way.reference or "agent"


def share_over(limit_s: float, reference: str) -> float:
    """The share of calls that take longer. Nothing is known past the last percentile, so no harm is claimed there."""
    curve = _CURVES[reference]
    if limit_s >= curve.last:
        return 0.0
    return curve.share_over(limit_s)


def enough_s(reference: str) -> float:
    return _CURVES[reference].last


def calls_like(reference: str, share: float) -> str:
    if share > _NEARLY_ALL:
        return f"nearly all {_LIKE[reference]}"
    return f"about {share:.0%} of {_LIKE[reference]}"


@way_rule("error")
def healthy_jobs(found: Map) -> Iterator[Finding]:
    """A limit cuts off over `objectives.max_cut_off` of a reference workload, or a stream that is silent for 120 s.

    It is only a warning, unless you picked the reference or a change adds the harm.
    """
    for timer in found.judged:
        if timer.runs_out_after < inf and not timer.timer.traits.starts_at_a_rollout:
            ways = [way for way in found.unmeasured(timer) if way.work.kind == "model"]
            yield from worst_of(_harm(timer, way, found.allowed) for way in ways)


def _harm(timer: Found, way: Way, allowed: float) -> Finding | None:
    if _hears_keep_alives(timer, way):
        return None
    if _hears_the_model(timer, way):
        return _harm_to_silences(timer, way)
    return _harm_to_whole_calls(timer, way, allowed)


def _hears_keep_alives(timer: Found, way: Way) -> bool:
    return timer.is_an_idle_proxy and way.answer is not None and way.answer.sends_keep_alives


def _hears_the_model(timer: Found, way: Way) -> bool:
    if not (timer.timer.traits.hears_bytes and way.work.streams):
        return False
    if not timer.timer.quirks.is_a_proxy:
        return True
    return way.answer is not None and way.answer.streams is not False


def _harm_to_silences(timer: Found, way: Way) -> Finding | None:
    needed_s = MAY_THINK_FOR_S if way.reference == "reasoning" else THINKS_FOR_S
    if timer.runs_out_after >= needed_s:
        return None
    cuts_off = f"{capitalised_product(timer)} {timer.timer.traits.does}"
    text = f"{cuts_off} after {its_timeout(timer)} a model that thinks in silence"
    silences = f"{seconds(THINKS_FOR_S)}, and for some models {seconds(MAY_THINK_FOR_S)}"
    detail = f"{stated(timer)}, but a stream can be silent for {silences}."
    return _finding(timer, way, text, detail, needed_s)


def _harm_to_whole_calls(timer: Found, way: Way, allowed: float) -> Finding | None:
    reference = reference_of(way)
    share = share_over(timer.runs_out_after, reference)
    if share <= allowed:
        return None
    cuts_off = timer.timer.traits.does
    text = f"{capitalised_product(timer)} {cuts_off} {calls_like(reference, share)}"
    detail = f"{stated(timer)}."
    if not way.reference:
        share_of_reasoning = share_over(timer.runs_out_after, "reasoning")
        detail += f" That also {cuts_off} {calls_like('reasoning', share_of_reasoning)}."
    return _finding(timer, way, text, detail, round_duration_above(enough_s(reference)))


def _finding(timer: Found, way: Way, text: str, detail: str, needed_s: float) -> Finding:
    innermost = way.timers[0]
    return about(
        timer,
        [] if innermost is timer else [innermost],
        way.link(None, timer),
        text=text,
        detail=detail,
        severity="error" if way.reference else "warning",
        workload="declared" if way.reference else "built-in",
        size=-timer.runs_out_after,
        mends=({timer.key(): needed_s},),
    )
