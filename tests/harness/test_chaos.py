import sys
import tomllib
from functools import partial

import pytest
from pytest_calibrate import search

from calibrate.config import Settings
from calibrate.sim.kernel.faults import Faults
from examples.naive_watchdog import NaiveWatchdog
from tests.support import INCIDENT_TOML


@pytest.fixture(autouse=True)
def findings(request, tmp_path, monkeypatch):
    monkeypatch.setattr(request.config.option, "chaos_output", str(tmp_path))
    return lambda: [tomllib.loads(path.read_text()) for path in tmp_path.glob("*.toml")]


@pytest.mark.parametrize("seed", [0, 1])
def test_it_rediscovers_the_stall_and_leaves_a_file_that_replays(pytester, seed):
    pytester.makefile(".toml", fleet=INCIDENT_TOML)
    pytester.makepyfile(test_it="from pytest_calibrate.suite import test_chaos")
    result = pytester.runpytest_subprocess("-k", "chaos", f"--chaos-seed={seed}")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*VIOLATION: was free with a task waiting*", "*calibrate replay chaos-findings/*"])
    (path,) = pytester.path.glob("chaos-findings/*.toml")
    found = tomllib.loads(path.read_text())
    assert (found["world"]["agents"], found["world"].keys(), "faults" in found) == (1, {"agents", "checkins"}, False)
    assert pytester.run(sys.executable, "-m", "calibrate", "replay", path).ret == 1
    (pytester.path / "fleet.toml").unlink()
    pytester.runpytest_subprocess(path).assert_outcomes(passed=2)


def test_it_finds_the_gate_bug_in_somebody_elses_watchdog(fleet_chaos, findings):
    with pytest.raises(pytest.fail.Exception, match="stalls_after_healing"):
        fleet_chaos(watchdog=NaiveWatchdog, poll=60, examples=20)
    assert findings()[0]["world"]["agents"] == 1


def test_a_component_that_raises_is_a_finding(fleet_chaos, findings):
    with pytest.raises(TypeError):
        fleet_chaos(watchdog=partial(NaiveWatchdog, conversation_timeout="120"), examples=5)
    assert "crash" in findings()[0]["title"]


def test_a_fault_that_never_fires_fails_the_search(fleet_chaos, monkeypatch):
    real = Faults.fired
    monkeypatch.setattr(Faults, "fired", lambda self, kind: kind == "clock_step" or real(self, kind))
    monkeypatch.setattr(search, "FOCUSED_EXAMPLES", 40)
    with pytest.raises(pytest.fail.Exception, match=r"never saw: clock_step"):
        fleet_chaos(examples=5, settings=Settings())
