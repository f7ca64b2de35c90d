"""A bare number in a timer's variable that was probably meant in another unit."""

import re
from collections.abc import Iterator

from calibrate.check.timers.problem import Problem
from calibrate.evidence.timers.replay import Replays
from calibrate.model.deployment import Deployment
from calibrate.model.durations import DAY, UNITS, plain_number, spoken
from calibrate.model.keys import key_named
from calibrate.model.timers.tree import Tree

_MOST_SLACK = 50
_WORDS = {"ms": "milliseconds", "s": "seconds", "m": "minutes"}


def wrong_units(deployment: Deployment, tree: Tree, replays: Replays) -> Iterator[Problem]:
    config = deployment.config
    for name, variable in (deployment.environment or {}).items():
        binding, text = config.bindings.get(name), (variable.value or "").strip()
        if not (binding and binding.timer and re.fullmatch(r"\d+(\.\d+)?", text)):
            continue
        about, number = key_named(binding.key).about, float(text)
        in_force = config.source_of(binding.key).variable == name
        unit = next((each for each in _WORDS if UNITS[each] == UNITS[binding.unit]), "")
        if in_force and about.kind == "limit" and ".backoff." not in binding.key and (meant := _meant(number, unit)):
            if _suits_its_work(binding.timer, tree, replays):
                continue
            message = f"{name} is in {_WORDS[unit]}, and its value looks like {_WORDS[meant]}"
            if not variable.secret:
                meant_s = number * UNITS[meant]
                message += f": {text} gives {spoken(number * UNITS[unit])}. "
                message += f"For {spoken(meant_s)}, write {plain_number(meant_s / UNITS[unit])}"
            yield Problem(rule="units", timer=binding.timer, key=binding.key, text=f"{message}.")


def _suits_its_work(name: str, tree: Tree, replays: Replays) -> bool:
    needs = sorted(replays.needs(tree)[name]) if tree.knows_work_of(name) else []
    p95 = needs[int(0.95 * (len(needs) - 1))] if needs else 0.0
    return p95 < (tree[name].timeout or 0) < _MOST_SLACK * p95


def _meant(number: float, unit: str) -> str | None:
    """People write whole minutes in seconds, and whole seconds in milliseconds."""
    if unit == "ms" and (0 < number < 1000 or (number % 300 == 0 and number % 500 and number <= DAY)):
        return "s"
    if unit == "s" and number >= 10_000 and number % 1000 == 0 and (number % 3600 or (number > DAY and number % DAY)):
        return "ms"
    if unit == "m" and number >= 900 and number % 300 == 0:
        return "s"
    return None
