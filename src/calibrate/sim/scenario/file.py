"""A scenario from its tables, and the files of the built-in ones."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from calibrate.errors import InputError, did_you_mean
from calibrate.model.distributions import Model, Spread
from calibrate.model.loader import Config
from calibrate.sim.scenario.problems import Location, problems
from calibrate.sim.schema import Scenario
from calibrate.sources.toml_file import TomlFile

INTERNAL = {"name", "source", "incident_settings", "own_timers", "recorded_jobs", "most_jobs", "most_attempts"}


@cache
def built_in_files() -> Mapping[str, Path]:
    return {path.stem: path for path in sorted(Path(str(files("calibrate_incidents"))).glob("*.toml"))}


def is_built_in(scenario: Scenario) -> bool:
    return scenario.source in built_in_files()


class ScenarioError(InputError):
    def __init__(self, location: Location, cause: str) -> None:
        super().__init__(f"{'.'.join(str(p + 1 if isinstance(p, int) else p) for p in location)}: {cause}")
        self.location = location


def scenario_from(data: Mapping[str, Any]) -> Scenario:
    """A scenario from the same tables that a file would hold."""
    if "timers" in data:
        timers = Config().with_table(TomlFile.of(data), {"timers": data["timers"]}).validated().settings.timers
        data = {**{key: value for key, value in data.items() if key != "timers"}, "own_timers": timers}
    try:
        scenario = Scenario.model_validate(data)
    except ValidationError as invalid:
        error = max(invalid.errors(), key=lambda each: each["type"] == "extra_forbidden")
        location = tuple(part for part in error["loc"] if part not in _UNION_TAGS)
        cause = error["msg"].removeprefix("Value error, ")
        if error["type"] == "extra_forbidden":
            cause = "unknown key" + did_you_mean(str(location[-1]), _field_names())
        raise ScenarioError(location, cause[0].lower() + cause[1:]) from None
    for problem in problems(scenario):
        raise ScenarioError(*problem)
    if scenario.incident is not None and scenario.incident_settings is None:
        raise ScenarioError(("incident",), "only a scenario file can hold an incident")
    return scenario


_UNION_TAGS = ("fixed", "uniform", "exponential", "lognormal", "percentiles", "observed", "float", "str")


def _field_names() -> set[str]:
    models: list[type[BaseModel]] = [*Model.__subclasses__(), *Spread.__subclasses__()]
    return {name for model in models for name in model.model_fields} - INTERNAL | {"name", "timers"}
