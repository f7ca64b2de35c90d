"""Writes the synthetic traces of worker.yaml beside this file, as OTLP JSON lines. They are the same each time."""

import gzip
import json
from pathlib import Path
from random import Random

START_S, JOBS = 1_772_442_000, 800  # From 2026-03-02T09:00:00Z.
TIMEOUT_S, HANGS = 120, 0.01


def span(trace: str, number: int, name: str, start_s: float, end_s: float, **attributes: str) -> dict[str, object]:
    return {
        "traceId": trace,
        "spanId": f"{number:016x}",
        "parentSpanId": "" if number == 1 else f"{1:016x}",
        "name": name,
        "startTimeUnixNano": str(round(start_s * 1000) * 10**6),
        "endTimeUnixNano": str(round(end_s * 1000) * 10**6),
        "attributes": [
            {"key": f"gen_ai.{key}".replace("__", "."), "value": {"stringValue": value}}
            for key, value in attributes.items()
        ],
    }


def job(trace: str, start_s: float, random: Random) -> list[dict[str, object]]:
    """Two to eight calls to a model. One that hangs is retried by the SDK, inside its span."""
    spans, now = [], start_s
    for number in range(2, 2 + random.randint(2, 8)):
        took = 6 * random.lognormvariate(0, 0.6) + (TIMEOUT_S + random.uniform(0.375, 0.5)) * (random.random() < HANGS)
        model = {"operation__name": "chat", "request__model": "synthetic", "provider__name": "openai"}
        spans.append(span(trace, number, "chat synthetic", now, now + took, **model))
        now += took + random.uniform(0.1, 1)
    agent = {"operation__name": "invoke_agent", "agent__name": "worker"}
    return [*spans, span(trace, 1, "invoke_agent worker", start_s, now, **agent)]


def main() -> None:
    random, now, lines = Random(0), float(START_S), []
    for number in range(1, JOBS + 1):
        now += random.expovariate(1 / 30)
        spans = job(f"{number:032x}", now, random)
        lines.append(json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}) + "\n")
    Path(__file__).with_name("synthetic-traces.jsonl.gz").write_bytes(gzip.compress("".join(lines).encode(), mtime=0))


if __name__ == "__main__":
    main()
