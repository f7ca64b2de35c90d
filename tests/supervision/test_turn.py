import pytest

from calibrate.config import ProgressSettings, TurnSettings
from calibrate.model.durations import spoken
from calibrate.supervision.events import NEVER, TICK, Paused
from calibrate.supervision.progress import EndTurn, Warn
from calibrate.supervision.rounds import Call, Round
from calibrate.supervision.turn import Streamed, StreamEnded, TurnGuard
from tests.support import run_until

ROUND = Round((Call("read", "f"),))


def guard(now=0, stream_timeout=120, **settings):
    return TurnGuard(TurnSettings(stream_timeout=stream_timeout, **settings), ProgressSettings(), now)


@pytest.mark.parametrize("end_of_the_answer", [StreamEnded(), ROUND])
def test_a_silent_stream_ends_the_turn_and_a_long_tool_does_not(end_of_the_answer):
    turn = guard()
    turn.handle(Streamed(), 0)
    turn.handle(end_of_the_answer, 100)
    assert run_until(turn, 5000) == []
    turn.handle(Streamed(), 5000)
    assert run_until(turn, 9000) == [
        (5120, EndTurn("stream_timeout", f"the model's stream was silent for {spoken(120)}"))
    ]


def test_a_late_tick_ends_it_too():
    streaming, limited = guard(), guard(now=100, deadline=600)
    streaming.handle(Streamed(), 0)
    assert streaming.handle(TICK, 121)[0].detector == "stream_timeout"
    assert limited.handle(TICK, 1000) == [
        EndTurn("turn_deadline", f"the turn ran for {spoken(900)}, past its deadline")
    ]


def test_a_pause_moves_the_deadline_and_starts_no_stream():
    turn = guard(deadline=600)
    assert turn.handle(Paused(1200), 1300) == []
    assert [(at, end.detector) for at, end in run_until(turn, 9000)] == [(1800, "turn_deadline")]


def test_silence_during_a_pause_does_not_count():
    turn = guard()
    turn.handle(Streamed(), 0)
    assert turn.handle(Paused(1200), 1300) == []
    assert turn.wake_at == 1420


def test_the_cap_counts_rounds_not_calls():
    turn = guard(max_tool_calls=3)
    decisions = [turn.handle(Round(tuple(Call("read", (n, k)) for k in range(9))), n) for n in range(3)]
    assert [[end.detector for end in each] for each in decisions] == [[], [], ["tool_cap"]]


def test_a_loop_is_warned_and_ended_and_then_nothing_more_is_decided():
    turn = guard(deadline=600, max_tool_calls=None)
    decisions = [[type(decision) for decision in turn.handle(ROUND, n)] for n in range(6)]
    assert decisions == [[], [], [], [Warn], [EndTurn], []]
    assert (turn.ended.detector, turn.wake_at) == ("identical_repetition", NEVER)
