"""The metrics of alerts, which every world has."""

from calibrate.history.facts import HumanSaw
from calibrate.history.metrics.metric import Metric, Metrics
from calibrate.history.record import History
from calibrate.supervision.events import Alert

METRICS = {
    "alerts": Metric("alerts that were raised"),
    "alerts_unseen": Metric("alert keys that had not reached the human by the end"),
    "stall_alerts": Metric("alerts that an agent is stalled"),
}


def unseen_alerts(history: History) -> dict[str, float]:
    """Each key whose latest alerts never reached the human, with the time of the first of them."""
    unseen: dict[str, float] = {}
    for at, actor, record in history.entries:
        if isinstance(record, Alert) and actor != "outbox":
            unseen.setdefault(f"{actor}: {record.key}", at)
        elif isinstance(record, HumanSaw):
            unseen.pop(record.key, None)
    return unseen


def alert_metrics(history: History) -> Metrics:
    raised = [alert for _, actor, alert in history.of(Alert) if actor != "outbox"]
    return {
        "alerts": len(raised),
        "alerts_unseen": len(unseen_alerts(history)),
        "stall_alerts": sum(alert.key == "stalled" for alert in raised),
    }
