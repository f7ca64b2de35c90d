"""What the timers do to healthy work, found by replay."""

from collections.abc import Iterator
from dataclasses import replace
from math import ceil, inf

from calibrate.evidence.timers.replay import Harm
from calibrate.history.metrics.timers import metrics_of
from calibrate.model.durations import exact, spoken
from calibrate.model.timers.tree import timeout_key
from calibrate.rules.case import Case
from calibrate.rules.finding import Finding
from calibrate.rules.registry import timer_rule
from calibrate.supervision.worst_case import WorstCase
from calibrate.text import percent

_FULL, _BUSY = 0.95, 0.7  # Of the time of workers: what is too much, and what a remedy aims for.
_OF_THE_LAST, _OF_AN_EARLIER = 0.1, 0.5  # The share of its calls that an alternative may cut off.
_ALIKE = 1.2  # Two shares within this factor are told as one.


@timer_rule("error")
def healthy_jobs(case: Case) -> Iterator[Finding]:
    """Over `objectives.max_cut_off` of healthy jobs are cut off, or run twice."""
    harm = case.harm
    if harm is None or not harm.is_too_much:
        return
    pools = [name for name, timer in case.tree.items() if timer.workers]
    overloaded = [name for name in pools if _workers_needed(case, name)]
    if overloaded or not case.culprits:  # Waits for a worker make every outer timer look short.
        yield from _for_want_of_workers(case, harm, overloaded or pools)
        return
    for name in case.culprits:
        kind, share = case.tree[name].traits, case.jobs_harmed_by(name)
        if len(case.culprits) == 1:
            text = _said(harm)
        else:
            text = f"{percent(share)} of healthy jobs need more than {name} allows, and {kind.harm}"
        detail = _against_its_work(case, name)
        finding = Finding(setting=timeout_key(name), text=text, detail=detail, size=share, workload=case.basis)
        yield _within_intervals(finding, case, name, "healthy jobs")


def _within_intervals(finding: Finding, case: Case, name: str, whom: str) -> Finding:
    """A series with intervals gives the most harm that there can be. Only the least makes an error."""
    series, timer = case.evidence.series_inside(name, case.tree), case.tree[name]
    if case.at_least is None or not series:
        return finding
    least, most = case.at_least.jobs_harmed_by(name), finding.size
    is_sure = least > case.allowed or bool(least and name in case.at_least.culprits and most <= _ALIKE * least)
    if open_end := case.open_end(name):
        text, way_out = f"At least {percent(least)} of {whom} {timer.traits.harm}", f"{open_end}."
        finding = replace(finding, text=text, detail=f"{case.timeout(name)}.", way_out=way_out)
    elif most > _ALIKE * least:
        finding = replace(finding, text=f"Between {percent(least)} and {percent(most)} of {whom} {timer.traits.harm}")
    if is_sure:
        return finding
    work, by_silence = series[0]
    text = finding.text if least else f"Up to {percent(most)} of {whom} {timer.traits.harm}"
    detail = f"{case.timeout(name)}. {work.too_coarse(by_silence, timer.runs_out_after)}."
    return replace(finding, severity="warning", text=text, detail=detail)


def _for_want_of_workers(case: Case, harm: Harm, pools: list[str]) -> Iterator[Finding]:
    for name in pools:
        key, workers = f"timers.{name}.workers", case.tree[name].workers or 1
        yield Finding(
            setting=key,
            text=_said(harm),
            detail=f"{case.names.current(key)} keeps them waiting.",
            size=harm.share,
            workload=case.basis,
            mends=({key: _workers_needed(case, name) or 2 * workers},),
        )
    if not pools:
        yield Finding(setting=timeout_key(case.root), text=_said(harm), size=harm.share, workload=case.basis)


def _said(harm: Harm) -> str:
    shares = [(harm.cut_off, "are cut off"), (harm.duplicated, "run twice")]
    text = ", and ".join(f"{percent(share)} of healthy jobs {happens}" for share, happens in shares if share)
    if harm.share > harm.allowed:
        return text
    return f"{text}, too near the {percent(harm.allowed)} allowed for {harm.jobs:,} jobs to show that it is safe"


def _against_its_work(case: Case, name: str) -> str:
    tree, need = case.tree, case.needs[name]
    share = 0.99 if need.quantile(0.99) >= tree[name].runs_out_after else 0.999
    need_s = f"{spoken(need.quantile(share))} (p{100 * share:g})"
    if need.is_a_lower_bound(share):
        need_s = f"{spoken(need.known_up_to)} or more"
    is_a_job = need.in_a_job == 1 and tree.is_around_a_job(name) and not tree[name].quirks.is_client
    one = "a job" if is_a_job else "a call"
    does = "is silent for" if tree[name].traits.hears_bytes else "takes"
    worst_s = WorstCase(tree, one_delivery=True).work_s(name)
    if not tree[name].traits.cancels and need.quantile(share) < worst_s < inf:
        need_s += f" and may run for {spoken(worst_s)}"
    sentences = [f"{case.timeout(name)}, but {one} {does} up to {need_s}."]
    for work, _ in case.evidence.series_inside(name, tree):
        if (inner := case.needs.get(work.name)) and inner.is_a_lower_bound(share):
            sentences = [f"{case.timeout(name)}, and they were still at work after {spoken(inner.known_up_to)}."]
    if need.in_a_job > 1:
        reaching = percent(need.share_over(tree[name].timeout))
        sentences.append(f"{reaching} of calls reach it, and a job makes {round(need.in_a_job, 1):g}.")
    is_a_question = all(tree[each].streams is None for each in tree.within(name))
    if tree[name].traits.hears_bytes and tree.children(name) and tree.is_silent(name) and is_a_question:
        sentences.append("If the handler sends bytes as it works, give it `streams = true`.")
    logged = case.evidence.logged.get(name)
    if logged and logged.suspected_timeout:
        earlier = exact(logged.suspected_timeout)
        sentences.append(
            f'If the limit was {earlier} when the logs were written, give {name} `logged_under = "{earlier}"`.'
        )
    return " ".join(sentences)


@timer_rule("error")
def rollout(case: Case) -> Iterator[Finding]:
    """A rollout kills over `objectives.max_cut_off` of the healthy jobs that are running."""
    for name, timer in case.tree.items():
        if timer.traits.starts_at_a_rollout and (share := case.jobs_harmed_by(name)) > case.allowed:
            text, detail = f"A rollout kills {percent(share)} of running jobs", _against_its_work(case, name)
            finding = Finding(setting=timeout_key(name), text=text, detail=detail, size=share, workload=case.basis)
            yield _within_intervals(finding, case, name, "running jobs")


@timer_rule("error")
def omitted(case: Case) -> Iterator[Finding]:
    """Over `objectives.max_omitted` of an optional timer's calls are left out."""
    tree, most = case.tree, case.evidence.objectives.max_omitted
    for name in tree:
        if not (tree[name].optional and name in case.needs):
            continue
        share = metrics_of(case.replays.tallies(tree.under(name), repeats=True)[name], ())["failed_share"] or 0.0
        if share <= most:
            continue
        text = f"{name} is left out of {percent(share)} of its calls, and objectives.max_omitted allows {percent(most)}"
        shortest = max(tree.within(name), key=case.calls_cut_by)
        if case.calls_cut_by(shortest):
            detail = _against_its_work(case, shortest)
            yield Finding(setting=timeout_key(shortest), text=text, detail=detail, size=share, workload=case.basis)
        else:
            detail, way_out = "Its calls hang or fail, and no limit is to blame.", f"Mend {name}, or retry its calls."
            key = tree.count_key(name)
            yield Finding(setting=key, text=text, detail=detail, size=share, workload=case.basis, way_out=way_out)


@timer_rule("warning")
def short_fallback(case: Case) -> Iterator[Finding]:
    """The last fallback would cut off over a tenth of its calls, or an earlier alternative over half."""
    tree = case.tree
    for alternative in (each for each in tree if len(tree.alternatives(each)) > 1):
        is_last = tree.alternatives(alternative)[-1] == alternative
        for name in tree.within(alternative):
            share = case.calls_cut_by(name)
            if share > (_OF_THE_LAST if is_last else _OF_AN_EARLIER) and name not in case.culprits:
                text = f"{percent(share)} of the healthy calls of {name} are cut off"
                text = f"When it is needed as a fallback, {text}" if is_last else f"{text}, and go to its fallback"
                detail = _against_its_work(case, name)
                yield Finding(setting=timeout_key(name), text=text, detail=detail, size=share, workload=case.basis)


@timer_rule("warning")
def too_few_workers(case: Case) -> Iterator[Finding]:
    """Jobs come faster than they can be done."""
    for name in case.tree:
        if needed := _workers_needed(case, name):
            key, busy = f"timers.{name}.workers", _busy_workers(case, name)
            detail = f"{case.names.current(key)}, but their work keeps {busy:.1f} workers busy."
            yield Finding(setting=key, text="Jobs pile up", detail=detail, workload=case.basis, mends=({key: needed},))


def _busy_workers(case: Case, name: str) -> float:
    """With the healthy work alone."""
    unlimited = case.tree.with_timers({each: {"timeout": None} for each in case.tree})
    tally = case.replays.tallies(unlimited.without_trouble())[name]
    return tally.busy_s / tally.span_s if tally.span_s else 0.0


def _workers_needed(case: Case, name: str) -> int | None:
    """If it has too few."""
    workers = case.tree[name].workers
    if workers and (busy := _busy_workers(case, name)) > _FULL * workers:
        return ceil(busy / _BUSY)
    return None
