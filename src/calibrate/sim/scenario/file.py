"""A scenario, and reading one from its file."""

from collections.abc import Iterator, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import BaseModel, Field, ValidationError

from calibrate.config import Settings
from calibrate.config.durations import DAY, HOUR, parse_duration
from calibrate.config.files import TomlFile
from calibrate.config.keys import DEFAULTS, KEYS, value_of
from calibrate.config.loader import Config
from calibrate.errors import InputError, did_you_mean
from calibrate.history.catalog import METRICS
from calibrate.history.invariants import INVARIANTS
from calibrate.sim.scenario.distributions import Model, Positive
from calibrate.sim.scenario.schema import Fault, FaultKind, World
from calibrate.text import quoted

MAX_EVENTS = 50_000_000
Location = tuple[str | int, ...]


class Bound(Model):
    """A number, a duration, or the key of an objective such as "objectives.max_wait"."""

    min: float | str | None = None
    max: float | str | None = None

    def limits(self, settings: Settings) -> tuple[float | None, float | None]:
        return _limit(self.min, settings), _limit(self.max, settings)


class Scenario(Model):
    format: Literal[1] = 1
    name: str = "scenario"
    title: str = ""
    duration: Positive = Field(default=8 * HOUR, le=3650 * DAY)
    seeds: int = Field(default=20, ge=1, le=1_000_000)
    first_seed: int = Field(default=0, ge=0)
    world: World = World()
    faults: tuple[Fault, ...] = ()
    incident: dict[str, Any] | None = None
    expect: dict[str, Bound] = Field(default_factory=dict)
    safeguards: tuple[str, ...] = ()
    advisory: bool = False
    source: str = ""
    """How to name this scenario to `calibrate replay`."""
    incident_settings: Settings | None = None


def _limit(limit: float | str | None, settings: Settings) -> float | None:
    if not isinstance(limit, str):
        return limit
    if limit.startswith("objectives.") and limit in KEYS:
        objective: float | None = value_of(settings, limit)
        return objective
    return parse_duration(limit)


def built_in_files() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(str(files("calibrate_incidents"))).glob("*.toml"))}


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
    for internal in file.data.keys() & {"name", "source", "incident_settings"}:
        raise InputError(f"{file.place([internal])}: unknown key {internal}; a scenario is named by its file")
    source = path.stem if path.resolve() in [each.resolve() for each in known.values()] else str(path)
    data = {**file.data, "name": path.stem, "source": source}
    if isinstance(incident := data.get("incident"), dict):
        data["incident_settings"] = Config().with_table(file, incident, ("incident",)).validated().settings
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
    try:
        scenario = Scenario.model_validate(data)
    except ValidationError as invalid:
        error = max(invalid.errors(), key=lambda each: each["type"] == "extra_forbidden")
        location = tuple(part for part in error["loc"] if part not in _UNION_TAGS)
        cause = error["msg"].removeprefix("Value error, ")
        if error["type"] == "extra_forbidden":
            cause = "unknown key" + did_you_mean(str(location[-1]), _field_names())
        elif location[-1:] == ("kind",) and error["type"] == "literal_error":
            cause = f"unknown fault {quoted(error['input'])}{did_you_mean(str(error['input']), get_args(FaultKind))}"
        raise ScenarioError(location, cause[0].lower() + cause[1:]) from None
    for problem in _problems(scenario):
        raise ScenarioError(*problem)
    if scenario.incident is not None and scenario.incident_settings is None:
        raise ScenarioError(("incident",), "only a scenario file can hold an incident")
    return scenario


_UNION_TAGS = ("fixed", "uniform", "exponential", "lognormal", "observed", "float", "str")


def _field_names() -> set[str]:
    models: list[type[BaseModel]] = list(Model.__subclasses__())
    return {name for model in models for name in model.model_fields}


def _problems(scenario: Scenario) -> Iterator[tuple[Location, str]]:
    """Whatever would make a scenario test less than it seems to."""
    world = scenario.world
    for name, bound in scenario.expect.items():
        metric = METRICS.get("timeout_rate" if name.startswith("timeout_rate:") else name)
        if metric is None and name not in INVARIANTS:
            yield ("expect", name), "unknown metric" + did_you_mean(name, [*METRICS, *INVARIANTS])
        if metric and metric.part not in (*world.parts, "any"):
            yield ("expect", name), f"this metric needs a world with {metric.part.replace('fleet', 'agents')}"
        if bound.min is None and bound.max is None:
            yield ("expect", name), "give a min, a max, or both"
        try:
            limits = bound.limits(DEFAULTS)
            if name.endswith(("_share", "_rate")) and any(limit and limit > 1 for limit in limits):
                yield ("expect", name), "a share is from 0 to 1: write 0.95 for 95%"
        except ValueError as error:
            yield ("expect", name), str(error)
    for number, fault in enumerate(scenario.faults):
        targets = world.targets(fault.kind)
        if fault.at >= scenario.duration:
            yield ("faults", number, "at"), "the fault would begin after the run has ended"
        if targets == []:
            yield ("faults", number, "kind"), f"nothing in this world can suffer {fault.kind}"
        if fault.target and fault.target not in (targets or ()):
            yield ("faults", number, "target"), "unknown target" + did_you_mean(fault.target, targets or ())
    for key in scenario.safeguards:
        if key not in KEYS:
            yield ("safeguards",), f"unknown setting {quoted(key)}{did_you_mean(key, KEYS)}"
    per_second = world.agents * (1 / world.checkins.mean + 1 / world.tasks.mean + 1 / 300)
    per_second += sum(world.agents / fault.every for fault in scenario.faults if fault.kind == "human_hovering")
    per_second += 1 / world.traffic.sessions.mean if world.traffic else 0
    per_second += sum(len(run.work) / (run.tool_gap.mean + 0.5) for run in world.runs)
    if per_second * scenario.duration > MAX_EVENTS:
        yield (
            ("duration",),
            f"one run would take over the limit of {MAX_EVENTS:,} events; use fewer agents or less time",
        )


def _with_observations(data: Any, file: TomlFile, location: Location = ()) -> Any:
    """The data, with the values of each `observed` distribution read from its log."""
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
    if "work" in location:
        values = [session.duration_s for session in logs.sessions if session.duration_s]
    else:
        values = logs.checkins.attended().gaps.tolist()
    if not values:
        raise ScenarioError(location, f"{data['log']} holds no {'durations' if 'work' in location else 'gaps'}")
    return {**data, "values": values}
