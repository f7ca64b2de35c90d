"""Seeded synthetic worlds of runs, in which the time that healthy work needs is known."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from calibrate.logs.checkins import Floats
from calibrate.logs.tables import Session
from calibrate.model.durations import HOUR

SHAPES = ("lognormal", "Weibull", "two humps", "power tail")
TROUBLES = ("none", "hangs", "killed by hand", "cut off", "drift")
START = 1.77e9


@dataclass(frozen=True)
class RunWorld:
    shape: str
    trouble: str
    scale: float
    spread: float
    hang_rate: float
    count: int
    change: float  # With drift, how many times longer the later runs are than the earlier.

    def needs(self, random: Generator, count: int) -> Floats:
        """What healthy runs need today."""
        if self.shape == "lognormal":
            return self.scale * random.lognormal(0, self.spread, count)
        if self.shape == "Weibull":
            return self.scale * random.weibull(1 / self.spread, count)
        if self.shape == "two humps":
            return self.scale * random.lognormal(0, 0.4, count) * np.where(random.random(count) < 0.05, 6, 1)
        return self.scale * (1 + random.pareto(1 + 1 / self.spread, count))

    def quantile(self, level: float) -> float:
        return float(np.quantile(self.needs(np.random.default_rng(0), 200_000), level))

    def first_deadline(self, random: Generator) -> float | None:
        if self.trouble == "hangs":
            return round(self.quantile(0.99) * random.uniform(1.5, 10))
        if self.trouble == "cut off":
            return round(self.quantile(random.uniform(0.6, 0.95)))
        return None

    def log(self, random: Generator, deadline: float | None) -> list[Session]:
        """One run in twenty fails, after its usual time."""
        seconds = self.needs(random, self.count)
        if self.trouble == "drift":
            seconds[: round(0.6 * self.count)] /= self.change
        outcomes = np.where(random.random(self.count) < 0.05, "failure", "success").astype(object)
        hung = random.random(self.count) < self.hang_rate
        if self.trouble == "hangs":
            seconds[hung] = np.inf
        if self.trouble == "killed by hand":
            seconds[hung] = random.uniform(1, 8, hung.sum()) * max(2 * HOUR, 5 * self.quantile(0.99))
            outcomes[hung] = "failure"
        if deadline:
            outcomes[seconds >= deadline] = "timeout"
            seconds = np.minimum(seconds, deadline)
        return [
            Session(outcome, START + 600 * number, "backend", duration_s=float(each))
            for number, (outcome, each) in enumerate(zip(outcomes, seconds, strict=True))
        ]


def run_world(seed: int) -> RunWorld:
    random = np.random.default_rng(seed)
    return RunWorld(
        shape=SHAPES[seed % len(SHAPES)],
        trouble=TROUBLES[seed % len(TROUBLES)],
        scale=np.exp(random.uniform(np.log(20), np.log(1000))),
        spread=random.uniform(0.3, 1),
        hang_rate=np.exp(random.uniform(np.log(0.005), np.log(0.1))),
        count=round(np.exp(random.uniform(np.log(500), np.log(5000)))),
        change=random.choice([1 / 3, 3]),
    )
