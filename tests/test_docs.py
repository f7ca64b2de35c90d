"""The manual's examples run, and its reference tables are whole."""

import re
import shlex
import subprocess
import sys
from dataclasses import fields

import pytest

from calibrate.config import load
from calibrate.model.keys import DEFAULTS, FIXED_KEYS, shown, value_of
from calibrate.model.timers.timer import TimerTable
from calibrate.sim.parts.catalog import FAULTS, INVARIANTS, METRICS
from calibrate.sim.schema import RunSpec, TurnSpec, World
from docs.generate import reference
from tests.support import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("results/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)


@pytest.mark.parametrize(
    ("code", "output"),
    list(zip(*(blocks("docs/embedding.md", kind) for kind in ("python", "text")), strict=True)),
    ids=["plain", "server", "background", "retries", "context"],
)
def test_the_embedding_examples_print_what_is_shown(code, output):
    assert (
        subprocess.check_output([sys.executable, "-S", "-c", code], cwd=ROOT / "src", text=True, timeout=60) == output
    )


def commands_of(page):
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("calibrate")]


@pytest.mark.parametrize(
    ("page", "statuses"),
    [("docs/measurements.md", [0, 1, 0]), ("docs/gate.md", [0, 0, 0, 0, 0, 1]), ("docs/check.md", [0, 0])],
)
def test_the_commands_run_in_an_empty_folder_and_fail_where_the_page_says(cli, page, statuses):
    assert [cli(*command).code for command in commands_of(page)] == statuses


def test_the_readmes_two_commands_find_and_mend_the_example(cli, monkeypatch):
    cli("init", "--examples")
    monkeypatch.chdir("chat")
    check, suggest = commands_of("README.md")
    assert [cli(*command).code for command in (check, suggest, check)] == [1, 0, 0]


def test_the_reference_is_what_the_registries_give():
    assert (ROOT / "docs/reference.md").read_text() == reference(), "run `make reference`"


def test_the_corrections_in_the_manual_are_taken(cli, write):
    cli("init", "--examples")
    write("chat/fleet.toml", blocks("docs/repository.md", "toml")[0])
    write("chat/squid.conf", "read_timeout 1 minute")
    findings = cli("check", "chat", "--format", "json").json["findings"]
    assert {each["places"][0]["file"] for each in findings} >= {"squid.conf", "compose.yaml"}
    assert not any(each["rule"] == "correction" or "nginx" in each["source"] for each in findings)


def test_every_key_of_a_timer_is_listed():
    page = (ROOT / "docs/timers.md").read_text()
    assert [field.name for field in fields(TimerTable) if f"`{field.name}`" not in page] == []


@pytest.mark.parametrize("page", ["README.md", "docs/timers.md", "docs/gate.md"])
def test_the_output_that_is_shown_is_real(cli, tmp_path, page):
    (block,) = blocks(page, "console")
    preparation, command, *shown = block.splitlines()
    preparation = preparation.replace("$ calibrate", f"{sys.executable} -m calibrate").removeprefix("$ ")
    subprocess.run(preparation, shell=True, check=True, cwd=tmp_path, capture_output=True)
    printed = cli(*shlex.split(command)[2:]).text
    assert [line for line in shown if line != "..." and " ".join(line.split()) not in printed] == []


def test_the_scenario_guide_works(pytester):
    pytester.mkdir("scenarios").joinpath("guide.toml").write_text(blocks("docs/scenarios.md", "toml")[0])
    pytester.path.joinpath("scenarios/jobs.toml").write_text(blocks("docs/scenarios.md", "toml")[1])
    pytester.makepyfile(test_guide=blocks("docs/scenarios.md", "python")[0])
    pytester.runpytest_subprocess().assert_outcomes(passed=4, skipped=1)


def test_the_page_on_your_own_code_shows_what_its_tests_find(pytester):
    app, tests = blocks("docs/your-code.md", "python")
    pytester.makepyfile(my_app=app, test_agent=tests)
    result = pytester.runpytest_subprocess()
    result.assert_outcomes(failed=3)
    assert [shown for shown in blocks("docs/your-code.md", "text") if shown not in result.stdout.str() + "\n"] == []


@pytest.mark.parametrize("page", ["docs/settings.md", "docs/live.md", "docs/timers.md"])
def test_the_configs_load(write, page):
    assert load(write("fleet.toml", blocks(page, "toml")[0])) != DEFAULTS


def test_every_setting_is_listed_with_its_default():
    rows = {
        line.split("`")[1]: line
        for line in (ROOT / "docs/settings.md").read_text().splitlines()
        if line.startswith("| `")
    }
    for name, key in FIXED_KEYS.items():
        assert key.about.meaning in rows[name]
        assert key.about.kind == "pattern" or shown(name, value_of(DEFAULTS, name)) in rows[name]


def test_every_part_of_a_scenario_is_listed():
    names = [
        *METRICS,
        *INVARIANTS,
        *FAULTS,
        *World.model_fields,
        *TurnSpec.model_fields,
        *RunSpec.model_fields,
    ]
    assert [name for name in names if f"`{name}`" not in (ROOT / "docs/scenarios.md").read_text()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    def anchors(target):
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
        return [re.sub(r"[^\w -]", "", each).replace(" ", "-").lower() for each in headings]

    for file, anchor in re.findall(r"\]\((?!https://)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"
