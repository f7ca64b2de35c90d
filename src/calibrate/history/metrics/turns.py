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
    "runaway_turn_s": Metric("longest life of a turn that always finds more to do", noticeable=300, relative=2),
    "operator_wait_s": Metric("longest wait of a human's message for its turn", noticeable=5),
}


def turn_metrics(history: History) -> Metrics:
    turns = [turn for _, _, turn in history.of(TurnFinished)]
    good = [turn for turn in turns if turn.nature == "productive"]
    loops = [turn for turn in turns if turn.wasted_rounds]
    missed = [turn for turn in loops if turn.outcome in ("completed", "unfinished")]
    unwarned = [turn for turn in loops if turn.outcome == "cut_off" and not turn.warned]
    return {
        "good_turns_cut_off_share": share(sum(turn.outcome == "cut_off" for turn in good), len(good)),
        "turns_completed_share": share(sum(turn.outcome == "completed" for turn in turns), len(turns)),
        "loops_missed": len(missed) if loops else None,
        "loop_rounds": max((turn.wasted_rounds for turn in loops), default=None),
        "loops_stopped_unwarned": len(unwarned) if loops else None,
        "stream_stall_s": max((turn.stalled_s for turn in turns if turn.nature == "stalled"), default=None),
        "runaway_turn_s": max(_runaway_lives(history), default=None),
        "operator_wait_s": max(_operator_waits(history), default=None),
    }


def _runaway_lives(history: History) -> list[float]:
    began = {granted.holder: at for at, _, granted in history.of(Granted)}
    ended = {actor: at for at, actor, turn in history.of(TurnFinished) if turn.nature == "runaway"}
    return [at - began[actor] for actor, at in ended.items() if actor in began]


def _operator_waits(history: History) -> list[float]:
    """From each message of a human until its turn began, or was ended unbegun."""
    answered = {record.turn: at for at, _, record in history.entries if isinstance(record, AbortTurn | Discard)}
    answered |= {granted.holder: at for at, _, granted in history.of(Granted)}
    waits = []
    for at, _, wanted in history.of(TurnWanted):
        if wanted.priority == OPERATOR and wanted.from_human:
            waits.append(answered.get(wanted.turn, history.duration) - at)
    return waits
