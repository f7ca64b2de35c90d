import inspect
import time
from datetime import datetime, timedelta
from functools import partial

import pytest

from calibrate.errors import InputError

WORLD = {"seeds": 1, "world": {"agents": 1, "checkins": 600}, "expect": {"gate_open_share": {"min": 0.5}}}


class DatetimeGate:
    def __init__(self, seconds):
        self.timeout, self.opens = timedelta(seconds=seconds), datetime.min

    def human_active(self, glance):
        self.opens = datetime.now() + self.timeout

    def is_open(self):
        return datetime.now() >= self.opens


class Stopwatch:
    def __init__(self):
        self.started = time.monotonic()

    def should_stop(self, calls, text):
        return time.monotonic() - self.started > 120


@pytest.mark.parametrize(("seconds", "share"), [(120, 0.8), (900, 0)])
def test_a_gate_that_reads_the_wall_clock_runs_on_simulated_time(fleet_replay, seconds, share):
    replay = fleet_replay(WORLD, gate=partial(DatetimeGate, seconds))
    assert replay.metrics["gate_open_share"] == pytest.approx(share, abs=0.02)
    assert datetime.now().year != 2030


def test_a_stopwatch_in_place_of_the_monitor_stops_good_work(fleet_replay):
    assert fleet_replay("stopwatch").passed
    assert "your monitor said so" in fleet_replay("stopwatch", monitor=Stopwatch).explanation


def test_the_name_of_its_module_does_not_keep_it_on_real_time(fleet_replay):
    module = {"__name__": "github_monitor", "time": time}
    exec(inspect.getsource(Stopwatch), module)
    assert not fleet_replay("stopwatch", monitor=module["Stopwatch"]).passed


def test_a_component_that_holds_the_real_clock_is_refused(fleet_replay):
    class Injected(Stopwatch):
        def __init__(self, clock=time.monotonic):
            self.clock = clock

    with pytest.raises(InputError, match=r"Injected\.clock holds the real clock"):
        fleet_replay("stopwatch", monitor=Injected)


def test_one_fixture_puts_a_watchdog_into_every_scenario_file(pytester):
    pytester.makeconftest(
        """
        import pytest
        from pytest_calibrate.components import Components

        class Never:
            def human_active(self, glance): ...
            def task_arrived(self): ...
            def should_nudge(self, pane): return False

        @pytest.fixture
        def fleet_components():
            return Components(watchdog=Never, poll=60)
        """
    )
    scenario = pytester.makefile(".toml", "seeds = 1\n[expect]\ntasks_started_share = { min = 0.5 }")
    pytester.runpytest_subprocess(scenario).assert_outcomes(failed=1)
