"""The metrics of sessions on backends, and of the health check."""

from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass, field

from calibrate.history.metrics.metric import Metric, Metrics, share
from calibrate.history.record import History
from calibrate.model.durations import DAY
from calibrate.supervision.events import Alert

METRICS = {
    "sessions": Metric("sessions that ended"),
    "timeout_rate": Metric("share of sessions that timed out; add `:NAME` for a backend or run type", noticeable=0.02),
    "false_alarms": Metric("health alerts about something that no fault had touched", noticeable=0.5),
    "detect_s": Metric("time from the first backend fault to an alert on its target", noticeable=7200, relative=0.5),
    "recovery_s": Metric(
        "time from the end of that fault until the backend is in use again", noticeable=7200, relative=0.6
    ),
    "sent_to_bad_backend_share": Metric("share of a faulty backend's sessions that still went to it", noticeable=0.17),
    "unwarned_after_loop_share": Metric(
        "share of the sessions on a task, in the half hour after it looped, that were not warned", noticeable=0.1
    ),
    "kept_off_share": Metric("share of sessions that were told to keep off their task", noticeable=0.04),
    "repeat_alerts_per_day": Metric("most health alerts with one key in any 24 hours", noticeable=2, relative=1),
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
    on_tasks: int = 0
    kept_off: int = 0
    after_loop: int = 0
    unwarned_after_loop: int = 0

    def metrics(self) -> Metrics:
        return {
            "sessions": self.sessions["all"],
            "timeout_rate": share(self.timeouts["all"], self.sessions["all"]),
            **{f"timeout_rate:{name}": self.timeouts[name] / n for name, n in self.sessions.items() if name != "all"},
            "false_alarms": self.false_alarms,
            "detect_s": self.detect_s,
            "recovery_s": self.recovery_s,
            "sent_to_bad_backend_share": share(self.sent_to_bad, self.wanted_bad),
            "unwarned_after_loop_share": share(self.unwarned_after_loop, self.after_loop),
            "kept_off_share": share(self.kept_off, self.on_tasks),
        }


def health_metrics(history: History) -> Metrics:
    times_by_key: dict[str, list[float]] = {}
    for at, actor, alert in history.of(Alert):
        if actor == "health" and not alert.key.startswith("loop:"):
            times_by_key.setdefault(alert.key, []).append(at)
    most = 0
    for times in times_by_key.values():
        for first, at in enumerate(times):
            most = max(most, bisect_left(times, at + DAY - 1) - first)
    return {"repeat_alerts_per_day": most}
