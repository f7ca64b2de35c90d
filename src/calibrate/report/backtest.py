"""The report of `calibrate backtest`."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from calibrate.advice.backtest import Backtested
from calibrate.report.document import Block, Heading, Report, Table, Text
from calibrate.text import counted

MOST_ROWS = 40


def backtest_report(runs: Sequence[Backtested]) -> Report:
    by_outcome: dict[str, list[Backtested]] = {}
    for run in runs:
        by_outcome.setdefault(run.outcome or "unknown", []).append(run)
    summary = {
        outcome: {
            "runs": len(group),
            "stopped": sum(run.stopped for run in group),
            "warned": sum(bool(run.hits) and not run.stopped for run in group),
            "calls_saved": sum(run.calls_saved for run in group),
        }
        for outcome, group in sorted(by_outcome.items())
    }
    rows = [[outcome, *(f"{count:,}" for count in counts.values())] for outcome, counts in summary.items()]
    blocks: list[Block] = [Table(("recorded outcome", "runs", "stopped", "only warned", "calls after the stop"), rows)]
    # A stop of a run that did not fail is what the reader most needs to see.
    hit = sorted((run for run in runs if run.hits), key=lambda run: (not run.stopped, run.outcome == "failure"))
    if hit:
        blocks += [Heading("What each limit would have hit"), _limits_table(hit)]
        more = f", the first {MOST_ROWS} of {len(hit):,} (--format json has all)" if len(hit) > MOST_ROWS else ""
        blocks += [Heading(f"Runs{more}"), _verdicts_table(hit[:MOST_ROWS])]
    else:
        blocks.append(Text("No limit would have warned about any run, or stopped one."))
    title = f"What this config would have done to {counted(len(runs), 'recorded run')}"
    return Report(title, blocks, {"runs": [_entry(run) for run in runs], "summary": summary})


def _limits_table(runs: Sequence[Backtested]) -> Table:
    runs_hit: Counter[tuple[str, str]] = Counter()
    for run in runs:
        runs_hit.update({(hit.detector, hit.action) for hit in run.hits})
    rows = [(detector, action, f"{count:,}") for (detector, action), count in sorted(runs_hit.items())]
    return Table(("limit", "action", "runs"), rows)


def _verdicts_table(runs: Sequence[Backtested]) -> Table:
    rows = []
    for run in runs:
        if verdict := run.verdict:
            call = "-" if verdict.call_index is None else f"{verdict.call_index} of {run.calls}"
            rows.append((run.session, run.outcome or "unknown", verdict.action, verdict.detector, call, verdict.reason))
    return Table(("session", "outcome", "action", "limit", "call index", "reason"), rows)


def _entry(run: Backtested) -> dict[str, Any]:
    verdict = run.verdict
    return {
        "session": run.session,
        "action": verdict.action if verdict else "none",
        "detector": verdict.detector if verdict else None,
        "call_index": verdict.call_index if verdict else None,
        "outcome": run.outcome or None,
        "calls": run.calls,
        "hits": [vars(hit) for hit in run.hits],
    }
