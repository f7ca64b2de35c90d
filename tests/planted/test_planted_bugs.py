import pytest

from calibrate.evidence.scenarios import load_scenario
from calibrate.sim.scenario.file import built_in_files
from tests.planted.bugs import BUGS, failing_with


@pytest.mark.parametrize("bug", BUGS, ids=lambda bug: bug.what)
def test_the_scenarios_catch(bug, tmp_path):
    assert set(bug.caught_by) <= set(failing_with(bug, tmp_path, "-k", " or ".join(bug.caught_by)))


def test_every_scenario_is_seen_to_fail_by_its_incident_or_by_a_bug():
    without_incident = {name for name in built_in_files() if load_scenario(name).incident is None}
    assert without_incident <= {name for bug in BUGS for name in bug.caught_by}
