import shlex
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tests.support import ROOT

INCIDENTS = ROOT / "scenarios/calibrate_incidents"
SMALL = 'seeds = 2\n[incident]\ngate = { timeout = "900s" }\n[expect]\ngate_open_share = { min = 0.5 }\n'


@pytest.fixture
def project(pytester):
    def make(**files):
        for name, text in files.items():
            (pytester.path / "scenarios").mkdir(exist_ok=True)
            (pytester.path / "scenarios" / f"{name}.toml").write_text(text)
        return lambda *arguments: pytester.runpytest_subprocess("-ra", *arguments)

    return make


def test_a_long_gate_is_red_says_why_and_its_command_replays_the_failure(project, pytester):
    run = project(long_gate=(INCIDENTS / "long_gate.toml").read_text(), fleet='[gate]\ntimeout = "900s"\n')
    result = run("scenarios")
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(
        ["*gate_open_share is 0%, and should be at least 50%*", "*gate.timeout = 900s*", "*held: a human was active*"]
    )
    command = next(line for line in result.outlines if "calibrate replay" in line)
    assert "--seed" in command
    assert pytester.run(sys.executable, "-m", *shlex.split(command)).ret == 1


def test_fleet_config_names_another_config(project, pytester):
    run = project(small=SMALL)
    run("scenarios").stdout.fnmatch_lines(["calibrate tested: the defaults*", "*2 passed*"])
    assert run("scenarios", "--fleet-config=").ret == 2
    pytester.makefile(".env", prod="CONVERSATION_TIMEOUT=900")
    run("scenarios", "--fleet-config", "prod.env").assert_outcomes(passed=1, failed=1)
    missing = run("scenarios", "--fleet-config=nowhere.toml")
    assert missing.ret == 2
    assert "nowhere.toml: cannot be read" in missing.stdout.str() + missing.stderr.str()


def test_what_only_warns_in_check_does_not_fail_here(project):
    run = project(quiet=(INCIDENTS / "six_quiet_minutes.toml").read_text(), fleet='[session]\nidle_warning = "10m"\n')
    run("scenarios").assert_outcomes(xfailed=1)


def test_an_incident_that_breaks_nothing_fails(project):
    result = project(small=SMALL.replace("900s", "100s"))("scenarios")
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["*break no expectation*"])


def test_a_broken_or_toothless_scenario_is_an_error_and_other_toml_is_left_alone(project):
    result = project(typo="[world]\nagnets = 1\n", toothless="[world]\nagents = 1\n", other='[tool]\nname = "x"\n')(
        "scenarios"
    )
    result.assert_outcomes(errors=2)
    result.stdout.fnmatch_lines_random(["*typo.toml:2*nearest known one is agents*", "*has no [[]expect[]]*"])


def test_it_works_under_xdist_and_junit_holds_the_explanation(project, pytester):
    result = project(small=SMALL, fleet='[gate]\ntimeout = "900s"\n')("scenarios", "-n", "2", "--junitxml=out.xml")
    result.assert_outcomes(passed=1, failed=1)
    case = ElementTree.parse(pytester.path / "out.xml").find(".//testcase[@name='config_meets_it']")
    assert "calibrate replay scenarios/small.toml" in case.find("failure").text
    assert case.find(".//property[@name='gate_open_share']").get("value") == "0%"


def test_a_test_run_that_does_not_use_it_imports_nothing_more():
    code = "import sys, pytest; known = {*sys.modules}; import pytest_calibrate.plugin; print(*{*sys.modules} - known)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert sorted(imported) == ["pytest_calibrate", "pytest_calibrate.plugin"]


def test_init_gives_a_green_project_and_overwrites_nothing(pytester):
    assert pytester.run(sys.executable, "-m", "calibrate", "init").ret == 0
    result = pytester.runpytest_subprocess("scenarios/", "-k", "gate or our_fleet")
    assert result.ret == 0
    assert result.parseoutcomes()["passed"] >= 9
    (pytester.path / "fleet.toml").write_text("[gate]\ntimeout = 900\n")
    pytester.run(sys.executable, "-m", "calibrate", "init").stdout.fnmatch_lines(["kept  fleet.toml*"])
    assert pytester.runpytest_subprocess("scenarios/", "-k", "long_gate").ret == 1
