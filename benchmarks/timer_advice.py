"""Is the advice on a tree of timers safe, and how much time does it waste, on stacks whose answers are known?"""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median

import numpy as np

from benchmarks.common import publish, share_of, table
from benchmarks.stacks import Stack, Truth, Values
from calibrate.logs.reader import read_logs
from calibrate.model.durations import round_duration_above, round_duration_below
from calibrate.model.loader import load_config
from calibrate.verdict.timer_advice import advise_timers

FIRST_SEED, STACKS = 30_000, 72  # The advice was tuned on lower seeds.
LOGS = (1000, 5000)
STARTS = ("far too long", "about right", "too short")
CONFIG = """supervisor = "own"
[timers.job]
timeout = {0.deadline}
[timers.model]
inside = "job"
preset = "openai"
timeout = {0.timeout}
retries = {0.retries}
"""


@dataclass(frozen=True)
class Outcome:
    start: str
    jobs: int
    best_mean_s: float
    by_rule: dict[str, Truth]


def starting_values(stack: Stack, start: str) -> Values:
    timeout = {
        "far too long": round_duration_above(6 * stack.least_timeout()),
        "about right": round_duration_above(1.3 * stack.least_timeout()),
        "too short": round_duration_below(stack.least_timeout(cut_off=0.04)),
    }[start]
    return Values(timeout, 2, round_duration_above(3 * timeout + 10 * stack.calls * stack.median_s))


def advised(log: Path, current: Values) -> Values:
    (path := log.with_suffix(".toml")).write_text(CONFIG.format(current))
    advice = advise_timers(load_config(path), read_logs([log]), prove=False).section.advice
    new = {each.key: each.value for each in advice if each.to_write}
    return Values(
        new.get("timers.model.timeout", current.timeout),
        int(new.get("timers.model.retries", current.retries)),
        new.get("timers.job.timeout", current.deadline),
    )


def by_quantile(log: Path, quantile: float, factor: float) -> Values:
    """The simple rules: a multiple of a quantile of the successes, for the call and for the job."""
    succeeded = [call for call in read_logs([log]).calls if call.outcome == "success" and call.duration_s]
    call_s, job_s = (
        factor * float(np.quantile([call.duration_s for call in succeeded if call.name == name], quantile))
        for name in ("model", "job")
    )
    return Values(call_s, 2, job_s)


def outcomes_of(seed: int) -> list[Outcome]:
    stack, start = Stack.drawn(seed), STARTS[seed // 3 % 3]
    current, best_mean_s = starting_values(stack, start), stack.best_mean_s()
    outcomes = []
    for jobs in LOGS:
        with tempfile.TemporaryDirectory() as folder:
            (log := Path(folder, "calls.csv")).write_text(stack.log(jobs, current))
            values = {
                "our advice": advised(log, current),
                "twice the p99": by_quantile(log, 0.99, 2),
                "three times the p95": by_quantile(log, 0.95, 3),
                "no change": current,
            }
        outcomes.append(Outcome(start, jobs, best_mean_s, {rule: stack.truth(each) for rule, each in values.items()}))
    return outcomes


def row(label: str, rule: str, outcomes: list[Outcome]) -> tuple[str, ...]:
    safe = [each.by_rule[rule].is_safe for each in outcomes]
    extra = [each.by_rule[rule].mean_s / each.best_mean_s - 1 for each in outcomes]
    both = [is_safe and more <= 0.15 for is_safe, more in zip(safe, extra, strict=True)]
    return label, rule, share_of(safe), f"{fmean(extra):+.1%}", f"{median(extra):+.1%}", share_of(both)


def main(first_seed: int = FIRST_SEED, stacks: int = STACKS) -> None:
    with ProcessPoolExecutor() as pool:
        outcomes = [each for both in pool.map(outcomes_of, range(first_seed, first_seed + stacks)) for each in both]
    header = ("Logs", "Rule", "Safe", "Extra time, mean", "median", "Safe, and within 15%")
    overall = [row("all", rule, outcomes) for rule in outcomes[0].by_rule]
    parts = [row(f"{jobs:,} jobs", "our advice", [each for each in outcomes if each.jobs == jobs]) for jobs in LOGS]
    parts += [
        row(f"under a timeout that is {start}", "our advice", [each for each in outcomes if each.start == start])
        for start in STARTS
    ]
    publish(
        "timer-advice",
        "Advice on a tree of timers",
        f"Each of {stacks} synthetic stacks is a job's deadline around an SDK with two retries. A job makes 1 to 12 "
        "calls on average, whose times are lognormal, Weibull or have two humps, and 0.3 to 3% of attempts hang. Each "
        f"stack gives a log of {LOGS[0]:,} and one of {LOGS[1]:,} jobs, in which the retries are hidden inside the "
        "calls. The advice gets one round.",
        "Values are *safe* if, over 60,000 fresh jobs, they cut off at most 1% of healthy jobs, and hangs fail at most "
        "1% more. *Extra time* is the mean time of a job, against that under the best safe values that a search of the "
        "true distribution finds. Both are worked out without the simulator. The targets are 99% and 15%.",
        table(header, [*overall, *parts]),
        "The advice was tuned on other seeds of the same generator, and on the synthetic pydantic-ai traces.",
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
