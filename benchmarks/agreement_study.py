"""Whether what `suggest` writes passes `check` on the same logs, against the config that it replaced."""

from dataclasses import replace
from random import Random

import numpy as np

from benchmarks.fleets import fleet
from benchmarks.run_worlds import run_world
from calibrate.advice.suggest import advise
from calibrate.evidence.scenarios import built_in_scenarios
from calibrate.logs.tables import Logs
from calibrate.model.deployment import Deployment
from calibrate.model.loader import Config
from calibrate.sim.sweep import Sweep
from calibrate.sources.origin import Origin
from calibrate.verdict.checker import Checker, Terms


def config_of(values: dict[str, object], base: Config) -> Config:
    for key, value in values.items():
        base = base.with_value(key, value, Origin(label="fleet.toml"))
    return base


def errors_after_advice(seed: int) -> list[str]:
    """Each world has check-ins and runs, either kind of supervisor, and a gate and a reminder that may be wrong."""
    random, runs, generator = Random(seed), run_world(seed), np.random.default_rng(seed)
    deadline = runs.first_deadline(generator)
    sessions = replace(runs, count=min(runs.count, 1500)).log(generator, deadline)
    logs = Logs(fleet(seed).log(random), sessions, [], [], 0, [])
    values = {
        "supervisor": random.choice(["calibrate", "own"]),
        "gate.timeout": random.choice([15.0, 120.0, 120.0, 900.0]),
        "watchdog.reminder_interval": random.choice([300.0, 900.0]),
        "session.deadline": deadline,
        "session.on_deadline": "kill",
    }
    old = config_of(values, Config())
    new = config_of({each.key: each.value for each in advise(logs, old.credited).advice if each.to_write}, old)
    checker = Checker(Sweep(), built_in_scenarios(), Terms(logs=logs))
    judgement = checker.judge(Deployment("", new), Deployment("", old))
    return [finding.message for finding in judgement.findings if finding.severity == "error"]
