"""The metrics of supervised agent processes."""

from calibrate.history.facts import HumanSaw, RanAway, RunFinished, TroubleBegan
from calibrate.history.metrics.metric import Metric, Metrics, share
from calibrate.history.record import History
from calibrate.supervision.events import Alert

METRICS = {
    "good_runs_killed_share": Metric("share of healthy processes that were killed", noticeable=0),
    "good_runs_flagged_share": Metric("share of healthy processes reported as idle or stuck", noticeable=0),
    "good_runs_overdue_share": Metric("share of healthy processes that the human was asked about at a deadline"),
    "runaway_run_s": Metric(
        "time until a process that never ends met its deadline; add `:NAME` for a backend",
        noticeable=300,
        relative=2,
        by_name=True,
    ),
    "agents_killed": Metric("agents that died with work undone"),
    "troubles_unreported": Metric("quiet or looping processes that the human never heard of"),
    "trouble_notice_s": Metric("longest time until the human heard of one", noticeable=60, relative=0.6),
}


def process_metrics(history: History) -> Metrics:
    runs = {actor: run for _, actor, run in history.of(RunFinished)}
    good = [actor for actor, run in runs.items() if run.healthy]
    flagged = {actor for _, actor, alert in history.of(Alert) if alert.key in ("idle", "loop")}
    overdue = {actor for _, actor, alert in history.of(Alert) if alert.key == "deadline"}
    unreported, delays = 0, []
    for began, actor, _ in history.of(TroubleBegan):
        heard_at = _heard_at(history, actor, began)
        unreported += heard_at is None
        delays.append((history.duration if heard_at is None else heard_at) - began)
    return {
        "good_runs_killed_share": share(sum(runs[actor].outcome == "killed" for actor in good), len(good)),
        "good_runs_flagged_share": share(len(flagged.intersection(good)), len(good)),
        "good_runs_overdue_share": share(len(overdue.intersection(good)), len(good)),
        **_runaways(history),
        "agents_killed": sum(run.agents_killed for run in runs.values()),
        "troubles_unreported": unreported if delays else None,
        "trouble_notice_s": max(delays, default=None),
    }


def _runaways(history: History) -> Metrics:
    met_at = {actor: at for at, actor, _ in history.of(RunFinished)}
    met_at |= {actor: at for at, actor, alert in history.of(Alert) if alert.key == "deadline"}
    times: Metrics = {"runaway_run_s": None}
    for began, actor, run in history.of(RanAway):
        name = f"runaway_run_s:{run.backend}" if run.backend else "runaway_run_s"
        times[name] = max(times.get(name) or 0, met_at[actor] - began)
    return times


def _heard_at(history: History, actor: str, since: float) -> float | None:
    keys = (f"{actor}: idle", f"{actor}: loop")
    return next((at for at, _, saw in history.of(HumanSaw) if at >= since and saw.key in keys), None)
