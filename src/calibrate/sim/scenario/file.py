"""Reading a scenario from its file, or by its built-in name."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from calibrate.errors import InputError, did_you_mean
from calibrate.model.distributions import Model
from calibrate.model.loader import Config
from calibrate.sim.scenario.problems import Location, problems
from calibrate.sim.scenario.schema import Scenario
from calibrate.sources.toml_file import TomlFile
from calibrate.text import quoted

_INTERNAL = {"name", "source", "incident_settings", "own_timers", "recorded_jobs", "most_jobs", "most_attempts"}


@cache
def built_in_files() -> Mapping[str, Path]:
    return {path.stem: path for path in sorted(Path(str(files("calibrate_incidents"))).glob("*.toml"))}


def is_built_in(scenario: Scenario) -> bool:
    return scenario.source in built_in_files()


def load_scenario(name_or_path: str | Path) -> Scenario:
    """A scenario file, or a built-in scenario by its name. Raises `InputError`."""
    path, known = Path(name_or_path), built_in_files()
    name = str(name_or_path).lower().replace("-", "_")
    if not path.is_file() and path.suffix != ".toml" and len(path.parts) == 1:
        if name not in known:
            raise InputError(
                f"no scenario file or built-in scenario is called {quoted(name)}{did_you_mean(name, known)}"
            )
        path = known[name]
    file = TomlFile(path)
    if not file.data:
        raise InputError(f"{path}: holds no scenario; it is empty, or all comments")
    for internal in file.data.keys() & _INTERNAL:
        raise InputError(f"{file.place([internal])}: unknown key {internal}; a scenario is named by its file")
    source = path.stem if path.stem in known and path.resolve() == known[path.stem].resolve() else str(path)
    data = {**file.data, "name": path.stem, "source": source}
    own = Config().with_table(file, {"timers": data.pop("timers", {})})
    data["own_timers"] = own.validated().settings.timers
    if isinstance(incident := data.get("incident"), dict):
        data["incident_settings"] = own.with_table(file, incident, ("incident",)).validated().settings
    try:
        return scenario_from(_with_observations(data, file))
    except ScenarioError as error:
        raise InputError(f"{file.place(error.location)}: {error}") from None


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


_UNION_TAGS = ("fixed", "uniform", "exponential", "lognormal", "observed", "float", "str")


def _field_names() -> set[str]:
    models: list[type[BaseModel]] = list(Model.__subclasses__())
    return {name for model in models for name in model.model_fields} - _INTERNAL | {"name", "timers"}


def _with_observations(data: Any, file: TomlFile, location: Location = ()) -> Any:
    """The data, with the values of each `observed` distribution read from its log."""
    if location in (("incident",), ("own_timers",)):  # These are settings, whose logs are read when they are used.
        return data
    if len(location) > 8 or not isinstance(data, dict | list):
        return data
    if isinstance(data, list):
        return [_with_observations(item, file, (*location, number)) for number, item in enumerate(data)]
    if data.get("dist") != "observed":
        return {key: _with_observations(item, file, (*location, key)) for key, item in data.items()}
    if not isinstance(data.get("log"), str):
        raise ScenarioError(location, 'an observed distribution needs log = "FILE"')
    from calibrate.logs.reader import read_logs  # NumPy is slow to import, and few scenarios need it.

    logs = read_logs([file.path.parent / data["log"]])
    if "jobs" in location:
        values = logs.gaps_between_jobs()
    elif "work" in location:
        values = [session.duration_s for session in logs.sessions if session.duration_s]
    else:
        values = logs.checkins.attended().gaps.tolist()
    if not values:
        raise ScenarioError(location, f"{data['log']} holds no {'durations' if 'work' in location else 'gaps'}")
    return {**data, "values": values}
