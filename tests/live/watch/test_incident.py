"""The gate incident with one second for five minutes, and the replay of what the daemon recorded."""

import json
import time

from pytest_calibrate.rig import until

from calibrate.config import GateSettings, HealthSettings, LoopSettings, WatchdogSettings
from calibrate.history.record import decode, encode
from calibrate.supervision.health import Health
from calibrate.supervision.watchdog import Watchdog

CHECK_IN_S = 1.3  # The incident's is 2, which leaves a busy machine too little slack under a gate of 3.


def run_fleet(fleet, until_true):
    fleet.tmux.agent("cto")
    fleet.configure(watchdog={"idle_after": 0.2, "stall_after": 4})
    assert fleet.nats
    time.sleep(1)
    human = fleet.tmux.attach("cto")
    fleet.watch()
    senders = [fleet.start("send", "cto", f"work 0.{n}") for n in (1, 2, 3)]

    def glancing():
        human.glance()
        time.sleep(CHECK_IN_S)
        return until_true()

    until(glancing, 60)
    assert [sender.wait() for sender in senders] == [0, 0, 0]


def test_under_the_incidents_settings_the_agent_stalls(fleet):
    fleet.configure(gate={"timeout": 3, "priority_bypass": False, "max_hold": "off"}, watchdog={"reminder_interval": 3})
    run_fleet(fleet, lambda: fleet.pane()["stalled"] and fleet.pane()["tasks"] == 3)
    assert fleet.tmux.received("cto") == []
    assert fleet.status()[1]["problems"] == ["cto is stalled: a human was active, so the gate is shut"]
    assert_replays(fleet, {"Hold", "Alert"})


def test_under_ours_it_runs(fleet):
    fleet.configure(gate={"timeout": 0.4, "max_hold": 6}, watchdog={"reminder_interval": 1})
    run_fleet(fleet, lambda: len(fleet.handled()) == 3 and len(fleet.tmux.received("cto")) > 4)
    assert sum("work" in line for line in fleet.tmux.received("cto")) == 3
    assert fleet.status()[0] == 0
    assert_replays(fleet, {"Nudge", "Handled"})


def assert_replays(fleet, expected_kinds):
    """Fresh components, given the recorded inputs, make exactly the recorded decisions."""
    roots, kinds = {}, set()
    for kind, data in fleet.query("SELECT event_type, data FROM events WHERE event_type LIKE 'root_%' ORDER BY rowid"):
        row = json.loads(data)
        if kind == "root_input":
            assert encode(roots[row["root"]].handle(decode(row["event"]), row["now"])) == row["decisions"]
            kinds |= {decision["type"] for decision in row["decisions"]}
        elif row["type"] == "Watchdog":
            roots[row["root"]] = Watchdog(GateSettings(**row["gate"]), WatchdogSettings(**row["watchdog"]), row["now"])
        else:
            roots[row["root"]] = Health(HealthSettings(**row["health"]), LoopSettings(**row["loops"]), row["now"])
    assert kinds >= expected_kinds
