"""Every metric that a scenario can set an expectation on."""

from dataclasses import dataclass

from calibrate.config.durations import spoken
from calibrate.text import percent


@dataclass(frozen=True)
class Metric:
    """A change counts as a regression when it is worse by over `noticeable` and by over `relative` of the old value."""

    part: str
    meaning: str
    noticeable: float | None = None
    relative: float = 0.2
    higher_is_better: bool = False


METRICS = {
    "gate_open_share": Metric("fleet", "share of the time that the gate is open", 0.08, 0, higher_is_better=True),
    "gate_hold_mean_s": Metric("fleet", "mean time from a random moment until the gate opens"),
    "tasks": Metric("fleet", "tasks that were created"),
    "tasks_started_share": Metric("fleet", "share of tasks that started", 0.02, 0, higher_is_better=True),
    "tasks_lost": Metric("fleet", "tasks taken for sent that never started and that no path still holds", 0),
    "task_wait_mean_s": Metric("fleet", "mean time that a task waited while its agent was free", 20),
    "task_wait_p95_s": Metric("fleet", "95th percentile of that wait", 30),
    "task_wait_max_s": Metric("fleet", "longest such wait"),
    "wakeups_delivered_share": Metric(
        "fleet", "share of tasks whose wakeup reached the watchdog", 0.02, 0, higher_is_better=True
    ),
    "silent_send_failures": Metric("fleet", "failed sends that nobody was told of", 0),
    "checkins": Metric("fleet", "times that the human looked in or typed"),
    "nudges": Metric("fleet", "nudges of every kind; each costs tokens", 20, 2),
    "interruptions": Metric("fleet", "idle nudges and reminders that landed in a conversation"),
    "conversations_interrupted_share": Metric("fleet", "share of conversations in which one did", 0.05),
    "sessions": Metric("traffic", "sessions that ended"),
    "timeout_rate": Metric("traffic", "share of sessions that timed out; add `:NAME` for a backend or run type", 0.02),
    "false_alarms": Metric("traffic", "health alerts about something that no fault had touched", 0.5),
    "detect_s": Metric("traffic", "time from the first backend fault to an alert on its target", 7200, 0.3),
    "recovery_s": Metric("traffic", "time from the end of that fault until the backend is in use again", 7200, 0.5),
    "sent_to_bad_backend_share": Metric("traffic", "share of a faulty backend's sessions that still went to it", 0.1),
    "repeat_alerts_per_day": Metric("traffic", "most health alerts with one key in any 24 hours", 2, 0.5),
    "good_turns_cut_off_share": Metric("turns", "share of productive turns that a limit ended", 0),
    "turns_completed_share": Metric("turns", "share of turns that ran to their end"),
    "loops_missed": Metric("turns", "looping turns that nothing ended", 0),
    "loop_rounds": Metric("turns", "most rounds that one loop wasted", 4, 0.5),
    "loops_stopped_unwarned": Metric("turns", "loops that were ended with no warning first"),
    "stream_stall_s": Metric("turns", "longest wait on a stream that had stalled", 30, 0.5),
    "operator_wait_s": Metric("turns", "longest wait of a human's message for its turn", 5),
    "good_runs_killed_share": Metric("runs", "share of healthy processes that were killed", 0),
    "good_runs_flagged_share": Metric("runs", "share of healthy processes reported as idle or stuck", 0),
    "agents_killed": Metric("runs", "agents that died with work undone"),
    "troubles_unreported": Metric("runs", "quiet or looping processes that the human never heard of"),
    "trouble_notice_s": Metric("runs", "longest time until the human heard of one", 60, 0.5),
    "alerts": Metric("any", "alerts that were raised"),
    "alerts_unseen": Metric("any", "alert keys that had not reached the human by the end"),
    "stall_alerts": Metric("any", "alerts that an agent is stalled"),
}


def spoken_metric(name: str, value: float | None) -> str:
    kind = name.partition(":")[0]
    if value is None:
        return "not measured"
    if kind.endswith(("_share", "_rate")):
        return percent(value)
    return spoken(value) if kind.endswith("_s") else f"{round(value, 2):,g}"
