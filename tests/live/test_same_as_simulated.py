"""One script, through the simulator and through the daemon on real tmux. The watchdog must decide the same."""

import time

from pytest_calibrate.rig import until

from calibrate.config import load
from calibrate.history import facts
from calibrate.live.store import tasks
from calibrate.live.store.database import Store
from calibrate.sim.scenario.file import scenario_from
from calibrate.sim.simulate import simulate
from calibrate.supervision.events import Alert
from calibrate.supervision.nudges import Handled, Hold, Nudge

AGENT = "agent-1"
SETTINGS = {
    "gate": {"timeout": 26, "priority_bypass": False},
    "watchdog": {"stall_after": 2, "idle_after": 600},
}
# The steps are seconds apart, so that a busy machine cannot change their order.
SCRIPT = {
    "duration": 39,
    "world": {"agents": 1, "checkins": "1h", "tasks": 10, "work": 0.5, "task_system": False},
    "faults": [
        {"kind": "supervisor_restart", "at": 15, "lasts": 1},
        {"kind": "copy_mode", "at": 23, "lasts": 10},
    ],
}
EXPECTED = [
    "hold wakeup: gate",  # At 10 s, after a glance at 0.
    "alert stalled",
    "restart",  # It opens no gate, and the stall is not reported as a new one.
    "hold wakeup: gate",
    "hold wakeup: scrolling",
    *(f"{step} {AGENT}-task-{number}" for number in (1, 2, 3) for step in ("nudge", "handled")),  # From 33 s.
]


def decisions(history):
    told = []
    for _, actor, record in history.entries:
        match record:
            case Hold():
                told.append(f"hold {record.kind}: {record.cause}")
            case Nudge():
                told.append(f"nudge {record.task}")
            case Handled():
                told.append(f"handled {record.task}")
            case Alert() if actor == AGENT:
                told.append(f"alert {record.key}")
            case facts.SupervisorState(state="running"):
                told.append("restart")
    return told


def play_live(fleet, history):
    """Do what the simulated world did, when it did it."""
    fleet.tmux.agent(AGENT)
    daemon = fleet.watch(panes=[AGENT])
    store = Store(fleet.store)
    time.sleep(1.1)  # tmux counts activity in whole seconds.
    fleet.tmux.attach(AGENT).glance()
    start = time.monotonic()
    for at, _, fact in history.entries:
        time.sleep(max(start + at - time.monotonic(), 0))
        match fact:
            case facts.TaskCreated():
                tasks.keep(store, tasks.Task(AGENT, fact.task, "work 0.5"))
            case facts.FaultBegan(kind="supervisor_restart"):
                daemon.kill(), daemon.wait()
            case facts.FaultEnded(kind="supervisor_restart"):
                daemon = fleet.watch(panes=[AGENT])
            case facts.FaultBegan(kind="copy_mode"):
                fleet.tmux("copy-mode", "-t", f"={AGENT}:")
            case facts.FaultEnded(kind="copy_mode"):
                fleet.tmux("copy-mode", "-q", "-t", f"={AGENT}:")
    until(lambda: len(fleet.handled()) == 3)
    store.close()
    return fleet.history()


def test_the_simulator_and_the_daemon_decide_the_same_across_a_restart(fleet):
    fleet.configure(**SETTINGS)
    settings = load(fleet.folder / "fleet.toml")
    direct, on_screens = (
        simulate(scenario_from({**SCRIPT, "world": SCRIPT["world"] | {"screens": each}}), settings, 0, timeline=True)
        for each in (False, True)
    )
    assert decisions(direct.history) == decisions(on_screens.history) == EXPECTED
    assert decisions(play_live(fleet, direct.history)) == EXPECTED
