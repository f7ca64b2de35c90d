"""Measuring a run as it goes, in memory that does not grow with its length."""

from collections import Counter
from dataclasses import dataclass, field
from math import log1p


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

    def metrics(self) -> dict[str, float | None]:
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


@dataclass
class TrafficMeter:
    sessions: Counter[str] = field(default_factory=Counter)
    timeouts: Counter[str] = field(default_factory=Counter)
    false_alarms: int = 0
    detect_s: float | None = None
    recovery_s: float | None = None
    wanted_bad: int = 0
    sent_to_bad: int = 0

    def metrics(self) -> dict[str, float | None]:
        return {
            "sessions": self.sessions["all"],
            "timeout_rate": share(self.timeouts["all"], self.sessions["all"]),
            **{f"timeout_rate:{name}": self.timeouts[name] / n for name, n in self.sessions.items() if name != "all"},
            "false_alarms": self.false_alarms,
            "detect_s": self.detect_s,
            "recovery_s": self.recovery_s,
            "sent_to_bad_backend_share": share(self.sent_to_bad, self.wanted_bad),
        }


def share(part: float, whole: float) -> float | None:
    """None when there was nothing to measure, which is never the same as a good result."""
    return part / whole if whole else None
