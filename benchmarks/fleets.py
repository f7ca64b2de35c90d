"""Seeded synthetic fleets. A habit can be drawn from again and again, which gives fresh traffic of the same kind."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import exp, log
from random import Random
from statistics import NormalDist

import numpy as np

from calibrate.logs.checkins import Checkins

WORKDAY_S = 8 * 3600
FAMILIES = ("regular", "random", "heavy-tailed", "conversations", "short conversations", "drifting")
PAUSE_SIGMA = 0.5


def log_uniform(random: Random, low: float, high: float) -> float:
    return exp(random.uniform(log(low), log(high)))


@dataclass(frozen=True)
class Habit:
    """`mean` is the typical gap between visits, and `pause` the median one between the messages of a visit."""

    family: str
    mean: float
    spread: float
    pause: float

    def gaps(self, draw: Random) -> Iterator[float]:
        while True:
            if self.family == "regular":
                yield self.mean * draw.uniform(1 - self.spread / 3, 1 + self.spread / 3)
            elif self.family == "random":
                yield draw.expovariate(1 / self.mean)
            elif self.family == "heavy-tailed":
                yield draw.lognormvariate(log(self.mean), self.spread)
            else:
                pauses = 3 if self.family == "short conversations" else int(draw.expovariate(1 / 4))
                yield from (draw.lognormvariate(log(self.pause), PAUSE_SIGMA) for _ in range(pauses))
                yield draw.lognormvariate(log(max(self.mean, 300)), 0.5)


@dataclass(frozen=True)
class Fleet:
    family: str
    habits: tuple[Habit, ...]
    logged: int  # Check-ins for each agent.

    def log(self, random: Random) -> Checkins:
        """In a drifting fleet, visits were four times rarer for the first 60% of it."""
        if self.family != "drifting":
            return self.checkins(random, self.logged)
        calmer = replace(self, habits=tuple(replace(habit, mean=4 * habit.mean) for habit in self.habits))
        before, after = (
            calmer.checkins(random, round(0.6 * self.logged)),
            self.checkins(random, round(0.4 * self.logged)),
        )
        later = after.time - after.time.min() + before.time.max() + 86400
        parts = zip((before.time, before.agent, before.glance), (later, after.agent, after.glance), strict=True)
        return Checkins(*map(np.concatenate, parts), after.names)

    def checkins(self, random: Random, each: int) -> Checkins:
        times, agents = [], []
        for number, habit in enumerate(self.habits):
            day, now, gaps = 0, 0.0, habit.gaps(random)
            for _ in range(each):
                if (now := now + next(gaps)) > WORKDAY_S:
                    day, now = day + 1, 0.0
                times.append(1.77e9 + day * 86400 + now)
                agents.append(number)
        names = [f"agent-{number}" for number in range(len(self.habits))]
        return Checkins(np.array(times), np.array(agents, np.int32), np.zeros(len(times), bool), names)

    def left_open(self, gate: float) -> float | None:
        """The true share of pauses that outlast this gate. None for a fleet with no conversations."""
        if "conversations" not in self.family:
            return None
        return 1 - NormalDist(log(self.habits[0].pause), PAUSE_SIGMA).cdf(log(max(gate, 1)))


def fleet(seed: int) -> Fleet:
    random, family = Random(seed), FAMILIES[seed % len(FAMILIES)]
    mean, pause = log_uniform(random, 60, 1800), log_uniform(random, 10, 70)
    kind = random.choice(FAMILIES[:3]) if family == "drifting" else family
    habits = [
        Habit(kind, mean * log_uniform(random, 0.7, 1.4), random.uniform(0.3, 1.2), pause)
        for _ in range(random.randint(1, 5))
    ]
    return Fleet(family, tuple(habits), round(log_uniform(random, 100 if family == "drifting" else 40, 1000)))
