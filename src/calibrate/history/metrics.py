"""The metrics that follow from a history. The others are measured as a run goes: see `meters`."""

from bisect import bisect_left

from calibrate.config.durations import DAY
from calibrate.history.facts import HumanSaw, RunFinished, TroubleBegan, TurnFinished
from calibrate.history.meters import share
from calibrate.history.record import History
from calibrate.supervision.conversations import AbortTurn, Discard, TurnWanted
from calibrate.supervision.events import Alert
from calibrate.supervision.lease import OPERATOR, Granted

Metrics = dict[str, float | None]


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


def health_metrics(history: History) -> Metrics:
    times: dict[str, list[float]] = {}
    for at, actor, alert in history.of(Alert):
        if actor == "health":
            times.setdefault(alert.key, []).append(at)
    busiest = (bisect_left(ats, at + DAY - 1) - index for ats in times.values() for index, at in enumerate(ats))
    return {"repeat_alerts_per_day": max(busiest, default=0)}


def turn_metrics(history: History) -> Metrics:
    turns = [turn for _, _, turn in history.of(TurnFinished)]
    good = [turn for turn in turns if turn.nature == "productive"]
    loops = [turn for turn in turns if turn.wasted_rounds]
    asked = {t.turn: at for at, _, t in history.of(TurnWanted) if t.priority == OPERATOR and t.from_human}
    answered = {record.turn: at for at, _, record in history.entries if isinstance(record, AbortTurn | Discard)}
    answered |= {granted.holder: at for at, _, granted in history.of(Granted)}
    return {
        "good_turns_cut_off_share": share(sum(turn.outcome == "cut_off" for turn in good), len(good)),
        "turns_completed_share": share(sum(turn.outcome == "completed" for turn in turns), len(turns)),
        "loops_missed": sum(turn.outcome in ("completed", "unfinished") for turn in loops) if loops else None,
        "loop_rounds": max((turn.wasted_rounds for turn in loops), default=None),
        "loops_stopped_unwarned": sum(t.outcome == "cut_off" and not t.warned for t in loops) if loops else None,
        "stream_stall_s": max((turn.stalled_s for turn in turns if turn.nature == "stalled"), default=None),
        "operator_wait_s": max((answered.get(turn, history.duration) - at for turn, at in asked.items()), default=None),
    }


def run_metrics(history: History) -> Metrics:
    runs = {actor: run for _, actor, run in history.of(RunFinished)}
    good = [actor for actor, run in runs.items() if run.healthy]
    flagged = {actor for _, actor, alert in history.of(Alert) if alert.key in ("idle", "loop")}
    seen = [(at, saw.key) for at, _, saw in history.of(HumanSaw)]
    delays = []
    for began, actor, _ in history.of(TroubleBegan):
        heard = (at for at, key in seen if at >= began and key in (f"{actor}: idle", f"{actor}: loop"))
        delays.append((began, next(heard, None)))
    return {
        "good_runs_killed_share": share(sum(runs[actor].outcome == "killed" for actor in good), len(good)),
        "good_runs_flagged_share": share(len(flagged.intersection(good)), len(good)),
        "agents_killed": sum(run.agents_killed for run in runs.values()),
        "troubles_unreported": sum(at is None for _, at in delays) if delays else None,
        "trouble_notice_s": max(((history.duration if at is None else at) - t for t, at in delays), default=None),
    }
