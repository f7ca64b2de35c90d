import os
import subprocess
import sys

import pytest

from calibrate.config import Settings
from calibrate.evidence.scenarios import load_scenario
from calibrate.history.facts import FaultBegan, TaskCreated
from calibrate.history.record import digest
from calibrate.sim.scenario.file import built_in_files, scenario_from
from calibrate.sim.simulate import simulate
from tests.support import settings_with

DIGESTS = """
from calibrate.config import Settings
from calibrate.history.record import digest
from calibrate.evidence.scenarios import load_scenario
from calibrate.sim.scenario.file import built_in_files
from calibrate.sim.simulate import simulate
for name in built_in_files():
    print(digest(simulate(load_scenario(name), Settings(), 7, timeline=True).history.entries))
"""


def test_one_seed_gives_one_digest_whatever_the_process_and_hash_seed():
    outputs = {
        subprocess.check_output([sys.executable, "-c", DIGESTS], env={**os.environ, "PYTHONHASHSEED": seed}, text=True)
        for seed in ("0", "1", "4242")
    }
    assert len(outputs) == 1
    assert len(outputs.pop().split()) == len(built_in_files())


def test_another_seed_gives_another_run():
    scenario = load_scenario("healthy_fleet")
    assert len({digest(simulate(scenario, Settings(), seed, timeline=True).history.entries) for seed in range(5)}) == 5


def test_two_configs_on_one_seed_meet_the_same_tasks():
    runs = [
        simulate(load_scenario("gate_incident"), settings_with(gate__timeout=gate), 3, timeline=True)
        for gate in (60, 900)
    ]
    first, second = ([*run.history.of(TaskCreated)] for run in runs)
    assert first == second != []


def test_a_fleet_in_cells_gives_the_results_of_one_whole(monkeypatch):
    faults = [{"kind": "dialog", "target": "agent-40", "at": "1h", "lasts": "1h"}, {"kind": "nats_down", "lasts": "1h"}]
    scenario = scenario_from(
        {"world": {"agents": 70}, "faults": faults, "expect": {"stalls_after_healing": {"max": 0}}}
    )
    in_cells = simulate(scenario, Settings(), 0)
    monkeypatch.setattr("calibrate.sim.parts.fleet.part.CELL", 1000)
    whole = simulate(scenario, Settings(), 0)
    assert in_cells.metrics == pytest.approx(whole.metrics)
    assert [*in_cells.history.of(FaultBegan)] == [*whole.history.of(FaultBegan)]


def test_asking_for_a_timeline_changes_no_metric():
    for name in built_in_files():
        plain, traced = (simulate(load_scenario(name), Settings(), 1, timeline=each).metrics for each in (False, True))
        assert plain == traced, name
