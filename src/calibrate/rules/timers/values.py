"""Values that their product would not take as they were meant."""

import re
from collections.abc import Iterator

from calibrate.model.durations import DAY, UNITS, spoken
from calibrate.model.timers.tree import timeout_key
from calibrate.rules.case import Case
from calibrate.rules.finding import Finding
from calibrate.rules.registry import timer_rule

_MOST_SLACK = 50
_WORDS = {"ms": "milliseconds", "s": "seconds", "m": "minutes"}


@timer_rule("error")
def out_of_range(case: Case) -> Iterator[Finding]:
    """The product does not accept the value."""
    for name, timer in case.tree.items():
        if (timer.timeout or 0) > (longest := timer.quirks.longest):
            key, text = timeout_key(name), f"The limit of {name} cannot take effect"
            detail = f"{case.timeout(name)}, but {timer.preset} allows at most {case.names.written(key, longest)}."
            yield Finding(setting=key, text=text, detail=detail, mends=({key: longest},))


@timer_rule("warning")
def units(case: Case) -> Iterator[Finding]:
    """A variable looks like seconds for milliseconds, or the like, and does not suit its work."""
    config = case.config
    for timer in case.tree:
        for key in (timeout_key(timer), f"timers.{timer}.heartbeat"):
            name, variable = config.source_of(key).variable, config.variables.get(key)
            text = (variable.value or "").strip() if variable else ""
            if not (variable and name in config.bindings and re.fullmatch(r"\d+(\.\d+)?", text)):
                continue
            number, unit_s = float(text), UNITS[config.bindings[name].unit]
            unit = next((each for each in _WORDS if UNITS[each] == unit_s), "")
            if (meant := _meant(number, unit)) is None or _suits_its_work(case, timer):
                continue
            meant_s, detail = number * UNITS[meant], ""
            if not variable.secret:
                detail = f"{text} gives {spoken(number * unit_s)}, and not {spoken(meant_s)}."
            problem = f"{name} is in {_WORDS[unit]}, and its value looks like {_WORDS[meant]}"
            yield Finding(setting=key, text=problem, detail=detail, mends=({key: meant_s},), is_a_cause=True)


def _suits_its_work(case: Case, name: str) -> bool:
    p95 = case.needs[name].quantile(0.95) if name in case.needs else 0.0
    return p95 < (case.tree[name].timeout or 0) < _MOST_SLACK * p95


def _meant(number: float, unit: str) -> str | None:
    """People write whole minutes in seconds, and whole seconds in milliseconds."""
    if unit == "ms" and (0 < number < 1000 or (number % 300 == 0 and number % 500 and number <= DAY)):
        return "s"
    if unit == "s" and number >= 10_000 and number % 1000 == 0 and (number % 3600 or (number > DAY and number % DAY)):
        return "ms"
    if unit == "m" and number >= 900 and number % 300 == 0:
        return "s"
    return None
