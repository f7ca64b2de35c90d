from calibrate.supervision.clock import Clock, pause
from calibrate.supervision.events import Paused


def test_time_starts_at_the_wall_clock():
    assert Clock(wall=1000, steady=7).offset == 993


def test_time_never_runs_back_across_a_restart():
    assert Clock(wall=1000, steady=5, not_before=4600).offset + 5 == 4600


def test_only_a_delay_of_over_thirty_seconds_is_a_pause():
    assert [pause(now, due=100) for now in (105, 130, 130.5, 1300)] == [None, None, Paused(30.5), Paused(1200)]
