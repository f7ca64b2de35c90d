"""Advice on the progress monitor: its thresholds, and the tools that it lets poll."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from calibrate.advice.limits.decide import Limit, advise_limit
from calibrate.advice.result import Advice, Objection, Tradeoff
from calibrate.evidence.fit import Sample, fit_limit
from calibrate.evidence.healthy_turns import SortedTurns, Watched, longest_poll_s
from calibrate.evidence.samples import MIN_SAMPLES
from calibrate.model.durations import spoken
from calibrate.model.keys import DEFAULTS, value_of
from calibrate.model.settings import Settings
from calibrate.supervision.progress import STREAKS
from calibrate.text import percent

# A threshold stays this far above the longest healthy streak: one step for the warning, and one to spare.
STREAK_MARGIN = 2


def advise_monitor(turns: SortedTurns, settings: Settings) -> Iterator[Advice]:
    for name in STREAKS:
        yield _threshold(f"progress.{name}", [each.streaks[name] for each in turns.healthy], settings)
    if turns.polling_tools and turns.healthy:
        yield _polling_tools(turns, settings)
    if turns.polling_tools and (timed := [each for each in turns.healthy if each.timed]):
        yield _poll_budget(timed, turns.polling_tools, settings)


def _threshold(key: str, streaks: list[float], settings: Settings) -> Advice:
    sample = Sample.complete(streaks, "healthy turn", say="{:.0f} repeats".format)
    fit = fit_limit(sample, settings.objectives.max_cut_off, "have a streak of over")
    limit = Limit(key, trouble="a loop lasts")
    if fit.low is None:
        return advise_limit(limit, fit, settings)
    default = value_of(DEFAULTS, key)
    best = max(int(fit.low) + STREAK_MARGIN, default)
    reason = fit.reason.replace("; until then allow at least twice that", "")
    if best == default:
        reason += " The default, tuned on more runs, clears that."
    fit = replace(fit, low=fit.low + 1, best=best, reason=reason)
    return replace(advise_limit(limit, fit, settings), ample=best)


def _polling_tools(turns: SortedTurns, settings: Settings) -> Advice:
    current, proposed, allowed = settings.progress.polling_tools, turns.polling_tools, settings.objectives.max_cut_off

    @cache
    def stopped_polling(tools: tuple[str, ...]) -> float:
        """The share of healthy turns that are stopped only because a tool is missing from these."""
        if set(tools) >= set(proposed):
            return 0.0
        passing = [each for each in turns.healthy if not each.reaches(settings.progress)]
        return sum(each.with_polling(tools).reaches(settings.progress) for each in passing) / len(turns.healthy)

    def objection(other: Settings) -> Objection | None:
        share = stopped_polling(other.progress.polling_tools)
        text = f"lets the monitor stop {percent(share)} of healthy turns while they poll"
        return Objection(text, share) if share > allowed else None

    enough = len(turns.healthy) >= MIN_SAMPLES
    facts = Advice(
        key="progress.polling_tools",
        status="measured",
        samples=len(turns.healthy),
        reason="No healthy turn is stopped for calling another tool until its answer changes.",
        best=proposed,
        objection=objection if enough else None,
        tradeoff=Tradeoff("healthy turns stopped while they poll", "cut_share", stopped_polling, allowed),
    )
    if not (stopped := stopped_polling(current)):
        return facts.kept_at(current)
    new = ", ".join(proposed[len(current) :])
    reason = f"Healthy turns call {new} until the answer changes. A higher threshold would loosen every tool."
    gain = f"the monitor stops {percent(stopped)} of healthy turns while they poll, and none after"
    cost = f"a stuck poll lasts {spoken(settings.progress.poll_budget)}"
    return replace(facts, reason=reason).changed_to(proposed, gain, cost)


def _poll_budget(turns: Sequence[Watched], tools: tuple[str, ...], settings: Settings) -> Advice:
    waits = Sample.complete([longest_poll_s(each.turn, tools) for each in turns], "healthy turn")
    fit = fit_limit(waits, settings.objectives.max_cut_off, "poll with no news for over")
    return advise_limit(Limit("progress.poll_budget", trouble="a stuck poll lasts"), fit, settings)
