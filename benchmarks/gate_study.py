"""How safe gates are, and how many pauses they leave open, in fleets with known answers, beside two fixed gates."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from statistics import fmean

from benchmarks.common import share_of, table
from benchmarks.fleets import FAMILIES, Fleet, fleet
from calibrate.advice.gate.advise import advise_gate
from calibrate.advice.gate.hold import grouped, longest_gate
from calibrate.advice.gate.scenarios import observed_scenarios
from calibrate.config import Settings
from calibrate.logs.checkins import Attended, Checkins
from calibrate.model.keys import DEFAULTS, with_values
from calibrate.sim.trial import run_trial

FRESH = 10_000
STARTS = {"suggest, from 120 s": 120.0, "suggest, from 900 s": 900.0}
FIXED = {"fixed 60 s": 60.0, "fixed 120 s": 120.0}
RULES = (*STARTS, *FIXED)


@dataclass(frozen=True)
class Score:
    """`left_open` and `is_thrifty` are None for a fleet with no conversations."""

    is_safe: bool
    left_open: float | None
    is_thrifty: bool | None
    backup_holds: bool
    changed_again: bool | None  # By fresh logs. None where it was not safe, or the world has changed.


@dataclass(frozen=True)
class Studied:
    family: str
    scores: dict[str, Score]


def with_gate(gate: float) -> Settings:
    return with_values(DEFAULTS, {"gate.timeout": gate})


def advised(log: Checkins, current: Settings) -> Settings | None:
    section = advise_gate(log, current)
    return with_values(current, section.values) if section.advice[0].value else None


def backup_holds(fresh: Attended, settings: Settings) -> bool:
    return not run_trial(observed_scenarios(fresh, settings)[1], settings, range(1000, 1004)).misses


def study(seed: int) -> Studied | None:
    """None if the log is too thin for advice."""
    world, random = fleet(seed), Random(seed)
    log, next_log, fresh = world.log(random), world.log(random), world.checkins(random, FRESH).attended()
    best_safe = longest_gate(grouped(fresh), DEFAULTS.objectives.max_wait, at_most=600)
    scores = {}
    for rule, start in (STARTS | FIXED).items():
        settings = advised(log, with_gate(start)) if rule in STARTS else with_gate(start)
        if settings is None:
            return None
        gate, holds = settings.gate.timeout, backup_holds(fresh, settings)
        changed = None
        if rule in STARTS and gate <= best_safe and holds and world.family != "drifting":
            changed = (advised(next_log, settings) or settings) != settings
        thrifty = is_thrifty(world, gate, best_safe, start if rule in STARTS else None)
        scores[rule] = Score(gate <= best_safe, world.left_open(gate), thrifty, holds, changed)
    return Studied(world.family, scores)


def is_thrifty(world: Fleet, gate: float, best_safe: float, current: float | None) -> bool | None:
    if (left_open := world.left_open(gate)) is None:
        return None
    no_worse_than_before = current is not None and current <= min(best_safe, gate)
    return no_worse_than_before or left_open <= 2 * world.left_open(best_safe) + 0.02


def results(studied: Sequence[Studied]) -> str:
    def column(rule: str, name: str, family: str | None = None) -> list:
        values = [getattr(each.scores[rule], name) for each in studied if family in (None, each.family)]
        return [value for value in values if value is not None]

    rows = [("Safe", *(share_of(column(rule, "is_safe")) for rule in RULES))]
    rows += [(f"Safe, {family}", *(share_of(column(rule, "is_safe", family)) for rule in RULES)) for family in FAMILIES]
    rows += [
        ("Backup path within its objective", *(share_of(column(rule, "backup_holds")) for rule in RULES)),
        ("Few pauses left open", *(share_of(column(rule, "is_thrifty")) for rule in RULES)),
        ("Pauses left open, mean", *(f"{fmean(column(rule, 'left_open')):.1%}" for rule in RULES)),
        ("A safe config changed by fresh logs", *(share_of(column(rule, "changed_again")) for rule in RULES)),
    ]
    return table(("", *RULES), rows)
