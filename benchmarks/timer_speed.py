"""What a simulated attempt costs, what `check` costs on a tree of timers, and what a million spans cost to read."""

import gzip
import json
import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.common import CALIBRATE, ROOT, cost_of, public_logs, publish, table
from benchmarks.speed import TIMEOUTS, bare_timeouts, cpu_s
from calibrate.evidence.timers.gathering import evidence_on
from calibrate.evidence.timers.replay import Replays
from calibrate.model.loader import load_config

SPANS = 1_000_000
SIX_TIMERS = """supervisor = "own"
[timers]
pod = { preset = "kubernetes-grace", timeout = "15m" }
queue = { inside = "pod", preset = "jetstream", timeout = "12m", attempts = 3 }
job = { inside = "queue", timeout = "10m" }
model = { inside = "job", preset = "openai", timeout = "%s", calls = 6, takes = %s, hangs = 0.01 }
tool = { inside = "job", timeout = "60s", calls = 5, takes = { dist = "exponential", mean = "2s" }, errors = 0.01 }
ask = { inside = "job", preset = "approval", timeout = "5m", takes = "20s" }
"""
TAKES = '{ dist = "lognormal", median = "6s", sigma = 0.7 }'
LOADS = "import json, sys\nfor line in open(sys.argv[1]): json.loads(line)"
READS = "import sys, pathlib, calibrate.logs.reader as r\nr.read_logs([pathlib.Path(sys.argv[1])])"


def timeouts_per_attempt(config: Path) -> float:
    evidence = evidence_on(load_config(config), None)
    attempts = sum(tally.attempts for tally in Replays(evidence).tallies(evidence.tree).values())
    return median(
        cpu_s(lambda: Replays(evidence).tallies(evidence.tree)) / attempts / (cpu_s(bare_timeouts) / TIMEOUTS)
        for _ in range(5)
    )


def repeated(traces: Path, into: Path) -> int:
    """The traces over and over, each time under new ids, until there are enough spans. Returns how many."""
    text = gzip.decompress(traces.read_bytes()).decode()
    text = "".join(json.dumps(json.loads(line), separators=(",", ":")) + "\n" for line in text.splitlines())
    spans = text.count('"spanId"')
    copies = -(-SPANS // spans)
    with into.open("w") as file:
        for copy in range(copies):
            file.write(text.replace('"traceId":"', f'"traceId":"{copy:04x}'))
    return spans * copies


def reading(label: str, traces: Path, folder: Path) -> tuple[str, ...]:
    spans = repeated(traces, log := folder / "spans.jsonl")
    bare, ours = (cost_of([sys.executable, "-c", code, log], repeats=2) for code in (LOADS, READS))
    size = f"{log.stat().st_size / spans:,.0f} bytes"
    return (
        label,
        size,
        f"{bare.seconds:.1f} s",
        f"{ours.seconds:.1f} s",
        f"{ours.seconds / bare.seconds:.1f}",
        f"{ours.megabytes:,.0f} MB",
    )


def main() -> None:
    logs = {
        "pydantic-ai's own spans": public_logs() / "traces/pydantic-ai-synthetic.jsonl.gz",
        "the example's, with three attributes each": ROOT / "examples/worker/synthetic-traces.jsonl.gz",
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        passing, failing = folder / "passing.toml", folder / "failing.toml"
        passing.write_text(SIX_TIMERS % ("150s", TAKES))
        failing.write_text(SIX_TIMERS % ("30s", TAKES))
        (stalling := folder / "stalling.toml").write_text('[gate]\ntimeout = "900s"\n')
        attempt = timeouts_per_attempt(passing)
        pairs = {
            "passes": ([passing], ["scenarios/fleet.toml"]),
            "fails, and searches for a remedy": ([failing], [stalling]),
            "fails against a baseline": (
                [failing, "--baseline", passing],
                [stalling, "--baseline", "scenarios/fleet.toml"],
            ),
        }
        checks = []
        for case, both in pairs.items():
            timers, built_in = (
                cost_of([*CALIBRATE, "check", *each], status=int(case != "passes")).seconds for each in both
            )
            checks.append((case, f"{timers:.1f} s", f"{built_in:.1f} s", f"{timers / built_in:.2f}"))
        readings = [reading(label, path, folder) for label, path in logs.items()]
    publish(
        "timer-speed",
        "What timers and traces cost",
        f"One simulated attempt in a tree of six timers takes the CPU time of {attempt:.0f} bare SimPy timeouts, which "
        "are timed beside it: the median of five. The target is at most 60.",
        "`calibrate check` on those six timers, against a config of our own mechanisms with the same verdict: the best "
        "of three runs. The target is a ratio of at most 1.",
        table(("The check", "Six timers", "Our mechanisms", "Ratio"), checks),
        "A million spans of synthetic traffic as OTLP JSON lines, read into calls, sessions and tool calls, against "
        "`json.loads` on each line: the best of two runs. The targets are a ratio of at most 3, and under 1 GB.",
        table(("Spans", "Each", "json.loads", "Reading", "Ratio", "Peak memory"), readings),
    )


if __name__ == "__main__":
    main()
