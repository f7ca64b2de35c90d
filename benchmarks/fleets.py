"""Seeded synthetic fleets. A habit can be drawn from again and again, which gives fresh traffic of the same kind."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import exp, log
from random import Random

import numpy as np
from faker import Faker

from calibrate.logs.checkins import Checkins

WORKDAY_S = 8 * 3600
Habit = Callable[[Random], Iterator[float]]


def log_uniform(random: Random, low: float, high: float) -> float:
    return exp(random.uniform(log(low), log(high)))


def habit_of(family: str, mean: float, random: Random) -> Habit:
    spread, sigma, pause = random.uniform(0.05, 0.4), random.uniform(0.5, 1.3), log_uniform(random, 10, 70)

    def gaps(draw: Random) -> Iterator[float]:
        while True:
            if family == "regular":
                yield mean * draw.uniform(1 - spread, 1 + spread)
            elif family == "random":
                yield draw.expovariate(1 / mean)
            elif family == "heavy-tailed":
                yield draw.lognormvariate(log(mean), sigma)
            else:
                yield from (draw.lognormvariate(log(pause), 0.5) for _ in range(int(draw.expovariate(1 / 4))))
                yield draw.lognormvariate(log(max(mean, 300)), 0.5)

    return gaps


@dataclass(frozen=True)
class Fleet:
    family: str
    habits: dict[str, Habit]
    logged: int  # Check-ins for each agent.

    def checkins(self, random: Random, each: int) -> Checkins:
        times, agents = [], []
        for number, habit in enumerate(self.habits.values()):
            day, now, gaps = 0, 0.0, habit(random)
            for _ in range(each):
                if (now := now + next(gaps)) > WORKDAY_S:
                    day, now = day + 1, 0.0
                times.append(1.77e9 + day * 86400 + now)
                agents.append(number)
        return Checkins(np.array(times), np.array(agents, np.int32), np.zeros(len(times), bool), list(self.habits))


def fleet(seed: int) -> Fleet:
    fake = Faker()
    fake.seed_instance(seed)
    random = fake.random
    family, mean = ("regular", "random", "heavy-tailed", "conversations")[seed % 4], log_uniform(random, 60, 1800)
    names = [fake.unique.word() for _ in range(random.randint(1, 5))]
    habits = {name: habit_of(family, mean * log_uniform(random, 0.7, 1.4), random) for name in names}
    return Fleet(family, habits, round(log_uniform(random, 20, 1000)))
