import pytest

from calibrate.config import Settings
from calibrate.sim.scenario.file import scenario_from
from calibrate.sim.simulate import simulate
from calibrate.supervision.events import Alert


def simulated(faults, duration="3d", **traffic):
    scenario = scenario_from({"duration": duration, "world": {"agents": 0, "traffic": traffic}, "faults": faults})
    return simulate(scenario, Settings(), 0)


def alerts_on(simulation, name):
    return sum(f":{name}:" in alert.key for _, _, alert in simulation.history.of(Alert))


def test_an_alert_about_a_backend_that_the_fault_never_touched_is_a_false_alarm():
    backends = [{"name": "struck"}, {"name": "spared", "timeout_rate": 0.3}]
    simulation = simulated([{"kind": "backend_slow", "target": "struck", "rate": 0.6}], backends=backends)
    assert simulation.metrics["false_alarms"] == alerts_on(simulation, "spared") > 0
    assert alerts_on(simulation, "struck") and alerts_on(simulation, "all") and alerts_on(simulation, "work")


def test_an_alert_long_after_the_fault_has_left_the_window_is_one_too():
    brief = {"kind": "backend_slow", "lasts": "1h"}
    simulation = simulated([brief], backends=[{"name": "poor", "timeout_rate": 0.3}])
    late = [at for at, _, _ in simulation.history.of(Alert) if at > 26 * 3600]
    assert simulation.metrics["false_alarms"] == pytest.approx(len(late), abs=3)
    assert len(late) > 10


def test_a_restart_every_few_hours_does_not_delay_a_recovery():
    """So few sessions fit in the window that only those from before a restart can show it."""
    fault = {"kind": "backend_slow", "target": "backend", "lasts": "47h", "rate": 0.95}
    restarts = [{"kind": "supervisor_restart", "at": f"{hour}h"} for hour in range(5, 240, 5)]
    calm, restarted = (simulated([fault, *each], "10d", sessions="2h").metrics for each in ([], restarts))
    assert 24 * 3600 < calm["recovery_s"] < 48 * 3600
    assert restarted["recovery_s"] == pytest.approx(calm["recovery_s"], abs=3600)
