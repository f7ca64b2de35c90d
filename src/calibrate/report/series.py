"""What a report says of histograms, access logs and load tests: which timer each series was given to."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf
from typing import TYPE_CHECKING, Any

from calibrate.evidence.timers.evidence import ON_ITS_WAY, SeriesUse
from calibrate.model.durations import spoken
from calibrate.report.document import Block, Findings, Report, Text
from calibrate.text import counted, percent, some_of

if TYPE_CHECKING:
    from calibrate.logs.series import Series

MOST_SHOWN, MOST_NAMED = 4, 2


def with_series(report: Report, series: Sequence["Series"], uses: Sequence[SeriesUse], whole: bool = False) -> Report:
    """Unless `whole`, it shows only those that were judged. The data is always whole."""
    if not series:
        return report
    by_series: dict[Series, list[SeriesUse]] = {each: [] for each in sorted(series, key=lambda each: -each.calls)}
    for use in uses:
        by_series[use.series].append(use)
    judged = [each for each, its in by_series.items() if any(use.is_judged for use in its)]
    unmatched = [each for each, its in by_series.items() if not its]
    shown = [*judged, *(each for each in by_series if each not in judged)] if whole else judged[:MOST_SHOWN]
    blocks: list[Block] = [Findings([_row(each, by_series[each]) for each in shown])] if shown else []
    sentences = []
    if not whole and (others := len(series) - len(shown) - len(unmatched)):
        sentences.append(f"{others:,} more series found a timer, which goes by its hardest; --all lists them.")
    if not whole and unmatched:
        sentences.append(f"No timer takes {some_of([each.name for each in unmatched], MOST_NAMED)}.")
    blocks += [Text(" ".join(sentences))] if sentences else []
    data = {**report.data, "series": [_data(each, its) for each, its in by_series.items()]}
    return replace(report, blocks=[*report.blocks, *blocks], data=data)


def _row(series: "Series", uses: Sequence[SeriesUse]) -> tuple[str, str, list[str]]:
    facts, p99 = counted(series.calls, series.noun), _interval(*series.succeeded.around(0.99))
    if cut_share := max((use.cut_share for use in uses), default=0):
        facts += f", of which {percent(cut_share)} were cut off" + f"; the rest have a p99 of {p99}" * (cut_share < 1)
    elif series.succeeded.total:
        facts += f", with a p99 of {p99}"
    by_reason: dict[str, dict[str, None]] = {}
    for use in uses:
        by_reason.setdefault(use.by, {})[use.timer] = None
    others = {name for name in by_reason.pop(ON_ITS_WAY, ()) if all(name not in each for each in by_reason.values())}
    went = [f"It goes to {some_of(list(timers), 3)}, {by}." for by, timers in by_reason.items()]
    went += [f"Its {series.noun}s pass through {counted(len(others), 'other timer')}."] * bool(others)
    return "SERIES", f"{series.name}: {facts}", went or ["No timer takes it."]


def _interval(low: float, high: float) -> str:
    if high == inf:
        return f"over {spoken(low)}"
    return " to ".join(dict.fromkeys(map(spoken, (low, high))))


def _data(series: "Series", uses: Sequence[SeriesUse]) -> dict[str, Any]:
    low, high = series.succeeded.around(0.99)
    timers: dict[str, dict[str, object]] = {}
    for use in sorted(uses, key=lambda use: use.by == ON_ITS_WAY):
        timers.setdefault(use.timer, {"name": use.timer, "by": use.by, "judged": use.is_judged})
    return {
        **{key: getattr(series, key) for key in ("name", "source", "model", "route", "upstream", "calls")},
        "files": list(series.files),
        "p99_s": [low, high if high < inf else None],
        "timers": list(timers.values()),
    }
