"""From a fitted limit to a decision about the current one."""

from dataclasses import dataclass, replace
from functools import partial

from calibrate.advice.result import Advice, Objection, Tradeoff
from calibrate.evidence.fit import Fit
from calibrate.model.keys import DEFAULTS, is_missing_entry, key_named, value_of
from calibrate.model.settings import Settings
from calibrate.text import counted, percent

SLACK = 2  # A safe limit stays while it is within this many times the fitted one.


@dataclass(frozen=True)
class Limit:
    """A setting that bounds work, and how to speak of it."""

    key: str
    does: str = "cuts off"  # To the work that reaches it.
    trouble: str = "a hang lasts"  # What goes on until it is reached.
    least: float = 0  # No lower value is proposed.
    written_while_off: bool = False


def advise_limit(limit: Limit, fit: Fit, settings: Settings) -> Advice:
    facts = Advice(key=limit.key, status=fit.status, samples=len(fit.sample), reason=fit.reason)
    if fit.best is None:
        return facts
    best = max(fit.best, limit.least)
    longest = float(fit.sample.values.max())
    facts = replace(
        facts,
        best=_typed(limit, best),
        low=fit.low,
        high=SLACK * best if fit.status == "measured" else None,
        ample=SLACK * best,
        objection=partial(_objection, limit, fit),
        tradeoff=Tradeoff(
            f"{fit.sample.noun}s that it {limit.does}",
            "cut_share",
            fit.sample.share_reaching,
            fit.allowed,
            (float(fit.sample.values.min()), longest),
        ),
    )
    return _decided(facts, limit, fit, settings)


def _decided(facts: Advice, limit: Limit, fit: Fit, settings: Settings) -> Advice:
    current, best = value_of(settings, limit.key), facts.best
    if current is None:
        gain = f"{limit.trouble} at most {fit.sample.say(best)}"
        cost = f"it {limit.does} {_share(fit, best)}"
        to_write = limit.written_while_off and fit.status == "measured"
        return replace(facts, action="optional", value=best, gain=gain, cost=cost, to_write=to_write)

    facts = replace(facts, doubt=_doubt(fit, current))
    cuts_slow_work = fit.is_censored and current < best and not is_missing_entry(settings, limit.key)
    if _objection(limit, fit, settings) or cuts_slow_work:
        return _raised(facts, limit, fit, current)
    if not fit.shows_safe(current):
        return replace(facts, value=best)
    # A default rests on more work than one log holds, so a wide limit is never brought below it.
    tightest = max(best, value_of(DEFAULTS, limit.key) or 0)
    if fit.status == "measured" and current > SLACK * tightest:
        return _lowered(facts, limit, fit, current, _typed(limit, tightest))
    high = facts.high and max(facts.high, current)
    return replace(facts, low=min(facts.low or 0, current), high=high).kept_at(current)


def _raised(facts: Advice, limit: Limit, fit: Fit, current: float) -> Advice:
    say, best = fit.sample.say, facts.best
    if fit.is_censored:
        gain = f"{percent(float(fit.sample.cut_off.mean()))} of {fit.sample.noun}s were cut off and look slow, not hung"
    else:
        gain = f"it {limit.does} {_share(fit, current)} today, and {percent(fit.sample.share_reaching(best))} after"
    cost = f"{limit.trouble} {say(best)}, not {say(current)}"
    return facts.changed_to(best, gain, cost)


def _lowered(facts: Advice, limit: Limit, fit: Fit, current: float, value: float) -> Advice:
    gain = f"{limit.trouble} {fit.sample.say(value)}, not {fit.sample.say(current)}"
    cost = f"it {limit.does} {_share(fit, value)}"
    high = max(facts.high or 0, value)
    return replace(facts, high=high).changed_to(value, gain, cost)


def _objection(limit: Limit, fit: Fit, settings: Settings) -> Objection | None:
    value = value_of(settings, limit.key)
    if not fit.is_unsafe(value, one_of_many=is_missing_entry(settings, limit.key)):
        return None
    share = fit.sample.share_reaching(value)
    if share > fit.allowed:
        against = f"and objectives.max_cut_off allows {percent(fit.allowed)}"
    else:
        against = f"too near the {percent(fit.allowed)} allowed for {len(fit.sample):,} of them to show that it is safe"
    return Objection(f"{limit.does} {_share(fit, value)}, {against}", share)


def _doubt(fit: Fit, current: float) -> str:
    sample = fit.sample
    if fit.is_censored:
        share = percent(float(sample.cut_off.mean()))
        return f"{share} of {sample.noun}s were cut off, so the log cannot show that it is long enough"
    if fit.shows_safe(current):
        return ""
    longest = sample.say(float(sample.values.max()))
    return f"{counted(len(sample), sample.noun)} of up to {longest} are too few to show that it is long enough"


def _share(fit: Fit, limit: float) -> str:
    return f"{percent(fit.sample.share_reaching(limit))} of {fit.sample.noun}s"


def _typed(limit: Limit, value: float) -> float:
    return float(value) if key_named(limit.key).about.is_duration else int(value)
