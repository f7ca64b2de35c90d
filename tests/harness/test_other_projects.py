"""A project that merely has us installed runs as it would without us."""

import pytest

from calibrate.sim.scenario.detect import is_surely_a_scenario
from calibrate.sim.scenario.file import built_in_files
from tests.support import ROOT

THEIRS = [
    'title = "Checkout"\n',
    'title = "Login"\nduration = "5m"\n[expect]\nstatus = 200\n',
    "[expect]\nlatency_ms = { max = 100 }\n",
    "[expect]\nalerts = 3\n",
    'name = "herd"\n[world]\nagents = 30\nwidth = 80\n[expect]\nsessions = { min = 1 }\n',
    '[[faults]]\nkind = "disk_full"\n',
    "title = {{ a template }}\n[expect]\n",
    b"title = \xff\xfe\x00\x81",
]
OURS = [
    "[expect]\ntasks = { min = 1 }\n",
    "[expect]\ntask_wait_p59_s = { max = 1 }\n",
    "[expect]\ntasks_lost = 0\n",
    'colour = "red"\n[expect]\n"failed_share:job" = { max = 0 }\n',
    '[[faults]]\nkind = "nats_down"\n',
    "[expect]\ntask_wait_p95_s = { max = 1\n",
    "[expect]\ntasks_lost = { max = 0 }\n".encode("utf-16"),
]


@pytest.mark.parametrize("text", [*THEIRS, *OURS])
def test_a_file_is_ours_only_if_it_uses_our_words(write, text):
    assert is_surely_a_scenario(write("a.toml", text)) == (text in OURS)


def test_every_scenario_that_we_ship_is_ours():
    assert all(
        map(is_surely_a_scenario, [*built_in_files().values(), ROOT / "src/calibrate/cli/starter/our_fleet.toml"])
    )


@pytest.mark.parametrize("folder", [".", "tests", "deep/unit"])
def test_their_scenarios_options_and_fixtures_stay_theirs(pytester, folder):
    files = {f"scenarios/{number}.toml": text for number, text in enumerate(THEIRS) if isinstance(text, str)}
    files[f"{folder}/conftest.py"] = """
def pytest_addoption(parser):
    parser.addoption("--chaos-seed", default="theirs")
    parser.addoption("--fleet-config", default="hosts.ini")
"""
    files[f"{folder}/test_theirs.py"] = """
import pytest

@pytest.mark.parametrize(("chaos_share", "built_in_scenario"), [(1, 2)])
def test_it(request, record_property, chaos_share, built_in_scenario):
    record_property("fleet_config", {})
    assert request.config.getoption("--chaos-seed") in ("theirs", "abc")
"""
    for name, text in files.items():
        (path := pytester.path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    for arguments in ([], [folder, "--chaos-seed", "abc", "--fleet-config=nowhere"]):
        result = pytester.runpytest_subprocess(*arguments)
        result.assert_outcomes(passed=1)
        result.stdout.no_fnmatch_line("calibrate tested*")
    shown = pytester.runpytest_subprocess(folder, "--help")
    assert (shown.ret, "--chaos-examples=N" in shown.stdout.str()) == (0, True)


def test_our_options_reach_the_workers_and_work_from_a_config_file(pytester):
    pytester.makeini("[pytest]\naddopts = --fleet-seed 7")
    pytester.makepyfile(
        """
        def test_it(fleet_run, request):
            assert request.config.getoption("--chaos-examples") == 200
            async def job(): pass
            assert fleet_run(job, jobs=1).seed == 7
        """
    )
    pytester.runpytest_subprocess("-n", "1").assert_outcomes(passed=1)
