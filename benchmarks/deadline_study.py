"""How safe and how wasteful deadlines are in worlds with known answers, beside two simple rules."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np

from benchmarks.common import share_of, table
from benchmarks.run_worlds import SHAPES, TROUBLES, RunWorld, run_world
from calibrate.advice.limits.deadlines import advise_deadlines
from calibrate.logs.tables import Session
from calibrate.model.keys import DEFAULTS, with_values

ROUNDS = 8
Rule = Callable[[Sequence[Session], float | None], float]


def ours(sessions: Sequence[Session], current: float | None) -> float:
    settings = with_values(DEFAULTS, {"session.deadline": current, "session.on_deadline": "kill"})
    return advise_deadlines(sessions, settings).advice[0].value


def twice_the_p99(sessions: Sequence[Session], current: float | None) -> float:
    return 2 * float(np.quantile([each.duration_s for each in sessions if each.outcome == "success"], 0.99))


def twice_the_longest(sessions: Sequence[Session], current: float | None) -> float:
    return 2 * max(each.duration_s for each in sessions if each.outcome == "success")


RULES: dict[str, Rule] = {
    "calibrate suggest": ours,
    "twice the p99 of successes": twice_the_p99,
    "twice the longest success": twice_the_longest,
}


@dataclass(frozen=True)
class Studied:
    """For each rule, the deadline at the start and after each round, in multiples of the smallest safe one."""

    world: RunWorld
    ratios: dict[str, list[float]]


def study(seed: int) -> Studied:
    """Each round logs fresh runs under the deadline of the round before, and takes the rule's answer."""
    world = run_world(seed)
    need, ratios = world.quantile(0.99), {}
    for name, rule in RULES.items():
        random = np.random.default_rng([seed, 1])
        deadlines = [world.first_deadline(random)]
        for _ in range(1 if world.trouble == "drift" else ROUNDS):
            deadlines.append(rule(world.log(random, deadlines[-1]), deadlines[-1]))
        ratios[name] = [(deadline or np.inf) / need for deadline in deadlines]
    return Studied(world, ratios)


def is_stable(each: Studied) -> bool:
    return each.world.trouble not in ("cut off", "drift")


def scores(ratios: Sequence[float]) -> str:
    safe, near = share_of([ratio >= 1 for ratio in ratios]), share_of([1 <= ratio <= 3 for ratio in ratios])
    return f"{safe} / {near} / {median(ratios):.2f}"


def first_answers(studied: Sequence[Studied]) -> str:
    groups = {"all stable worlds": [each for each in studied if is_stable(each)]}
    for shape in SHAPES:
        groups[f"stable, {shape}"] = [each for each in studied if is_stable(each) and each.world.shape == shape]
    for trouble in TROUBLES:
        groups[f"trouble: {trouble}"] = [each for each in studied if each.world.trouble == trouble]
    rows = [
        (name, len(group), *(scores([each.ratios[rule][1] for each in group]) for rule in RULES))
        for name, group in groups.items()
    ]
    return table(("Worlds", "Count", *RULES), rows)


def over_rounds(studied: Sequence[Studied]) -> str:
    hanging = [each for each in studied if each.world.trouble == "hangs"]
    cut_off = [each for each in studied if each.world.trouble == "cut off"]
    stable = [each for each in studied if is_stable(each)]

    def steps(each: Studied, rule: str) -> list[tuple[float, float]]:
        return [
            (old, new) for old, new in zip(each.ratios[rule], each.ratios[rule][1:], strict=False) if 1 <= old < np.inf
        ]

    questions: dict[str, Callable[[str], str]] = {
        f"With hangs, ever above the first deadline in {ROUNDS} rounds": lambda rule: share_of(
            [max(each.ratios[rule][1:]) > each.ratios[rule][0] for each in hanging]
        ),
        "With hangs, rounds that raised a safe value": lambda rule: share_of(
            [new > old for each in hanging for old, new in steps(each, rule)]
        ),
        f"With hangs, over 4 times the need after {ROUNDS} rounds": lambda rule: share_of(
            [each.ratios[rule][-1] > 4 for each in hanging]
        ),
        "Cut off, safe within three rounds": lambda rule: share_of(
            [max(each.ratios[rule][:4]) >= 1 for each in cut_off]
        ),
        "The same, without two humps": lambda rule: share_of(
            [max(each.ratios[rule][:4]) >= 1 for each in cut_off if each.world.shape != "two humps"]
        ),
        f"Cut off, median times the need after {ROUNDS} rounds": lambda rule: (
            f"{median(each.ratios[rule][-1] for each in cut_off):.2f}"
        ),
        "Stable, later rounds that changed a safe value": lambda rule: share_of(
            [old != new for each in stable for old, new in steps(each, rule)[each.world.trouble == "hangs" :]]
        ),
    }
    return table(("", *RULES), [(question, *map(answer, RULES)) for question, answer in questions.items()])
