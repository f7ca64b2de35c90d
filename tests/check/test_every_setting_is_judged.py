"""A setting that claims a judge has one: some bad value of it is objected to. Any other says why it has none."""

from dataclasses import dataclass, replace

import pytest

from calibrate.check.baseline import Baseline
from calibrate.check.trials import Trials
from calibrate.config import Settings, WatchdogSettings
from calibrate.config.description import Judge, setting
from calibrate.config.keys import DEFAULTS, FIXED_KEYS, differences, key_named, keys_in, value_of, with_values
from calibrate.sim.parts.catalog import parts_of, sections_read_by
from calibrate.sim.scenario.file import built_in_files, load_scenario
from calibrate.sim.simulate import simulate
from calibrate.sim.sweep import Sweep

SCENARIOS = [load_scenario(name) for name in built_in_files()]
TRIALS = Trials(Sweep(seeds=4))


def extremes(about, default):
    if about.is_duration:
        return [30 * 86400.0, 5.0]
    return {
        "flag": [not default],
        "choice": [choice for choice in about.choices if choice != default],
        "share": [0.01, 0.99],
        "names": [("bash", "read", "edit")],
        "variables": [("SOMETHING_ELSE",)],
    }.get(about.kind, [2, 10**6])


def is_judged(key, base=DEFAULTS):
    """Whether it is what breaks some incident, or an extreme value of it fails alone or against the defaults."""
    scenarios = [each for each in SCENARIOS if key.section in sections_read_by(parts_of(each.world))]
    default = value_of(base, key.name)
    for scenario in scenarios:
        incident = scenario.incident_settings
        caused_by_it = incident and key.name in differences(incident)
        if caused_by_it and TRIALS.passes(scenario, with_values(incident, {key.name: default})):
            return True
    for value in extremes(key.about, default):
        if any(objects(scenario, with_values(base, {key.name: value})) for scenario in scenarios):
            return True
    return False


def objects(scenario, settings):
    newly_fails = TRIALS.passes(scenario, DEFAULTS) and not TRIALS.passes(scenario, settings)
    changes = Baseline(TRIALS, DEFAULTS, [scenario], []).changes(settings)
    return newly_fails or any(change.verdict == "worse" for change in changes)


@pytest.mark.parametrize("name", [name for name, key in FIXED_KEYS.items() if key.about.judge is Judge.SCENARIOS])
def test_a_setting_that_claims_the_scenarios_is_judged_by_them(name):
    assert is_judged(key_named(name)), f"no scenario objects to any {name}: add one, or declare it `Unjudged`"


def test_a_new_setting_that_nothing_reads_is_found_out():
    @dataclass(frozen=True, kw_only=True)
    class WithOneMore(WatchdogSettings):
        patient: bool = setting(True, "flag", "read by nothing", judge=Judge.SCENARIOS)

    base = replace(DEFAULTS, watchdog=WithOneMore())
    assert not is_judged(key_named("watchdog.patient", base), base)


def test_a_setting_cannot_be_added_without_saying_what_judges_it():
    with pytest.raises(TypeError, match="judge"):
        setting(True, "flag", "judged by nobody knows what")


# For each setting with another judge: what makes `check` object to it.
OBJECTIONS = {
    "nats.url": ({"a.env": "NATS_URL=nats://bus\n", "a.toml": "supervisor = 'calibrate'"}, []),
    "session.backend_deadlines": ({"a.toml": "session.backend_deadlines.slow = 5"}, ["--logs", "runs.csv"]),
}


@pytest.mark.parametrize(
    "name", [name for name, key in FIXED_KEYS.items() if key.about.judge in (Judge.LOGS, Judge.VARIABLES)]
)
def test_a_setting_that_claims_another_judge_is_judged_by_it(cli, write, name):
    files, options = OBJECTIONS[name]
    write("runs.csv", "backend,outcome,duration\n" + "slow,success,50\n" * 40)
    assert cli("check", *(write(*file) for file in files.items()), "--seeds", 3, *options).code == 1


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.name)
def test_a_part_reads_only_the_sections_that_it_declares(scenario):
    """Trials are remembered by those sections, so reading another would give one config the verdict of another."""
    read = set()

    class Watched(Settings):
        def __getattribute__(self, name):
            read.add(name)
            return super().__getattribute__(name)

    settings = Watched()
    read.clear()
    simulate(scenario, settings, 0)
    assert read & {key.section for key in keys_in(DEFAULTS)} - sections_read_by(parts_of(scenario.world)) == set()


def test_each_safeguard_of_a_scenario_is_described_as_one():
    assert [key for each in SCENARIOS for key in each.safeguards if not key_named(key).about.safeguard] == []
