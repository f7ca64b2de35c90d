"""Over generated trees and workloads, `check` and `suggest` give one answer, and it is one that passes."""

import os
from random import Random

import pytest

from tests.timers import config_text, lognormal, traces, uniform

SEEDS = range(int(os.environ.get("CALIBRATE_TREES", 8)))
OF_DOUBT = ("in_doubt", "unmatched")
OUTER = [
    {"kind": "grace"},
    {"preset": "nginx"},
    {"preset": "alb"},
    {"preset": "jetstream"},
    {"preset": "sqs", "attempts": 3},
    {"preset": "celery"},
    {"preset": "gunicorn"},
    {"preset": "tenacity", "attempts": 2, "backoff": {"first": 1}},
    {},
]


def work(random):
    median = random.choice([0.5, 3, 10, 40])
    spreads = [
        median,
        lognormal(median, 0.6),
        uniform(median / 5, 3 * median),
        {"dist": "percentiles", "p50": median, "p99": 5 * median},
    ]
    keys = {"takes": random.choice(spreads), "hangs": random.choice([0, 0, 0.01])}
    return keys | ({"silence": median / 4} if random.random() < 0.2 else {})


def generated(seed):
    """A chain of outer timers around a job of one or two kinds of call, with declared, logged or unknown work."""
    random, timers, inside = Random(seed), {}, {}
    evidence = random.choice(["declared", "declared", "logged", "unknown"])

    def add(name, keys):
        limit = {"timeout": random.choice([2, 10, 30, 60, 120, 300, 900])} if random.random() < 0.8 else {}
        timers[name] = inside | keys | limit

    for number, keys in enumerate(random.sample(OUTER, random.randint(0, 3))):
        add(f"outer{number}", keys)
        inside = {"inside": f"outer{number}"}
    add(
        "job",
        {"order": random.choice(["sequence", "sequence", "parallel", "fallback"]), "streams": random.random() < 0.3},
    )
    inside = {"inside": "job"}
    add(
        "model",
        {"preset": "openai", "calls": random.choice([1, 1, 4])} | (work(random) if evidence == "declared" else {}),
    )
    if random.random() < 0.5:
        add("tool", {"optional": random.random() < 0.5} | ({} if evidence == "unknown" else work(random)))
    log = traces(500, median=random.choice([1, 8]), timeout=timers["model"].get("timeout", 600), hangs=0.01)
    return timers, log if evidence == "logged" else None


def with_values(timers, values):
    timers = {name: dict(keys) for name, keys in timers.items()}
    for key, value in values.items():
        _, name, word = key.split(".")
        timers[name][word] = value
    return timers


def harm_in(result):
    """By rule and by the innermost thing that it is about."""
    findings = [each for each in result["findings"] if each["severity"] != "note" and each["rule"] not in OF_DOUBT]
    return {(each["rule"], each["setting"]): each["severity"] for each in findings}


@pytest.mark.parametrize("seed", SEEDS)
def test_one_answer(cli, write, monkeypatch, seed):
    monkeypatch.setattr("calibrate.sim.sweep.cores", lambda: 1)
    timers, log = generated(seed)
    sections = {"check": {"logs": [write("log", log).name]}} if log else {}

    def run(command, timers, *options):
        write("fleet.toml", config_text(timers, **sections))
        return cli(command, *options, "--format", "json").json

    before = run("check", timers)
    values = {each["setting"]: each["value"] for each in before["remedies"]}
    assert len(values) == len(before["remedies"])

    said = {}
    for each in before["findings"]:
        said.setdefault(each["setting"], []).append(each)
    for findings in said.values():
        rules = {each["rule"] for each in findings if each["severity"] != "note"}
        assert sum(each["severity"] == "error" for each in findings) <= 1
        assert not ("healthy_jobs" in rules and any("has no effect" in each["message"] for each in findings))
        assert not ({"healthy_jobs", "rollout"} & rules and "in_doubt" in rules)

    advised = run("suggest", timers)
    assert advised["remedies"] == before["remedies"]
    assert {key: advised["settings"][key]["value"] for key in values} == values

    errors = [each for each in before["findings"] if each["severity"] == "error"]
    needs_a_redesign = {each["setting"] for each in errors if "No value will do" in each["message"]}
    assert all("It passes with" in each["message"] or each["setting"] in needs_a_redesign for each in errors)
    assert bool(errors) == bool(values or needs_a_redesign)
    if not values:
        return
    foretold = {each["rule"] for each in before["findings"] if "No value will do" in each["message"]}
    write("old.toml", config_text(timers, **sections))
    for options in ([], ["--baseline", "old.toml", "--strict"]):
        after = harm_in(run("check", with_values(timers, values), *options))
        assert {key for (_, key), severity in after.items() if severity == "error"} <= needs_a_redesign
        if not needs_a_redesign:
            assert {rule for rule, _ in after} <= {rule for rule, _ in harm_in(before)} | foretold
