"""The timers' part of `calibrate suggest`: the advice, what to look at, and the proof."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from calibrate.advice.result import Advice, Comparison, Look, Proof, Section, earlier_and_later
from calibrate.drafts.draft import draft_from_logs
from calibrate.evidence.survival import tolerable_share
from calibrate.evidence.timers.evidence import Evidence, SeriesUse
from calibrate.evidence.timers.gathering import evidence_on
from calibrate.evidence.timers.need import share_at_its_limit
from calibrate.evidence.timers.observed import with_calls
from calibrate.evidence.timers.replay import Done, Replays
from calibrate.evidence.timers.series_work import SeriesWork
from calibrate.history.metrics.timers import timer_metrics
from calibrate.logs.tables import Logs
from calibrate.model.durations import exact, spoken
from calibrate.model.keys import value_of
from calibrate.model.loader import Config
from calibrate.model.names import Names
from calibrate.model.timers.tree import is_timeout_key, timeout_key, timer_of
from calibrate.rules.case import Case
from calibrate.rules.finding import Values
from calibrate.rules.trials import Trials
from calibrate.search.advise import Adviser
from calibrate.sim.sweep import Sweep
from calibrate.text import counted, percent
from calibrate.verdict.scales import Scales
from calibrate.verdict.summary import TimerSummary, summaries
from calibrate.verdict.timers import TreeJudge, tree_judges

_MOSTLY, _MANY_CUT_OFF = 0.8, 0.01
_COARSE = 1.9  # Times its lower end.
_NEAR = 1.5  # Values that differ by no more than this factor are near each other.


@dataclass(frozen=True)
class TimerAdvice:
    """`needed` are the remedies of `check`. `on_record` lets the new config read the same logs right."""

    section: Section = field(default_factory=Section)
    proof: Proof = field(default_factory=Proof)
    needed: Values = field(default_factory=dict)
    on_record: Values = field(default_factory=dict)
    summaries: Sequence[TimerSummary] = ()
    series: Sequence[SeriesUse] = ()
    draft: str = ""  # The TOML of the timers that were advised on, where the config declares none.


def advise_timers(
    config: Config, logs: Logs | None, seed: int = 0, prove: bool = True, done: Done | None = None
) -> TimerAdvice:
    judges = tree_judges(config, logs, Scales(config.plan.waive), Trials(Sweep(first_seed=seed)), done=done)
    evidence, advice = judges[0].case.evidence, _advice_of(judges)
    proof = _proof(evidence, config, seed) if prove else Proof()
    looks = [*_redesigns(judges), *_looks(evidence, advice), *_unsteady(advice, proof, config)]
    hid_hangs = [name for name, each in evidence.logged.items() if each.hidden_timeout == evidence.tree[name].timeout]
    changes = _changes_in(advice)
    at_its_limit = [name for name in evidence.tree if share_at_its_limit(name, evidence.tree)]
    met_the_limit = hid_hangs + [name for name in at_its_limit if not evidence.tree.loads[name].logged_under]
    changed = [name for name in met_the_limit if timeout_key(name) in changes]
    return TimerAdvice(
        section=Section(advice, looks),
        proof=proof,
        needed={key: value for judge in judges for key, value in judge.remedies().values.items()},
        on_record={f"timers.{name}.logged_under": evidence.tree[name].timeout for name in changed},
        summaries=[each for judge in judges for each in summaries(judge.case)],
        series=evidence.series,
    )


def advise_a_draft(config: Config, logs: Logs, seed: int = 0) -> TimerAdvice:
    """Nothing is known of the real values, so each fitted one is optional, and none is written."""
    draft = draft_from_logs(logs.calls, logs.series)
    found, advice = advise_timers(draft.as_config(config), logs, seed), []
    for each in found.section.advice:
        name = timer_of(each.key) or ""
        if each.key == timeout_key(name) and each.best:
            value = each.value if each.action in ("change", "optional") and each.value > each.best else each.best
            reason = "fitted to the log" if each.status == "measured" else "at least; the log cannot show more"
            draft.guess(name, "timeout", exact(value), reason)
            gain, cost = f"a hang lasts at most {spoken(value)}", "in the drafted tree"
            advice.append(replace(each, action="optional", value=value, gain=gain, cost=cost, to_write=False))
        elif each.key == timeout_key(name):
            advice.append(each)
    # The draft's present values are a preset's, and not the user's.
    proof = replace(found.proof, lines=[replace(line, current=None) for line in found.proof.lines])
    section = Section(advice, [*_cut_offs(found.series), *found.section.looks])
    return TimerAdvice(section, proof, series=found.series, draft=draft.as_toml())


def _cut_offs(uses: Sequence[SeriesUse]) -> Iterator[Look]:
    for use in uses:
        if use.is_judged and use.cut_share > _MANY_CUT_OFF:
            message = f"{percent(use.cut_share)} of {use.series.name} were cut off, by a limit that was not given"
            yield Look("design", use.timer, f"{message}; name the folder that holds it with --config", use.cut_share)


def _advice_of(judges: Sequence[TreeJudge]) -> list[Advice]:
    return [each for judge in judges for each in Adviser(judge.case, judge.search, judge.remedies()).advice()]


def _changes_in(advice: Sequence[Advice]) -> dict[str, float]:
    return {each.key: each.value for each in advice if each.to_write}


def _redesigns(judges: Sequence[TreeJudge]) -> Iterator[Look]:
    for judge in judges:
        for finding in judge.errors():
            if finding.way_out:
                yield Look("design", judge.case.names.of(finding.setting), f"{finding.text}. {finding.way_out}")


def _looks(evidence: Evidence, advice: Sequence[Advice]) -> Iterator[Look]:
    values = {each.key: each.value for each in advice}
    for name, logged in evidence.logged.items():
        if logged.hangs:
            share = logged.hangs / logged.attempts
            message = f"{percent(share)} of its attempts hang ({logged.hangs:,}), and a longer limit will not help"
            if 2 * len(logged.maybe_slow) > logged.hangs:
                message = f"{percent(share)} of its calls look like hangs; try a longer limit once to be sure"
            elif logged.hidden:
                timeout = spoken(logged.hidden_timeout)
                message += f"; {logged.hidden:,} are hidden inside calls that succeeded after a timeout of {timeout}"
            yield Look("hangs", name, message, share)
        if work := evidence.series_work.get(name):
            yield from _of_coarse_intervals(work, name, values.get(timeout_key(name)))
        elif values.get(timeout_key(name)) and not evidence.tree.children(name):
            slowest = sorted(logged.seconds, key=logged.seconds.__getitem__)[-max(len(logged.seconds) // 100, 10) :]
            ((slow_name, count),) = Counter(call.name for call in slowest).most_common(1)
            its_share = sum(call.name == slow_name for call in logged.seconds) / len(logged.seconds)
            if count >= _MOSTLY * len(slowest) and its_share < 1 / 3:
                message = f"{slow_name} makes its slowest calls and only {percent(its_share)} of all; give it a timer"
                yield Look("mixed", name, f"{message} of its own")
    if evidence.loops:
        message = f"{counted(evidence.loops, 'job')} loop, and raise no limit; `calibrate backtest` lists them"
        yield Look("loops", "loops", message)


def _of_coarse_intervals(work: SeriesWork, name: str, value: float | None) -> Iterator[Look]:
    low, high = work.whole.around(1 - work.allowed)
    if value and _COARSE * low < high <= value:
        slowest = f"the slowest {percent(work.allowed)} begin somewhere between {spoken(low)} and {spoken(high)}"
        yield Look("coarse", name, f"{work.series.name} is coarse: {slowest}, so a lower limit may be safe too")


def _unsteady(advice: Sequence[Advice], proof: Proof, config: Config) -> Iterator[Look]:
    whole = _changes_in(advice)
    for key in {**whole, **proof.values} if proof.lines else ():
        earlier, now = (each.get(key, value_of(config.settings, key)) for each in (proof.values, whole))
        if is_timeout_key(key) and earlier and now and not 1 / _NEAR <= earlier / now <= _NEAR:
            message = (
                f"the tail is too thin to know: the earlier part of the log gives {spoken(earlier)}, and all of it"
            )
            yield Look("thin", Names(config).of(key), f"{message} {spoken(now)}; measure for longer")


def _proof(evidence: Evidence, config: Config, seed: int) -> Proof:
    """A log with no times is taken in its order. Each job is on one side, with all its calls."""
    calls = evidence.calls or ()
    jobs = sorted((call for call in calls if not call.parent), key=lambda call: call.timestamp or 0)
    early_jobs, declared = set(earlier_and_later(jobs)[0]), evidence_on(config, None)
    earlier = with_calls(declared, [call for call in calls if call.job in early_jobs])
    later = with_calls(declared, [call for call in calls if call.job not in early_jobs])
    roots = earlier.jobs_seen.keys() & later.jobs_seen.keys()
    judges = [
        TreeJudge(case, Scales(config.plan.waive))
        for case in Case.each_of(config, Replays(earlier, seed))
        if case.root in roots
    ]
    values, lines = _changes_in(_advice_of(judges)), []
    for case in (each for each in Case.each_of(config, Replays(later, seed)) if each.root in roots):
        lines += _compared(
            case, case.with_values({key: each for key, each in values.items() if timer_of(key) in case.tree})
        )
    return Proof(values, lines)


def _compared(current: Case, proposed: Case) -> list[Comparison]:
    root, replays = current.root, current.replays
    before, after = (replays.harm(case.tree).share for case in (current, proposed))
    tolerable = tolerable_share(current.allowed, current.evidence.jobs_seen[root])
    lines = [
        Comparison(f"healthy jobs of {root} that are cut off or repeated", "harmed_share", before, after, tolerable)
    ]
    old, new = (timer_metrics(replays.tallies(case.tree, repeats=True), ()) for case in (current, proposed))
    for what, metric in (("jobs of {} that fail", "failed_share"), ("mean time of a job of {}", "time_mean_s")):
        lines.append(Comparison(what.format(root), metric, old[f"{metric}:{root}"], new[f"{metric}:{root}"]))
    return lines
