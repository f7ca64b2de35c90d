from calibrate.config import GateSettings
from calibrate.supervision.events import LONG_AGO
from calibrate.supervision.gate import Gate


def test_the_latest_activity_sets_when_it_opens():
    gate = Gate(GateSettings(timeout=120))
    assert (gate.touched_at, gate.opens_at) == (None, LONG_AGO)
    gate.touch(50, glance=True)
    gate.touch(10, glance=False)
    assert (gate.touched_at, gate.opens_at) == (50, 170)


def test_a_glance_can_be_left_out():
    gate = Gate(GateSettings(timeout=120, count_glances=False))
    gate.touch(10, glance=False)
    gate.touch(50, glance=True)
    assert (gate.touched_at, gate.opens_at) == (10, 130)
