"""The hold on a log of many agents, which is judged a part at a time."""

import gc
import tracemalloc

import numpy as np
import pytest

from calibrate.advice.gate import hold
from calibrate.advice.gate.advise import advise_gate
from calibrate.advice.gate.hold import Holds, grouped, is_any_late, worst_group
from calibrate.advice.gate.proof import prove_gate
from calibrate.advice.gate.safe_range import gate_range
from calibrate.logs.checkins import Checkins
from tests.support import START, settings_with


def log_of(*agents):
    """Each agent is a number of check-ins and their mean gap."""
    random = np.random.default_rng(0)
    time = np.concatenate([START + np.cumsum(random.exponential(mean, count)) for count, mean in agents])
    agent = np.repeat(np.arange(len(agents), dtype=np.int32), [count for count, _ in agents])
    order = np.argsort(time)
    return Checkins(time[order], agent[order], np.zeros(len(time), bool), list(map(str, range(len(agents)))))


@pytest.mark.parametrize(("watched", "rare"), [((400, 60), (20, 900)), ((80, 15), (20, 20))], ids=["alone", "pooled"])
@pytest.mark.parametrize("place", [0, 7, 20])
@pytest.mark.parametrize("part", [1, 300, 1000])
def test_the_one_watched_agent_decides_in_whichever_part_it_is(monkeypatch, part, place, watched, rare):
    agents = [(400, 900), (400, 900), (400, 900), rare] * 5
    agents.insert(place, watched)
    attended = log_of(*agents).attended()
    judged = grouped(attended)

    def findings():
        safe = gate_range(attended, 300)
        late = [is_any_late(judged, gate, 300, 0.5) for gate in range(10, 300, 10)]
        return safe.top, safe.top_if_doubled, safe.top_for_each, late, worst_group(judged, 120, 300).gaps.tolist()

    monkeypatch.setattr(hold, "_PLENTY", 2000)
    at_once = findings()
    monkeypatch.setattr(hold, "_PART", part)
    assert findings() == at_once and at_once[0] < 120


@pytest.mark.parametrize("gate", [30, 120, 900])
@pytest.mark.parametrize("level", [0.6, 0.95, 0.99])
def test_a_quantile_is_the_least_wait_that_so_few_holds_exceed(gate, level):
    short_stretches = Holds(grouped(log_of(*[(3, 40)] * 100).attended()), gate)
    wait = short_stretches.quantile(level)
    assert short_stretches.late_shares(wait)[0] <= 1 - level < short_stretches.late_shares(wait - 0.02)[0]


def test_advice_and_its_proof_on_many_agents_take_under_70_bytes_a_check_in():
    log, settings = log_of(*[(2000, 400)] * 500), settings_with()
    gc.disable()
    tracemalloc.start()
    try:
        proof, section = prove_gate(log, settings), advise_gate(log, settings)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        gc.enable()
    assert proof.lines and section.advice and peak / len(log) < 70
