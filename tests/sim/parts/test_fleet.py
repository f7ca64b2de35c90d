import pytest

from calibrate.history.facts import FaultFired, ModelRefused, RetriedItsModel
from calibrate.history.invariants.alerts import silent_failures
from calibrate.history.record import History
from calibrate.sim.parts.catalog import INVARIANTS
from calibrate.sim.parts.fleet.part import SCREEN_FAULTS
from calibrate.sim.scenario.file import scenario_from
from calibrate.sim.simulate import simulate
from calibrate.supervision.delivery import SendFailed
from calibrate.supervision.events import Alert
from calibrate.supervision.nudges import Nudge, Wakeup
from tests.support import settings_with

EVERY_INVARIANT = {name: {"max": 0} for name in INVARIANTS}


def simulated(faults, settings=None, duration="4h", **world):
    world = {"agents": 2, "tasks": "10m", "work": "1m", "task_system": False, **world}
    scenario = scenario_from({"duration": duration, "world": world, "faults": faults, "expect": EVERY_INVARIANT})
    return simulate(scenario, settings or settings_with(), 0)


def violations(simulation):
    return {name: count for name in INVARIANTS if (count := simulation.metrics[name])}


AWAY = {"kind": "supervisor_restart", "at": "65m", "lasts": "1h"}


def test_by_core_nats_our_sender_fails_aloud_while_the_daemon_is_away():
    ours = simulated([AWAY], settings_with(nats__delivery="core"))
    alerts = [alert for _, actor, alert in ours.history.of(Alert) if actor != "outbox"]
    assert violations(ours) == {}
    assert ours.history.count(SendFailed) == 12 == sum(alert.key == "send_failed" for alert in alerts)
    assert ours.metrics["tasks_lost"] == 0


def test_by_core_nats_a_sender_that_publishes_and_forgets_loses_those_tasks():
    theirs = simulated([AWAY], settings_with(nats__delivery="core", supervisor="own"))
    assert violations(theirs)["confirmed_tasks_lost"] == theirs.metrics["tasks_lost"] == 12


def test_by_core_nats_a_paused_daemon_confirms_nothing_and_still_gets_the_tasks():
    paused = simulated([{**AWAY, "kind": "supervisor_pause"}], settings_with(nats__delivery="core"))
    assert (paused.history.count(SendFailed), paused.metrics["wakeups_delivered_share"]) == (12, 1)


@pytest.mark.parametrize("screens", [False, True])
@pytest.mark.parametrize("down_from", ["10s", "3505s"], ids=["seen before the restart", "while it was down"])
def test_a_restart_does_not_open_the_gate(screens, down_from):
    """The glances are at 0 and at 3,510 s, and each shuts the gate for 900 s."""
    restart = {"kind": "supervisor_restart", "at": down_from}
    settings = settings_with(gate__timeout=900)
    simulation = simulated([restart], settings, 7000, agents=1, checkins=3510, tasks="9d", screens=screens)
    assert min(at % 3510 for at, _, _ in simulation.history.of(Nudge)) == pytest.approx(900, abs=1)


@pytest.mark.parametrize("kind", SCREEN_FAULTS)
def test_nudges_that_fail_for_a_while_lose_no_task_and_harm_no_draft(kind):
    simulation = simulated([{"kind": kind, "lasts": "1h", "rate": 0.7}])
    assert kind in [fired.kind for _, _, fired in simulation.history.of(FaultFired)]
    assert violations(simulation) == {}
    assert simulation.metrics["tasks_started_share"] == 1


def test_reading_the_screens_changes_little_when_nothing_goes_wrong():
    direct, on_screens = (simulated([], duration="8h", tasks="30m", screens=each).metrics for each in (False, True))
    assert on_screens["tasks_started_share"] == direct["tasks_started_share"] == 1
    assert on_screens["task_wait_max_s"] < 1
    assert on_screens["nudges"] == pytest.approx(direct["nudges"], rel=0.03)
    assert on_screens["gate_open_share"] == pytest.approx(direct["gate_open_share"], abs=0.002)


OUTAGE = {"kind": "model_outage", "at": "30m", "lasts": "1h"}


@pytest.mark.parametrize("record", [None, "transcript_late", "transcript_missing"])
def test_an_outage_loses_no_task_and_alerts_once_however_the_record_fares(record):
    simulation = simulated([OUTAGE, *([{"kind": record}] if record else [])], agents=1, checkins="9d")
    assert 2 < simulation.history.count(ModelRefused) < 10
    assert violations(simulation) == {}
    assert simulation.metrics["tasks_started_share"] == 1
    assert [alert.key for _, actor, alert in simulation.history.of(Alert) if actor == "agent-1"] == ["model_down"]


def test_a_stall_may_be_late_by_the_time_in_which_the_agent_retried_its_model():
    """A human's Enter submits the nudge that was left in the prompt, twice, and each time it meets the outage."""
    faults = [{"kind": kind, "lasts": "1h"} for kind in ("enter_lost", "model_outage", "transcript_missing")]
    world = {"agents": 1, "checkins": {"dist": "uniform", "low": 60, "high": 110}, "conversations": {}}
    scenario = scenario_from({"duration": "5h", "world": world, "faults": faults, "expect": EVERY_INVARIANT})
    simulation = simulate(scenario, settings_with(), 0)
    assert simulation.history.count(RetriedItsModel) >= 2
    assert violations(simulation) == {}


@pytest.mark.parametrize(("duration", "unreported"), [(350, 0), (351, 1)])
def test_a_retry_excuses_no_more_than_its_own_time(duration, unreported):
    entries = [(0.0, "agent", Wakeup("task")), (100.0, "agent", RetriedItsModel(40))]
    assert len(list(silent_failures(History(entries, settings_with(), duration=duration)))) == unreported
