"""The metrics of agents and their tasks. They are measured as a simulation goes, in memory that does not grow."""

from dataclasses import dataclass, field
from math import log1p

from calibrate.history.metrics.metric import Metric, Metrics, share

METRICS = {
    "gate_open_share": Metric(
        "share of the time that the gate is open", noticeable=0.115, relative=0, higher_is_better=True
    ),
    "gate_hold_mean_s": Metric("mean time from a random moment until the gate opens"),
    "tasks": Metric("tasks that were created"),
    "tasks_started_share": Metric("share of tasks that started", noticeable=0.02, relative=0, higher_is_better=True),
    "tasks_lost": Metric("tasks taken for sent that never started and that no path still holds", noticeable=0),
    "task_wait_mean_s": Metric("mean time that a task waited while its agent was free", noticeable=20, relative=0.5),
    "task_wait_p95_s": Metric("95th percentile of that wait", noticeable=30, relative=0.5),
    "task_wait_max_s": Metric("longest such wait"),
    "wakeups_delivered_share": Metric(
        "share of tasks whose wakeup reached the watchdog", noticeable=0.02, relative=0, higher_is_better=True
    ),
    "silent_send_failures": Metric("failed sends that nobody was told of", noticeable=0),
    "checkins": Metric("times that the human looked in or typed"),
    "nudges": Metric("nudges of every kind; each costs tokens", noticeable=20, relative=2),
    "interruptions": Metric("idle nudges and reminders that landed in a conversation"),
    "conversations_interrupted_share": Metric("share of conversations in which one did", noticeable=0.05),
}


class Spread:
    """The mean, the maximum, and quantiles that are at most 1% too high."""

    def __init__(self) -> None:
        self.count = 0
        self._total = 0.0
        self._buckets: dict[int, list[float]] = {}  # The count and the largest value.

    def add(self, value: float) -> None:
        self.count += 1
        self._total += value
        bucket = self._buckets.setdefault(int(log1p(value * 10) * 100), [0, value])
        bucket[0] += 1
        if value > bucket[1]:
            bucket[1] = value

    def mean(self) -> float | None:
        return share(self._total, self.count)

    def quantile(self, level: float) -> float | None:
        seen = 0.0
        for _, (count, largest) in sorted(self._buckets.items()):
            seen += count
            if seen >= level * self.count:
                return largest
        return None


class ShutTime:
    """The spells in which one gate was shut. A spell that outlasts the run counts until the end of the run."""

    def __init__(self, duration: float) -> None:
        self.shut_s = self.hold_area = 0.0
        self._duration = duration
        self._start = self._end = 0.0

    def shut(self, now: float, until: float) -> None:
        if now > self._end:
            length = self._end - self._start
            self.shut_s += length
            self.hold_area += length * length / 2
            self._start = self._end = now
        if until > self._end:
            self._end = until if until < self._duration else self._duration

    def close(self) -> None:
        self.shut(self._duration + 1, 0)


@dataclass
class FleetMeter:
    agent_s: float
    waits: Spread = field(default_factory=Spread)
    gates: list[ShutTime] = field(default_factory=list)
    checkins: int = 0
    conversations: int = 0
    conversations_interrupted: int = 0
    interruptions: int = 0
    nudges: int = 0
    tasks_started: int = 0
    tasks_lost: int = 0
    wakeups: int = 0
    silent_send_failures: int = 0

    def metrics(self) -> Metrics:
        shut_share = sum(gate.shut_s for gate in self.gates) / self.agent_s
        gates = {
            "gate_open_share": max(0.0, 1 - shut_share),
            "gate_hold_mean_s": sum(gate.hold_area for gate in self.gates) / self.agent_s,
        }
        return (gates if self.gates else {}) | {
            "tasks": self.waits.count,
            "tasks_started_share": share(self.tasks_started, self.waits.count),
            "tasks_lost": self.tasks_lost,
            "task_wait_mean_s": self.waits.mean(),
            "task_wait_p95_s": self.waits.quantile(0.95),
            "task_wait_max_s": self.waits.quantile(1),
            "wakeups_delivered_share": share(self.wakeups, self.waits.count),
            "silent_send_failures": self.silent_send_failures,
            "checkins": self.checkins,
            "nudges": self.nudges,
            "interruptions": self.interruptions,
            "conversations_interrupted_share": share(self.conversations_interrupted, self.conversations),
        }
