"""What a scenario can say about its world and its faults. docs/scenarios.md describes each key."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from calibrate.config.durations import HOUR, MINUTE
from calibrate.sim.scenario.distributions import (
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

Count = Annotated[int, Field(ge=1, le=100_000)]
Rate = Annotated[float, Field(ge=0, lt=1)]
FaultKind = Literal[
    "env_var",
    "sender_ignores_errors",
    "credentials_rotated",
    "nats_down",
    "nats_loss",
    "nats_delay",
    "nats_duplicates",
    "lost_acks",
    "task_system_down",
    "supervisor_restart",
    "supervisor_pause",
    "clock_step",
    "human_hovering",
    "human_absent",
    "draft",
    "dialog",
    "copy_mode",
    "agent_exit",
    "agent_deaf",
    "backend_slow",
    "backend_hung",
    "alerts_refused",
    "dump_fails",
    "stop",
    "stream_closed",
]
INSTANT_FAULTS = ("stop", "stream_closed", "clock_step")


class Fault(Model):
    kind: FaultKind
    at: Seconds = 0.0
    lasts: Seconds | None = None
    target: str = ""
    rate: Share = 1.0
    delay: Seconds = 30.0
    every: Positive = 20.0
    back: Seconds = HOUR
    sets: tuple[str, ...] = ("NATS_PASSWORD",)
    status: Literal[400, 403, 429, 500] = 400

    @property
    def ends_at(self) -> float:
        if self.kind in INSTANT_FAULTS:
            return self.at
        if self.lasts is None:
            return self.at + 10 if self.kind == "supervisor_restart" else float("inf")
        return self.at + self.lasts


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


class Traffic(Model):
    sessions: Distribution = Exponential(mean=6 * MINUTE)
    backends: tuple[Backend, ...] = Field(default=(Backend(name="backend"),), min_length=1)
    run_types: tuple[RunType, ...] = Field(default=(RunType(name="work"),), min_length=1)
    limit: Positive = 30 * MINUTE
    routing: bool = True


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
    behaviour: Literal["productive", "quiet", "long_tool", "loop"] = "productive"
    trouble_at: Seconds = MINUTE
    trouble_lasts: Seconds = 6 * MINUTE
    operator: Literal["waits", "stops"] = "waits"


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
    latency: Distribution = Uniform(low=0.0006, high=0.0011)
    traffic: Traffic | None = None
    turns: tuple[TurnSpec, ...] = ()
    runs: tuple[RunSpec, ...] = ()

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if not self.parts:
            raise ValueError("the world has no agents, traffic, turns or runs")
        return self

    @property
    def parts(self) -> list[str]:
        present = {"fleet": self.agents, "traffic": self.traffic, "turns": self.turns, "runs": self.runs}
        return [name for name, part in present.items() if part]

    @property
    def agent_names(self) -> list[str]:
        return [f"agent-{number}" for number in range(1, self.agents + 1)]

    def targets(self, kind: str) -> list[str] | None:
        """What a fault of this kind can be aimed at: None if it takes no target, and empty if there is nothing."""
        if kind in ("backend_slow", "backend_hung"):
            if self.traffic is None:
                return []
            run_types = [each.name for each in self.traffic.run_types if kind == "backend_hung"]
            return [each.name for each in self.traffic.backends] + run_types
        if kind in ("stop", "stream_closed"):
            return [turn.conversation for turn in self.turns if not turn.background]
        if kind in ("supervisor_restart", "supervisor_pause", "clock_step", "alerts_refused"):
            return None
        if kind == "dump_fails":
            return None if self.runs else []
        return None if kind == "nats_down" and self.agents else self.agent_names
