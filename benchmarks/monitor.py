"""The progress monitor against its peers on public runs, and its cost as a turn grows."""

import gzip
import json
import time
import tracemalloc
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

from benchmarks.common import public_logs, publish, table
from calibrate.advice.backtest import Backtested, backtest
from calibrate.config import ProgressSettings, Settings
from calibrate.logs.reader import read_logs
from calibrate.supervision.progress import STREAKS, ProgressMonitor
from calibrate.supervision.rounds import Call, Round

Calls = Sequence[Call]  # Of one turn so far.
TUNED_ON, HELD_OUT = ["agents-study", "tau-bench"], ["gemini-swebench"]


def repeats(items: Sequence[object], period: int, times: int) -> bool:
    tail = items[-period * times :]
    return len(tail) == period * times and all(item == tail[n % period] for n, item in enumerate(tail))


def actions(calls: Calls) -> list[tuple[str, object]]:
    return [(call.tool, call.args) for call in calls]


def all_failed(calls: Calls, count: int) -> bool:
    return len(calls) >= count and all(call.error for call in calls[-count:])


def agentis(calls: Calls) -> bool:
    done = actions(calls)
    cycle = any(repeats(done, period, 2) for period in (2, 3))
    stale = len(calls) > 3 and all(call in calls[:-3] for call in calls[-3:])
    return done.count(done[-1]) >= 3 or cycle or all_failed(calls, 4) or stale


def openhands(calls: Calls) -> bool:
    return repeats(calls, 1, 4) or (repeats(actions(calls[-4:]), 1, 4) and all_failed(calls, 4)) or repeats(calls, 2, 3)


def gemini_cli(calls: Calls) -> bool:
    return any(repeats(actions(calls[-25:]), period, 5) for period in range(1, 6))


def peer_stops(rule: Callable[[Calls], bool], rows: Sequence[dict[str, Any]]) -> int | None:
    """The calls that a stop would have saved in one run, or None if there is no stop."""
    made = 0
    for _, turn in groupby(rows, lambda row: row.get("turn")):
        calls = []
        for row in turn:
            calls.append(Call(row["tool"], row["args"], row.get("result"), bool(row.get("error"))))
            made += 1
            if rule(calls):
                return len(rows) - made
    return None


def tally(name: str, runs: Sequence[tuple[str, int | None]], warned: object = "-") -> list[object]:
    good, bad = (
        [saved for outcome, saved in runs if outcome == each and saved is not None] for each in ("success", "failure")
    )
    return [name, len(good), warned, len(bad), f"{sum(bad):,}"]


def our_row(name: str, runs: Sequence[Backtested]) -> list[object]:
    warned = sum(run.outcome == "success" and bool(run.hits) for run in runs)
    return tally(name, [(run.outcome, run.calls_saved if run.stopped else None) for run in runs], warned)


def files_of(names: Sequence[str]) -> list[Path]:
    return [public_logs() / f"tool-calls/{name}.jsonl.gz" for name in names]


def comparison(names: Sequence[str]) -> str:
    logs = read_logs(files := files_of(names))
    lowered = ProgressSettings(**{name: getattr(ProgressSettings(), name) - 1 for name in STREAKS})
    rows = [
        our_row("calibrate", backtest(logs, Settings())),
        our_row("calibrate, each threshold one lower", backtest(logs, replace(Settings(), progress=lowered))),
    ]
    lines = [json.loads(line) for file in files for line in gzip.decompress(file.read_bytes()).splitlines()]
    runs = [list(group) for _, group in groupby(lines, lambda row: row["session"])]
    peers = {"OpenHands": openhands, "Gemini CLI": gemini_cli, "Agentis": agentis}
    rows += [tally(name, [(run[0]["outcome"], peer_stops(rule, run)) for run in runs]) for name, rule in peers.items()]
    good, bad = (sum(run[0]["outcome"] == each for run in runs) for each in ("success", "failure"))
    header = ("Rule", f"Stopped, of {good} successes", "Warned", f"Stopped, of {bad} failures", "Calls saved in those")
    return table(header, rows)


def without_outcomes() -> str:
    runs = backtest(read_logs(files_of(["entire"])), Settings())
    turns: dict[str, set[tuple[str, int]]] = {"warn": set(), "stop": set()}
    for run in runs:
        for hit in run.hits:
            if hit.detector not in ("idle_warning", "session_deadline"):
                turns[hit.action].add((run.session, hit.turn))
    return (
        f"Entire's sessions of Claude Code were held out too. They have no outcomes, and a human attended them, so "
        f"take any verdict as false. Of their {sum(run.turns for run in runs):,} turns with a call, the monitor warns "
        f"{len(turns['warn'])} and stops {len(turns['stop'])}."
    )


def feed(rounds: int) -> ProgressMonitor:
    monitor = ProgressMonitor(ProgressSettings())
    for n in range(rounds):
        monitor.observe(Round((Call("read", f"file{n}.py", f"line {n} of the file, in 0.1s"),), f"step {n}"), n)
    return monitor


def growth(rounds: int) -> tuple[float, int]:
    start = time.process_time()
    for _ in range(passes := max(200_000 // rounds, 1)):
        feed(rounds)
    per_round = (time.process_time() - start) / rounds / passes
    tracemalloc.start()
    feed(rounds)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return per_round, peak


def main() -> None:
    costs = {rounds: growth(rounds) for rounds in (10_000, 100_000, 1_000_000)}
    seconds, size = costs[10_000]
    rows = [
        (f"{n:,}", f"{s * 1e6:.0f} µs", f"{s / seconds:.2f}", f"{b / 1024:.0f} kB", f"{b / size:.2f}")
        for n, (s, b) in costs.items()
    ]
    publish(
        "monitor",
        "The progress monitor",
        "## On public runs",
        "The runs are those of mini-swe-agent, llm-agents-study and tau-bench that made a call "
        "([credits](../docs/figures.md#public-logs)). A rule starts afresh at each turn. *Warned* counts the successes "
        "that got a warning, which we take as false. The peers' tool-call rules are re-implemented in the benchmark, "
        "at their defaults. OpenHands stops at a call with its result, or a failing call, 4 times, and at a pair 3 "
        "times. Gemini CLI stops at a cycle of 1 to 5 calls, 5 times. Agentis stops at a call 3 times in a turn, a "
        "short cycle twice, 4 errors, or 3 stale rounds.",
        comparison([*TUNED_ON, *HELD_OUT]),
        "The thresholds of the exact loops were chosen on all of these runs, so the second row is the better guide to "
        "their margin on others. Those of the [near repeats](../docs/methods.md#the-progress-monitor) were chosen on "
        "llm-agents-study and tau-bench alone. What counts as a failure or a throwaway part was not tuned on any run.",
        comparison(TUNED_ON),
        "The runs of mini-swe-agent were held out from that choice, with one exception. They showed that counting a "
        "recurring error over 10 rounds leaves no margin: it stops no success, but one with the thresholds lowered. "
        "That is why it is counted over 8.",
        comparison(HELD_OUT),
        without_outcomes(),
        "## As a turn grows",
        "Synthetic rounds, all different. Memory is the peak that `tracemalloc` sees. Ratios are to the first row.",
        table(("Rounds", "CPU for each", "Ratio", "Memory", "Ratio"), rows),
    )


if __name__ == "__main__":
    main()
