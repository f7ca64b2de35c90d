"""The metrics of chat turns."""

from calibrate.history.facts import TurnFinished
from calibrate.history.metrics.metric import Metric, Metrics, share
from calibrate.history.record import History
from calibrate.supervision.conversations import AbortTurn, Discard, TurnWanted
from calibrate.supervision.lease import OPERATOR, Granted

METRICS = {
    "good_turns_cut_off_share": Metric("share of productive turns that a limit ended", noticeable=0),
    "turns_completed_share": Metric("share of turns that ran to their end"),
    "loops_missed": Metric("looping turns that nothing ended", noticeable=0),
    "loop_rounds": Metric("most rounds that one loop wasted", noticeable=4, relative=0.5),
    "loops_stopped_unwarned": Metric("loops that were ended with no warning first"),
    "stream_stall_s": Metric("longest wait on a stream that had stalled", noticeable=30, relative=0.5),
    "operator_wait_s": Metric("longest wait of a human's message for its turn", noticeable=5),
}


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
