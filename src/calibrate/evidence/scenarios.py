"""Loading a scenario, with the values of each `observed` distribution read from its log."""

from functools import cache
from pathlib import Path
from typing import Any

from calibrate.errors import InputError, did_you_mean
from calibrate.evidence.timers.named_logs import with_named_logs
from calibrate.model.loader import Config
from calibrate.sim.scenario.file import INTERNAL, ScenarioError, built_in_files, scenario_from
from calibrate.sim.scenario.problems import Location
from calibrate.sim.schema import Scenario
from calibrate.sources.toml_file import TomlFile
from calibrate.text import quoted


@cache
def built_in_scenarios() -> tuple[Scenario, ...]:
    return tuple(map(load_scenario, built_in_files().values()))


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
    for internal in file.data.keys() & INTERNAL:
        raise InputError(f"{file.place([internal])}: unknown key {internal}; a scenario is named by its file")
    source = path.stem if path.stem in known and path.resolve() == known[path.stem].resolve() else str(path)
    data = {**file.data, "name": path.stem, "source": source}
    own = Config().with_table(file, {"timers": data.pop("timers", {})})
    data["own_timers"] = with_named_logs(own.validated().settings).timers
    if isinstance(incident := data.get("incident"), dict):
        config = own.with_table(file, incident, ("incident",)).validated()
        data["incident_settings"] = with_named_logs(config.settings)
    try:
        return scenario_from(_with_observations(data, file))
    except ScenarioError as error:
        raise InputError(f"{file.place(error.location)}: {error}") from None


def _with_observations(data: Any, file: TomlFile, location: Location = ()) -> Any:
    """The data, with the values of each `observed` distribution read from its log."""
    if location in (("incident",), ("own_timers",)):  # These are settings, whose logs are already read.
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
