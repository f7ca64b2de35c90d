"""Is the advice from a histogram or a few percentiles safe, how often is there none, and how loose is it?"""

import json
import sys
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from math import inf
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.common import publish, share_of, table
from calibrate.logs.reader import read_logs
from calibrate.model.durations import round_duration_above, round_duration_below
from calibrate.model.loader import load_config
from calibrate.verdict.timer_advice import advise_timers

FIRST_SEED, WORKLOADS = 60_000, 288  # The advice was tuned on lower seeds.
ALLOWED, TRUTH_CALLS = 0.01, 400_000
SHAPES = ("lognormal", "Weibull", "two humps", "a heavy tail")
STARTS = ("far too long", "about right", "too short")
SIZES = (500, 3000, 20_000)
VLLM = (0.3, 0.5, 0.8, 1, 1.5, 2, 2.5, 5, 10, 15, 20, 30, 40, 50, 60, 120, 240, 480, 960, 1920, 7680)
LITELLM = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 420, 600)
OPENTELEMETRY = tuple(0.01 * 2**step for step in range(14))
INGRESS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
RAW = "the raw calls"


@dataclass(frozen=True)
class Workload:
    seed: int

    @property
    def start(self) -> str:
        return STARTS[self.seed % 3]

    def _draw(self, count: int, stream: int) -> np.ndarray:
        own, random = np.random.default_rng(self.seed), np.random.default_rng([self.seed, stream])
        median_s, spread = np.exp(own.uniform(np.log(0.5), np.log(60))), own.uniform(0.4, 1.1)
        match SHAPES[self.seed % 4]:
            case "lognormal":
                times = random.lognormal(0, spread, count)
            case "Weibull":
                times = random.weibull(1 / spread, count) / np.log(2) ** spread
            case "two humps":
                is_slow = random.random(count) < own.uniform(0.02, 0.15)
                times = random.lognormal(0, spread / 2, count) * np.where(is_slow, 4, 1)
            case _:
                times = np.exp(random.logistic(0, spread / 2, count))
        return np.maximum(median_s * times, 0.001).round(3)

    @cached_property
    def truth(self) -> np.ndarray:
        return self._draw(TRUTH_CALLS, stream=0)

    @cached_property
    def least_safe_s(self) -> float:
        return float(np.quantile(self.truth, 1 - ALLOWED))

    @cached_property
    def limit_s(self) -> float:
        if self.start == "too short":
            return round_duration_below(float(np.quantile(self.truth, 0.96)))
        return round_duration_above((8 if self.start == "far too long" else 1.3) * self.least_safe_s)

    @cached_property
    def measured(self) -> np.ndarray:
        """Those that met the limit have its length."""
        return np.minimum(self._draw(SIZES[self.seed // 12 % 3], stream=1), self.limit_s)

    @property
    def finished(self) -> np.ndarray:
        return self.measured[self.measured < self.limit_s]

    @property
    def cut_off(self) -> np.ndarray:
        return self.measured[self.measured >= self.limit_s]

    def percentile(self, percent: float) -> float:
        return float(np.quantile(self.measured, percent / 100))


def raw_calls(work: Workload) -> str:
    rows = (f"model,{each},{'success' if each < work.limit_s else 'timeout'},\n" for each in work.measured)
    return "name,duration_s,outcome,parent\n" + "".join(rows)


def histogram(name: str, edges: Sequence[float], labels: str, times: np.ndarray) -> str:
    named = {**{f"{edge:g}": edge for edge in edges}, "+Inf": inf}
    return "".join(f'{name}_bucket{{{labels},le="{le}"}} {(times <= edge).sum()}\n' for le, edge in named.items())


def of_vllm(work: Workload) -> str:
    return histogram("vllm:e2e_request_latency_seconds", VLLM, 'model_name="m"', work.finished)


def of_litellm(work: Workload) -> str:
    failures = 'litellm_deployment_failure_responses_total{requested_model="m",exception_status="408"}'
    successes = histogram("litellm_llm_api_latency_metric", LITELLM, 'requested_model="m"', work.finished)
    return f"{successes}{failures} {len(work.cut_off)}\n"


def of_opentelemetry(work: Workload) -> str:
    name, model = "gen_ai_client_operation_duration_seconds", 'gen_ai_request_model="m"'
    timeouts = histogram(name, OPENTELEMETRY, f'{model},error_type="APITimeoutError"', 1.001 * work.cut_off)
    return histogram(name, OPENTELEMETRY, model, work.finished) + timeouts


def of_ingress(work: Workload) -> str:
    name, route = "nginx_ingress_controller_request_duration_seconds", 'ingress="app",path="/"'
    timeouts = histogram(name, INGRESS, f'{route},status="504"', 1.001 * work.cut_off)
    return histogram(name, INGRESS, f'{route},status="200"', work.finished) + timeouts


def of_k6(*percents: float) -> Callable[[Workload], str]:
    def summary(work: Workload) -> str:
        duration = {"max" if each == 100 else f"p({each})": 1000 * work.percentile(each) for each in percents}
        failed, count = {"value": len(work.cut_off) / len(work.measured)}, {"count": len(work.measured)}
        return json.dumps({"metrics": {"http_req_duration": duration, "http_req_failed": failed, "http_reqs": count}})

    return summary


FILES = {
    RAW: raw_calls,
    "vLLM's buckets": of_vllm,
    "LiteLLM's buckets": of_litellm,
    "OpenTelemetry's buckets": of_opentelemetry,
    "ingress-nginx's buckets": of_ingress,
    "k6's p50, p90, p95 and longest": of_k6(50, 90, 95, 100),
    "k6's p50, p95 and p99": of_k6(50, 95, 99),
}
DECLARED = {"p50, p95 and p99, as `takes`": (50, 95, 99), "p50, p90 and p95, as `takes`": (50, 90, 95)}


def advised(work: Workload, log: str = "", percents: Sequence[int] = ()) -> float | None:
    """A value that is kept counts as advice too."""
    takes = ", ".join(f"p{each} = {work.percentile(each)}" for each in percents)
    config = f'supervisor = "own"\n[timers.model]\ntimeout = {work.limit_s}\nstreams = false\n'
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "a.toml").write_text(config + f"takes = {{ dist = 'percentiles', {takes} }}\n" * bool(takes))
        Path(folder, "log").write_text(log)
        logs = read_logs([Path(folder, "log")]) if log else None
        (advice,) = advise_timers(load_config(Path(folder, "a.toml")), logs, prove=False).section.advice
    return advice.value if advice.action in ("change", "keep") else None


def as_prometheus_has_it(work: Workload) -> float:
    """The p99 of `histogram_quantile` on vLLM's buckets."""
    edges = np.array([0, *VLLM])
    return float(np.interp(0.99, [(work.finished <= edge).mean() for edge in edges], edges))


@dataclass(frozen=True)
class Outcome:
    start: str
    least_safe_s: float
    values: dict[str, float | None]


def outcome_of(seed: int) -> Outcome:
    work = Workload(seed)
    values = {source: advised(work, written(work)) for source, written in FILES.items()}
    values |= {source: advised(work, percents=percents) for source, percents in DECLARED.items()}
    values["*Rule:* twice the p99 of vLLM's buckets"] = 2 * as_prometheus_has_it(work)
    values["*Rule:* twice the p99"] = 2 * work.percentile(99)
    values["*Rule:* three times the p95"] = 3 * work.percentile(95)
    return Outcome(work.start, work.least_safe_s, values)


def row(source: str, outcomes: Sequence[Outcome]) -> tuple[str, ...]:
    given = [(value, each) for each in outcomes if (value := each.values[source])]
    safe = [value >= each.least_safe_s for value, each in given]
    against_raw = [value / raw for value, each in given if (raw := each.values[RAW])]
    return (
        source,
        share_of([each.values[source] is None for each in outcomes]),
        f"{sum(safe)} of {len(safe)}",
        f"{median(value / each.least_safe_s for value, each in given):.2f}" if given else "-",
        *(f"{np.quantile(against_raw, share):.2f}" if against_raw else "-" for share in (0.5, 0.9)),
    )


def main(first_seed: int = FIRST_SEED, workloads: int = WORKLOADS) -> None:
    with ProcessPoolExecutor() as pool:
        outcomes = list(pool.map(outcome_of, range(first_seed, first_seed + workloads)))
    header = ("Advice from", "No value", "Safe", "Times the least safe", "Times the raw advice", "at its p90")
    too_short = [each for each in outcomes if each.start == "too short"]
    publish(
        "series-advice",
        "Advice from histograms and percentiles",
        f"Each of {workloads} synthetic workloads is one timeout around calls with a median of 0.5 to 60 s. Their "
        f"times are lognormal or Weibull, or have two humps or a heavy tail. {SIZES[0]:,} to {SIZES[-1]:,} calls are "
        "measured, under a timeout that is far too long, about right, or so short that it cuts off 4% or more. Each "
        "product records the calls that were cut off as it really does: vLLM not at all, and LiteLLM as a count. "
        "The buckets are each product's defaults. The advice gets one round.",
        f"A value, whether new or kept, is *safe* if it cuts off at most 1% of {TRUTH_CALLS:,} fresh calls. The target "
        "is 99% of the values that are given. Ratios are medians, but for the last. The rules are simple baselines.",
        table(header, [row(source, outcomes) for source in outcomes[0].values]),
        f"The hardest {len(too_short)} are those under a timeout that is too short, which hides the slowest calls:",
        table(header, [row(source, too_short) for source in outcomes[0].values]),
        "The advice was tuned on other seeds of the same generator, and that from raw calls on these too. "
        "No workload has hangs, and none has a rare kind "
        "of call that is far slower than its p95, which the last rule would not see.",
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
