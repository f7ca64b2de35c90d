"""What the evidence could not show. None of it is a fault of the config."""

from collections.abc import Iterator
from statistics import median

from calibrate.evidence.timers.logged import JUST_OVER, Logged
from calibrate.evidence.timers.need import percentiles_of
from calibrate.model.durations import spoken
from calibrate.model.timers.tree import timeout_key
from calibrate.rules.case import Case
from calibrate.rules.finding import Finding
from calibrate.rules.registry import timer_rule
from calibrate.sources.fields import GRACE, PRE_STOP, PRE_STOP_COMMAND
from calibrate.text import counted, percent

_SURELY_ENOUGH = 8  # Times the limit at which logged calls were cut off.
ENOUGH_JOBS = 3  # Times the jobs in which one may be cut off. Fewer cannot show that a tree is safe.


@timer_rule("warning")
def in_doubt(case: Case) -> Iterator[Finding]:
    """The evidence cannot show that a timeout is long enough."""
    for name, timer in case.tree.items():
        if name not in case.needs or not timer.timeout or timer.is_kept_alive or name in case.culprits:
            continue
        if case.is_too_short(name) and not case.has_a_percentile_at_its_limit(name):
            continue
        if why := doubt(case, name):
            text, detail = f"{case.timeout(name)} may be too low", f"{why}."
            yield Finding(setting=timeout_key(name), text=text, detail=detail, workload=case.basis, is_harm=False)


def doubt(case: Case, name: str) -> str:
    """Why the evidence cannot show that this timer's limit is long enough, or nothing if it can."""
    need, logged, limit = case.needs[name], case.evidence.logged.get(name), case.tree[name].runs_out_after
    allowed = case.evidence.objectives.max_omitted if case.tree.optional_part(name) else case.allowed
    for work, by_silence in case.evidence.series_inside(name, case.tree):
        if why := work.doubt(by_silence, limit):
            return why
        if why := _hung_or_slow(case.evidence.logged[work.name], work.series.name, limit, allowed):
            return why
    if case.has_a_percentile_at_its_limit(name):
        return "Its last percentile equals it, so the slowest calls were cut off, and what they need is not known"
    if logged is None:
        return _past_the_percentiles(case, name, allowed)
    if need.hides_its_tail(allowed) and limit < _SURELY_ENOUGH * logged.cut_at:
        cut = f"{counted(len(logged.slow), 'call')} were cut off at {spoken(logged.cut_at)}"
        return f"{cut}, so the log cannot show what they need"
    if logged.killed > allowed * logged.attempts:
        return (
            f"{counted(logged.killed, 'job')} were killed in a long silence, and are taken for hangs; they may be slow"
        )
    if why := _hung_or_slow(logged, "its calls", limit, allowed):
        return why
    jobs, longest_s = case.evidence.sample_size(case.root), need.seconds[-1]
    if jobs < ENOUGH_JOBS / allowed and limit < 2 * longest_s:
        return (
            f"{counted(int(jobs), 'job')}, which need up to {spoken(longest_s)}, are too few to show that it is enough"
        )
    return ""


def _hung_or_slow(logged: Logged, calls: str, limit_s: float, allowed: float) -> str:
    share = len(logged.maybe_slow) / max(logged.attempts, 1)
    if share <= allowed or limit_s > JUST_OVER * median(logged.maybe_slow):
        return ""
    cut = f"{percent(share)} of {calls} were cut off, long after the rest ended"
    return f"{cut}. They are hangs or a slower kind of work; a longer limit, tried once, will tell"


def _past_the_percentiles(case: Case, name: str, allowed: float) -> str:
    for inner in case.tree.within(name):
        declared, calls = percentiles_of(inner, case.tree), max(case.tree.calls_in_a_job(inner), 1)
        if declared is None or inner in case.evidence.logged or declared.unknown_share * calls <= allowed:
            continue
        likely_s = case.needs[name].quantile(0.5) + declared.extrapolated(1 - allowed / calls)
        if case.tree[name].runs_out_after < likely_s:
            slowest = f"the slowest {percent(declared.unknown_share)} of the calls of {inner}"
            return f"Of {slowest}, the percentiles say only that they need over {spoken(declared.last)}"
    return ""


@timer_rule("warning")
def unmatched(case: Case) -> Iterator[Finding]:
    """The logs lack an innermost timer's calls, or do not show how many a job makes."""
    tree, evidence = case.tree, case.evidence
    if evidence.calls is None or not (evidence.calls or evidence.series or case.config.has_only_timers):
        return
    for name, timer in tree.items():
        load = tree.loads[name]
        if name in evidence.logged:
            if timer.inside and not (load.calls or evidence.recorded or tree[timer.inside].quirks.is_client):
                key, text = f"timers.{name}.calls", f"The logs do not show how many calls of {name} a job makes"
                yield Finding(
                    setting=key, text=text, detail=f"1 is assumed; set {key}.", severity="note", is_harm=False
                )
        elif any(each in evidence.series_work for each in tree.around(name)):
            continue  # The series has the time of a whole request, and so was never meant for what is inside it.
        elif not tree.children(name) and not (timer.quirks.waits_for_a_human and load.takes):
            count = evidence.thin.get(name)
            lack = f"only {count} healthy calls of {name}" if count else f"no call that matches {name}"
            instead = "Its declared work stands in." if load.takes else "Its work is unknown."
            yield Finding(setting=f"timers.{name}.match", text=f"The logs have {lack}", detail=instead, is_harm=False)


@timer_rule("warning")
def pre_stop(case: Case) -> Iterator[Finding]:
    """A `preStop` hook sleeps for an unknown time, or may already drain the worker while it sleeps."""
    for name, timer in case.tree.items():
        key, fields = timeout_key(name), case.config.fields_of(name)
        if case.names.of(key) != GRACE or PRE_STOP not in fields:
            continue
        if fields[PRE_STOP].value is None:
            text = f"The sleep of preStop is unknown, so jobs may get less than all of {GRACE}"
            detail = f"Give it as a number, or give {name} `drains_in_pre_stop = true` if jobs drain meanwhile."
        elif PRE_STOP_COMMAND in fields and timer.drains_in_pre_stop is None:
            text = "Does preStop tell the worker to drain before it sleeps?"
            detail = f"Its sleep was taken off the grace period. Give {name} `drains_in_pre_stop = true`, or false."
        else:
            continue
        yield Finding(setting=key, text=text, detail=detail, is_harm=False)
