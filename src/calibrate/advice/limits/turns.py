"""Advice on the idle warning and the bounds of a turn, from tool calls."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from calibrate.advice.backtest import Backtested, backtest_run
from calibrate.advice.limits.decide import Limit, advise_limit
from calibrate.advice.limits.streaks import advise_monitor
from calibrate.advice.result import Advice, Comparison, Look, Objection, Proof, Section, earlier_and_later
from calibrate.evidence.fit import Fit, Sample, fit_limit
from calibrate.evidence.healthy_turns import STALLED_SILENCE_S, SortedTurns, sort_turns
from calibrate.evidence.recorded_runs import RecordedRun, RecordedTurn
from calibrate.evidence.survival import tolerable_share
from calibrate.history.metrics.metric import share
from calibrate.model.durations import spoken
from calibrate.model.keys import with_values
from calibrate.model.settings import Settings
from calibrate.text import counted, percent

IDLE_WARNING = Limit("session.idle_warning", "flags", "a hang goes unreported for", least=120.0)
STREAM_TIMEOUT = Limit("turn.stream_timeout", trouble="a stalled stream lasts")
TURN_DEADLINE = Limit("turn.deadline", trouble="a runaway turn lasts")
TOOL_CAP = Limit("turn.max_tool_calls", trouble="a runaway turn lasts")
_IDLE_AFTER = Limit("watchdog.idle_after", "nudges a busy agent in", "a queued task waits")
_TURN = "healthy turn"


def in_rounds(count: float) -> str:
    return counted(round(count), "round")


def advise_turns(runs: Sequence[RecordedRun], settings: Settings) -> Section:
    if not runs:
        return Section()
    turns = sort_turns(_in_order(runs), settings.progress)
    allowed = settings.objectives.max_cut_off
    section = Section(looks=list(_looks(turns)))
    timed = [each.turn for each in turns.healthy if each.timed]
    if timed:
        silences = Sample.complete([max(step.silence_s for step in turn.steps) for turn in timed], _TURN, timed=True)
        lengths = Sample.complete([turn.active_s for turn in timed], _TURN, timed=True)
        silence = fit_limit(silences, allowed, "wait on the model, streaming or not, for over")
        length = fit_limit(lengths, allowed, "take over")
        section.advice += [
            advise_limit(IDLE_WARNING, silence, settings),
            _idle_after(timed, settings),
            advise_limit(STREAM_TIMEOUT, silence, settings),
            advise_limit(TURN_DEADLINE, length, settings),
        ]
        section.looks += _drifts({"silences in turns": silence, "lengths of turns": length})
    counts = [float(len(each.turn.steps)) for each in turns.healthy]
    rounds = fit_limit(Sample.complete(counts, _TURN, len(timed) == len(counts), in_rounds), allowed, "use over")
    section.looks += _drifts({"rounds in turns": rounds})
    section.advice += [advise_limit(TOOL_CAP, rounds, settings), *advise_monitor(turns, settings)]
    return section


def _in_order(runs: Sequence[RecordedRun]) -> list[RecordedRun]:
    return sorted(runs, key=lambda run: run.started or 0)


def _drifts(fits: dict[str, Fit]) -> list[Look]:
    return [Look("drift", subject, fit.drift) for subject, fit in fits.items() if fit.drift]


def _looks(turns: SortedTurns) -> Iterator[Look]:
    total = len(turns.healthy) + len(turns.loops) + len(turns.stalls)
    if turns.loops:
        part = len(turns.loops) / total
        rounds = in_rounds(sum(len(each.turn.steps) for each in turns.loops))
        seconds = sum(each.turn.active_s for each in turns.loops)
        cost = f"{rounds} and {spoken(seconds)}" if seconds else rounds
        message = f"{percent(part)} of {total:,} turns loop, for {cost} in all; see calibrate backtest"
        yield Look("loops", "turns", message, part)
    if turns.stalls:
        part = len(turns.stalls) / total
        lost = spoken(sum(each.turn.active_s for each in turns.stalls))
        message = f"{percent(part)} of {total:,} turns hang for over {spoken(STALLED_SILENCE_S)}, for {lost} in all"
        yield Look("hangs", "chat turns", message, part)


def _idle_after(turns: Sequence[RecordedTurn], settings: Settings) -> Advice:
    """A longer one makes work wait, so the scenarios always see its real value, and the workload cannot excuse it."""
    pauses = Sample.complete([step.silence_s for turn in turns for step in turn.steps[1:]], "pause")
    fit = fit_limit(pauses, settings.objectives.max_cut_off, "inside a turn last over")
    current, ceiling = settings.watchdog.idle_after, settings.objectives.max_wait / 2
    if (fit.best or 0) > ceiling:
        reason = f"{fit.reason} Over {spoken(ceiling)} it would hold up waiting work, so it stops there."
        fit = replace(fit, best=ceiling, low=min(fit.low or 0, ceiling), reason=reason)
    advice = replace(advise_limit(_IDLE_AFTER, fit, settings), ample=None, doubt="")
    if (objection := advice.objection) is None:
        return advice

    def unless_at_the_ceiling(other: Settings) -> Objection | None:
        return objection(other) if other.watchdog.idle_after < ceiling else None

    advice = replace(advice, objection=unless_at_the_ceiling)
    if settings.supervisor == "calibrate":
        reason = f"{fit.reason} Our watchdog sees on the screen that an agent is thinking, so a pause brings no nudge."
        advice = replace(advice, reason=reason, objection=None)
    is_lowered = advice.action == "change" and advice.value < current
    if is_lowered or (advice.objection and current < ceiling):
        return advice
    low, high = min(advice.low or 0, current), advice.high and max(advice.high, current)
    return replace(advice, low=low, high=high).kept_at(current)


def prove_turns(runs: Sequence[RecordedRun], settings: Settings) -> Proof:
    earlier, later = earlier_and_later(_in_order(runs))
    section = advise_turns(earlier, settings)
    if not any(advice.key == TOOL_CAP.key and advice.value for advice in section.advice):
        return Proof()  # The earlier turns are too few to fit a limit to.
    current = with_values(settings, {"session.deadline": None})  # It has a proof of its own.
    configs = (current, with_values(current, section.values))
    healthy = {id(each.turn) for each in sort_turns(later, configs[-1].progress).healthy}
    good_runs = [replace(run, turns=[turn for turn in run.turns if id(turn) in healthy]) for run in later]
    good = [[backtest_run(run, each) for run in good_runs] for each in configs]
    tolerable = tolerable_share(settings.objectives.max_cut_off, len(healthy))
    now, then = (_turns_hit(results, "stop") for results in good)
    lines = [Comparison("good turns cut off", "cut_share", now, then, tolerable)]
    if any(run.started for run in later):
        now, then = (_turns_hit(results, "warn", "idle_warning") for results in good)
        lines.append(Comparison("good turns flagged as idle", "flagged_share", now, then, tolerable))
        now, then = (_long_silences(good_runs, each.turn.stream_timeout) for each in configs)
        lines.append(Comparison("good turns that outwait the stream timeout", "cut_share", now, then, tolerable))
        lines.append(Comparison("a stalled stream lasts", "stall_s", *(each.turn.stream_timeout for each in configs)))
    if failed := [run for run in later if not run.healthy]:
        saved = (sum(backtest_run(run, each).calls_saved for run in failed) for each in configs)
        lines.append(Comparison("calls saved in failed runs", "calls", *saved))
    return Proof(section.values, lines)


def _turns_hit(results: Sequence[Backtested], action: str, detector: str | None = None) -> float | None:
    count = 0
    for run in results:
        count += len({hit.turn for hit in run.hits if hit.action == action and detector in (None, hit.detector)})
    return share(count, sum(run.turns for run in results))


def _long_silences(runs: Sequence[RecordedRun], limit: float | None) -> float | None:
    silences = [max(step.silence_s for step in turn.steps) for run in runs for turn in run.turns]
    return share(sum(limit is not None and silence >= limit for silence in silences), len(silences))
