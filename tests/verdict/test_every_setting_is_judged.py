"""A setting that claims a judge has one: some bad value of it is objected to. Any other says why it has none."""

from dataclasses import dataclass, replace
from math import inf

import pytest

from calibrate.config import Settings, WatchdogSettings
from calibrate.evidence.scenarios import load_scenario
from calibrate.model.description import Judge, setting
from calibrate.model.keys import DEFAULTS, FIXED_KEYS, differences, key_named, keys_in, value_of, with_values
from calibrate.rules.trials import Trials
from calibrate.sim.parts.catalog import parts_of, sections_read_by
from calibrate.sim.scenario.file import built_in_files
from calibrate.sim.simulate import simulate
from calibrate.sim.sweep import Sweep
from calibrate.verdict.comparison import compare
from tests.support import calls_jsonl

SCENARIOS = [load_scenario(name) for name in built_in_files()]
TRIALS = Trials(Sweep(seeds=4))


def sides(about, default):
    """For each side on which the setting claims to be judged, the bad values to try."""
    low, high = about.judged_range
    if about.kind == "table":
        return [[{"a": 5.0}]]
    if not about.is_number:
        other_choices = [choice for choice in about.choices if choice != default]
        bad = {"flag": [not default], "names": [("bash", "read", "edit")], "variables": [("SOMETHING_ELSE",)]}
        return [bad.get(about.kind, other_choices)]
    least, most = (5.0, 30 * 86400.0) if about.is_duration else (0.01, 0.99) if about.kind == "share" else (2, 10**6)
    if default and default < 10 and about.kind != "streak":
        least = min(least, type(default)(default / 3), default / 20 if about.is_duration else 1)
    return [[least]] * (low == 0) + [[most]] * (high == inf and default is not None)


def trial(scenario, settings):
    return TRIALS.of([(scenario, settings)])[0]


def is_judged(key, base=DEFAULTS):
    """A bad number must fail with no baseline. Anything else may also break an incident, or be a regression."""
    scenarios = [each for each in SCENARIOS if key.section in sections_read_by(parts_of(each.world))]
    default = value_of(base, key.name)
    for scenario in scenarios if not key.about.is_number else ():
        incident = scenario.incident_settings
        caused_by_it = incident and key.name in differences(incident)
        if caused_by_it and not trial(scenario, with_values(incident, {key.name: default})).misses:
            return True
    return all(
        any(objects(each, with_values(base, {key.name: value}), key) for value in side for each in scenarios)
        for side in sides(key.about, default)
    )


def objects(scenario, settings, key):
    before, after = trial(scenario, DEFAULTS), trial(scenario, settings)
    is_worse = any(change.verdict == "worse" for change in compare(before, after))
    return (after.misses and not before.misses) or (is_worse and not key.about.is_number)


BY_SCENARIOS = (Judge.SCENARIOS, Judge.OUR_SCENARIOS)


@pytest.mark.parametrize("name", [name for name, key in FIXED_KEYS.items() if key.about.judge in BY_SCENARIOS])
def test_a_setting_that_claims_the_scenarios_is_judged_by_them_on_both_sides(name):
    assert is_judged(key_named(name)), f"no scenario objects to a bad {name}: add one, or give it a `judged_range`"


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
    "store.retention": ({"a.toml": "store.retention = '2d'"}, []),
    "progress.poll_budget": ({"a.toml": "progress = { polling_tools = ['ci'], poll_budget = 5 }"}, ["--logs", "polls"]),
}


@pytest.mark.parametrize(
    "name", [name for name, key in FIXED_KEYS.items() if key.about.judge in (Judge.LOGS, Judge.VARIABLES)]
)
def test_a_setting_that_claims_another_judge_is_judged_by_it(cli, write, name):
    files, options = OBJECTIONS[name]
    write("polls", calls_jsonl(turns=40, rounds=4, silence=30, tool="ci"))
    assert cli("check", *(write(*file) for file in files.items()), "--seeds", 3, *options).code == 1


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.name)
def test_a_part_reads_only_the_sections_that_it_declares(scenario):
    """Trials are remembered by those sections, so reading another would give one config the verdict of another."""
    read = set()

    class Watched(Settings):
        def __getattribute__(self, name):
            read.add(name)
            return super().__getattribute__(name)

    settings = Watched(timers=scenario.own_timers)
    read.clear()
    simulate(scenario, settings, 0)
    assert read & {key.section for key in keys_in(DEFAULTS)} - sections_read_by(parts_of(scenario.world)) == set()


def test_each_safeguard_of_a_scenario_is_described_as_one():
    assert [key for each in SCENARIOS for key in each.safeguards if not key_named(key).about.safeguard] == []
