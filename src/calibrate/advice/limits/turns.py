"""Advice on the idle warning, the outer bounds of a turn and the progress monitor, from tool calls."""

from collections.abc import Sequence
from dataclasses import replace

from calibrate.advice.backtest import Backtested, backtest_run
from calibrate.advice.limits.fit import Sample, advise_limit
from calibrate.advice.recorded_runs import RecordedRun, RecordedTurn
from calibrate.advice.result import EARLIER_SHARE, Advice, Comparison, Section
from calibrate.advice.stats.drift import drift
from calibrate.config import Settings
from calibrate.config.durations import spoken
from calibrate.config.keys import DEFAULTS, key_named, keys_in, value_of, with_values
from calibrate.history.metrics.metric import share
from calibrate.supervision.progress import STREAKS, ProgressMonitor

# A threshold stays this far above the longest healthy streak: one step for the warning, and one to spare.
STREAK_MARGIN = 2
SHORTEST_WARNING_S = 120.0


def advise_turns(runs: Sequence[RecordedRun], settings: Settings) -> Section:
    runs = sorted(runs, key=lambda run: run.started or 0)
    most = settings.objectives.max_cut_off
    healthy = [run for run in runs if run.healthy]
    turns = [turn for run in healthy for turn in run.turns]
    section = Section()
    timed_runs = [run for run in healthy if run.started]
    if timed := [turn for run in timed_runs for turn in run.turns]:
        silences = Sample.complete([max(step.silence_s for step in turn.steps) for turn in timed], "healthy turn")
        lengths = Sample.complete([turn.active_s for turn in timed], "healthy turn")
        idle = advise_limit("session.idle_warning", silences, most, "go without a tool call for over")
        stream = advise_limit("turn.stream_timeout", silences, most, "wait on the model, streaming or not, for over")
        deadline = advise_limit("turn.deadline", lengths, most, "take over")
        section.advice += [_at_least(idle, SHORTEST_WARNING_S), _idle_after(timed, settings)]
        section.advice += [_outer_bound(stream, settings), _outer_bound(deadline, settings)]
        section.evidence = {"length of a turn": lengths, "its longest silence": silences}
        section.warnings = drift("turns", lengths.values[: lengths.split], lengths.values[lengths.split :])
    rounds = Sample.complete([len(turn.steps) for turn in turns], "healthy turn")
    cap = advise_limit("turn.max_tool_calls", rounds, most, "use over", lambda count: f"{count:.0f} rounds")
    section.advice += [_outer_bound(cap, settings), *_streaks(turns, settings)]
    section.advice = [_whole(advice) for advice in section.advice]
    if values := {advice.key: advice.value for advice in section.advice if advice.value}:
        _prove(section, runs[round(len(runs) * EARLIER_SHARE) :], settings, with_values(settings, values))
    return section


def _at_least(advice: Advice, floor: float, why: str = "") -> Advice:
    if advice.value is None or advice.value >= floor:
        return advice
    high = None if advice.high is None else max(advice.high, floor)
    return replace(advice, value=floor, high=high, reason=f"{advice.reason} {why}".strip())


def _whole(advice: Advice) -> Advice:
    if advice.value is None or key_named(advice.key).about.is_duration:
        return advice
    return replace(advice, value=int(advice.value))


def _outer_bound(advice: Advice, settings: Settings) -> Advice:
    """The monitor catches loops, so a tighter outer bound gains nothing, and could only cut good work."""
    if (current := value_of(settings, advice.key)) is not None:
        return _at_least(advice, current, "The current bound is wider, and can stay.")
    stays_off = "" if advice.value is None else " It is off, and can stay off."
    return replace(advice, reason=advice.reason + stays_off, to_write=False)


def _idle_after(turns: Sequence[RecordedTurn], settings: Settings) -> Advice:
    pauses = Sample.complete([step.silence_s for turn in turns for step in turn.steps[1:]], "pause")
    advice = advise_limit("watchdog.idle_after", pauses, settings.objectives.max_cut_off, "inside a turn last over")
    advice = _at_least(advice, settings.watchdog.idle_after, "The current value covers them.")
    ceiling = settings.objectives.max_wait / 2  # A task that is next in line waits this long for its nudge.
    if advice.high:
        advice = replace(advice, high=ceiling)
    if advice.value is None or advice.value <= ceiling:
        return advice
    reason = f"{advice.reason} Over {spoken(ceiling)} it would hold up waiting work, so it stops there."
    return replace(advice, value=ceiling, low=min(advice.low or 0, ceiling), reason=reason)


def _streaks(turns: Sequence[RecordedTurn], settings: Settings) -> list[Advice]:
    peaks = [_longest_streaks(turn, settings) for turn in turns]
    return [_streak_limit(f"progress.{name}", [peak[name] for peak in peaks], settings) for name in STREAKS]


def _longest_streaks(turn: RecordedTurn, settings: Settings) -> dict[str, int]:
    monitor = ProgressMonitor(settings.progress)
    longest = dict.fromkeys(STREAKS, 0)
    now = 0.0
    for step in turn.steps:
        now = now + step.silence_s + step.tool_s
        monitor.observe(step.round, now)
        longest = {name: max(longest[name], streak) for name, streak in monitor.streaks.items()}
    return longest


def _streak_limit(key: str, streaks: list[float], settings: Settings) -> Advice:
    sample = Sample.complete(streaks, "healthy turn")
    fit = advise_limit(key, sample, settings.objectives.max_cut_off, "have a streak over", "{:.0f}".format)
    if fit.low is None:
        return fit
    default = value_of(DEFAULTS, key)
    value = max(int(fit.low) + STREAK_MARGIN, default)
    reason = fit.reason.replace("; until then allow at least twice that", "")
    if value == default:
        reason += " The default, tuned on more runs, clears that."
    high = 3 * value if fit.high else None
    return replace(fit, value=value, low=fit.low + 1, high=high, reason=reason)


def turns_hit(results: Sequence[Backtested], action: str, detector: str | None = None) -> float | None:
    count = 0
    for run in results:
        count += len({hit.turn for hit in run.hits if hit.action == action and detector in (None, hit.detector)})
    return share(count, sum(run.turns for run in results))


def _prove(section: Section, later: Sequence[RecordedRun], current: Settings, proposed: Settings) -> None:
    no_deadline = {"session.deadline": None}  # It has a proof of its own.
    configs = [with_values(each, no_deadline) for each in (current, proposed)]
    good = [[backtest_run(run, each) for run in later if run.healthy] for each in configs]
    bad = [[backtest_run(run, each) for run in later if not run.healthy] for each in configs]
    section.proof = [Comparison("good turns cut off", "cut_share", *(turns_hit(runs, "stop") for runs in good))]
    if any(run.started for run in later):
        flagged = (turns_hit(runs, "warn", "idle_warning") for runs in good)
        section.proof.append(Comparison("good turns flagged as idle", "flagged_share", *flagged))
    if bad[0]:
        saved = (sum(run.calls_saved for run in runs) for runs in bad)
        section.proof.append(Comparison("calls saved in failed runs", "calls", *saved))
    _withdraw_harmful(section, good[-1], current)


def _withdraw_harmful(section: Section, good_runs: Sequence[Backtested], current: Settings) -> None:
    """If the proposal cuts off too many good turns, withdraw each limit that stopped one."""
    cut = turns_hit(good_runs, "stop") or 0
    if cut <= current.objectives.max_cut_off:
        return
    hits = [hit for run in good_runs for hit in run.hits]
    guilty = {hit.detector for hit in hits if hit.action == "stop"}
    keys = {key.name for key in keys_in(current) if key.about.detector in guilty}
    reason = f"No value is proposed: together, the limits cut off {cut:.1%} of the later good turns in replay."
    for index, advice in enumerate(section.advice):
        if advice.key in keys:
            section.advice[index] = Advice(advice.key, "insufficient", advice.samples, reason)
