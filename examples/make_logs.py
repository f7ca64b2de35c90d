"""Writes the synthetic example logs beside this file. One seed gives the same logs each time."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from faker import Faker

START = datetime(2026, 3, 2, 9, tzinfo=UTC)
LABEL = "# Synthetic data, made by examples/make_logs.py"


def stamp(seconds: float) -> str:
    return (START + timedelta(seconds=seconds)).strftime("%Y-%m-%dT%H:%M:%SZ")


def checkins(fake: Faker) -> Iterator[str]:
    """A founder glances at four agents about every ten minutes, and now and then holds a conversation."""
    random = fake.random
    yield "timestamp,agent,kind"
    for agent in [f"{fake.unique.word(part_of_speech='noun')}-agent" for _ in range(4)]:
        for day in range(4):
            now = day * 86400.0
            while (now := now + random.uniform(480, 720)) < day * 86400 + 8 * 3600:
                yield f"{stamp(now)},{agent},glance"
                for _ in range(random.randint(2, 4) if random.random() < 0.12 else 0):
                    yield f"{stamp(now := now + random.uniform(10, 45))},{agent},typing"


def sessions(fake: Faker) -> Iterator[str]:
    """A week on two backends under a limit of 30 minutes. One backend slows down on the last day."""
    random, now = fake.random, 0.0
    yield "timestamp,backend,run_type,outcome,duration_s"
    while (now := now + random.expovariate(1 / 720)) < 7 * 86400:
        backend = random.choice(["steady", "erratic"])
        needed = random.lognormvariate(7.3 if backend == "erratic" and now > 6 * 86400 else 5.9, 0.6)
        outcome = "timeout" if needed > 1800 else "failure" if random.random() < 0.1 else "success"
        yield f"{stamp(now)},{backend},{random.choice(['coding', 'review'])},{outcome},{min(needed, 1800):.0f}"


def tool_calls(fake: Faker) -> Iterator[str]:
    """Forty runs, of which every tenth gets stuck on one failing command."""
    for run in range(40):
        now, stuck = run * 3600.0, run % 10 == 9
        for step in range(fake.random.randint(4, 8) + 12 * stuck):
            call = {"tool": "read", "args": fake.file_name(extension="py"), "result": fake.word()}
            if stuck and step > 3:
                call = {"tool": "bash", "args": "make test", "result": "no rule to make target", "error": True}
            now += fake.random.lognormvariate(2, 0.8)
            outcome = "failure" if stuck else "success"
            yield json.dumps({"session": f"synthetic-{run + 1}", "timestamp": stamp(now), **call, "outcome": outcome})


def access_log(fake: Faker) -> Iterator[str]:
    """The chat service behind its nginx, which cuts off the slowest answers at 60 s."""
    for minute in range(1000):
        needed = fake.random.lognormvariate(3.0, 0.6)
        status, took = (200, needed) if needed < 60 else (504, 60.001)
        began = START + timedelta(minutes=minute)
        yield f'192.0.2.7 - - [{began:%d/%b/%Y:%H:%M:%S %z}] "POST /chat HTTP/1.1" {status} 512 {took:.3f}'


def write_all(folder: Path) -> None:
    logs = {
        "synthetic-checkins.csv": checkins,
        "synthetic-sessions.csv": sessions,
        "synthetic-tool-calls.jsonl": tool_calls,
        "chat/synthetic-access.log": access_log,
    }
    for name, rows in logs.items():
        fake = Faker()
        fake.seed_instance(1)
        label = [] if name.endswith(".jsonl") else [LABEL]
        (folder / name).write_text("\n".join([*label, *rows(fake)]) + "\n")


if __name__ == "__main__":
    write_all(Path(__file__).parent)
