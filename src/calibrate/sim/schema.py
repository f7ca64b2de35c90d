"""What a scenario can say about its world, its faults and its expectations. docs/scenarios.md describes each key."""

from collections.abc import Mapping
from dataclasses import replace
from math import inf
from typing import Annotated, Any, Literal, Self

from pydantic import Field, GetPydanticSchema, model_validator

from calibrate.model.distributions import (
    Distribution,
    Exponential,
    Fixed,
    Lognormal,
    Model,
    Positive,
    Seconds,
    Share,
    Uniform,
)
from calibrate.model.durations import DAY, HOUR, MINUTE, parse_duration
from calibrate.model.keys import find_key, value_of
from calibrate.model.settings import Settings

Count = Annotated[int, Field(ge=1, le=100_000)]
Rate = Annotated[float, Field(ge=0, lt=1)]
_AS_GIVEN = GetPydanticSchema(lambda _, schema_of: schema_of(Any))  # For what our own code fills in.


class Fault(Model):
    kind: str  # The name of a `FaultKind` of one of the parts.
    at: Seconds = 0.0
    lasts: Seconds | None = None
    target: str = ""
    rate: Share = 1.0
    delay: Seconds = 30.0
    every: Positive = 20.0
    back: Seconds = HOUR
    sets: tuple[str, ...] = ("NATS_PASSWORD",)
    status: Literal[400, 403, 429, 500] = 400
    factor: float = Field(default=3.0, gt=0, le=1e6)
    retry_after: Seconds | None = None

    @property
    def ends_at(self) -> float:
        return inf if self.lasts is None else self.at + self.lasts


class ConversationHabit(Model):
    share: Share = 0.3
    messages: Count = 5
    pause: Distribution = Uniform(low=20, high=100)
    typing: Seconds = 8.0
    replies: bool = True


class Anxiety(Model):
    after: Seconds = 10 * MINUTE
    factor: float = Field(default=0.5, ge=0.01, le=1)


class Backend(Model):
    name: str
    share: float = Field(default=1.0, gt=0)
    timeout_rate: Rate = 0.04


class RunType(Model):
    name: str
    share: float = Field(default=1.0, gt=0)
    hang_rate: Rate = 0.0


class LoopSpec(Model):
    at: Seconds = 0.0
    task: Literal["lint", "review", "deploy"] = "lint"
    repeats: Count = 20


class Traffic(Model):
    sessions: Distribution = Exponential(mean=6 * MINUTE)
    backends: tuple[Backend, ...] = Field(default=(Backend(name="backend"),), min_length=1)
    run_types: tuple[RunType, ...] = Field(default=(RunType(name="work"),), min_length=1)
    limit: Positive = 30 * MINUTE
    routing: bool = True
    loop_rate: Share = 0.0
    loops: tuple[LoopSpec, ...] = ()


class TurnSpec(Model):
    at: Seconds = 0.0
    agent: str = "agent"
    conversation: str = "chat"
    background: bool = False
    from_human: bool = True
    behaviour: Literal[
        "productive",
        "edit_and_test",
        "retrying",
        "repeat",
        "oscillate",
        "fail",
        "same_error",
        "wander",
        "stalled_stream",
        "runaway",
    ] = "productive"
    rounds: Count = 20
    trouble_after: int = Field(default=5, ge=0)
    silence: Distribution = Uniform(low=1, high=8)
    tool: Distribution = Fixed(value=2)
    flaky: Rate = 0.0
    workflows: tuple[Literal["CREATED", "PLANNING", "RUNNING", "WAITING", "PAUSED", "COMPLETED"], ...] = ()
    scheduled_workflows: int = Field(default=0, ge=0, le=1000)


class RunSpec(Model):
    at: Seconds = 0.0
    work: tuple[Distribution, ...] = Field(default=(Fixed(value=10 * MINUTE),), min_length=1)
    merge: Seconds = 0.0
    tool_gap: Distribution = Uniform(low=2, high=30)
    behaviour: Literal["productive", "quiet", "long_tool", "loop", "runaway"] = "productive"
    trouble_at: Seconds = MINUTE
    trouble_lasts: Seconds = 6 * MINUTE
    operator: Literal["waits", "stops", "forces"] = "waits"
    every_backend: bool = False


class World(Model):
    agents: int = Field(default=8, ge=0, le=10_000)
    checkins: Distribution = Uniform(low=8 * MINUTE, high=12 * MINUTE)
    checkin_kind: Literal["glance", "typing"] = "glance"
    conversation_gap: Seconds = 0.0
    conversations: ConversationHabit | None = None
    anxiety: Anxiety | None = None
    tasks: Distribution = Exponential(mean=30 * MINUTE)
    work: Distribution = Lognormal(median=4 * MINUTE)
    task_system: bool = True
    screens: bool = False
    transcripts: bool = False
    latency: Distribution = Uniform(low=0.0006, high=0.0011)
    traffic: Traffic | None = None
    turns: tuple[TurnSpec, ...] = ()
    runs: tuple[RunSpec, ...] = ()
    jobs: Distribution | None = None

    @model_validator(mode="before")
    @classmethod
    def _jobs_need_no_agents(cls, given: Any) -> Any:
        return {"agents": 0, **given} if isinstance(given, dict) and "jobs" in given else given

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if not (self.agents or self.traffic or self.turns or self.runs or self.jobs):
            raise ValueError("the world has no agents, traffic, turns, runs or jobs")
        return self

    @property
    def agent_names(self) -> list[str]:
        return [f"agent-{number}" for number in range(1, self.agents + 1)]


class Bound(Model):
    """A number, a duration, or the key of an objective such as "objectives.max_wait"."""

    min: float | str | None = None
    max: float | str | None = None

    @property
    def objective(self) -> str | None:
        return self.max if isinstance(self.max, str) and _is_objective(self.max) else None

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
    assumes_checkins: bool = False
    """It is about its own check-ins, so it is left out for a team whose real ones are known."""
    source: str = ""
    """How to name this scenario to `calibrate replay`."""
    incident_settings: Annotated[Settings | None, _AS_GIVEN] = None
    own_timers: Annotated[Mapping[str, Any], _AS_GIVEN] = Field(default_factory=dict)
    """From its `[timers]`. It is then about those, and not about the timers of the config under test."""
    recorded_jobs: Annotated[Mapping[str, Any], _AS_GIVEN] = Field(default_factory=dict, repr=False)
    """The work of logged jobs, by their outermost timer. It takes the place of draws."""
    most_jobs: int | None = None
    most_attempts: float = inf
    """No more jobs arrive once there have been so many, or once they have made so many attempts."""

    def lacks_timers_in(self, settings: Settings) -> bool:
        return self.world.jobs is not None and not (self.own_timers or settings.timers)

    def on_its_timers(self, settings: Settings) -> Settings:
        return replace(settings, timers=self.own_timers) if self.own_timers else settings


def _is_objective(limit: str) -> bool:
    return limit.startswith("objectives.") and find_key(limit) is not None


def _limit(limit: float | str | None, settings: Settings) -> float | None:
    if not isinstance(limit, str):
        return limit
    if _is_objective(limit):
        objective: float | None = value_of(settings, limit)
        return objective
    return parse_duration(limit)
