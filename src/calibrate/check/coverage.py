"""Which scenarios a config must pass, and what they leave out. Nobody is tested on a mechanism that they lack."""

from collections.abc import Iterator, Sequence

from calibrate.check.findings import Finding
from calibrate.model.keys import DEFAULTS, key_named, shown, value_of
from calibrate.model.loader import Config
from calibrate.sim.kernel.part import Part
from calibrate.sim.parts.catalog import MECHANISMS, keys_read_by, parts_of
from calibrate.sim.scenario.schema import Scenario
from calibrate.sources.origin import DEFAULT


def parts_in_use(config: Config) -> list[Part]:
    """A team's own supervisor has the mechanisms for which it declares a setting."""
    if config.settings.supervisor != "own":
        return list(MECHANISMS)
    declared = {key.section for key in config.declared}
    return [part for part in MECHANISMS if declared.intersection(part.sections)]


def judged_keys(config: Config) -> set[str]:
    """The settings that the team's workload may object to. Their own supervisor does not have our defaults."""
    if config.settings.supervisor != "own":
        return {key.name for key in config.keys}
    in_use = keys_read_by(parts_in_use(config), config.settings)
    return {key.name for key in config.declared} | {key.name for key in in_use if key.about.essential}


def has_safeguard(config: Config, key: str) -> bool:
    if config.settings.supervisor == "own" and key not in config.sources:
        return False
    value, safeguard = value_of(config.credited, key), key_named(key).about.safeguard
    assert safeguard, f"a built-in scenario takes {key} for a safeguard, and its description does not"
    if isinstance(value, tuple):  # A list protects as long as it holds all that ours does.
        return set(value) >= set(value_of(DEFAULTS, key))
    return bool(value != safeguard.without)


def applies(scenario: Scenario, config: Config) -> bool:
    if scenario.own_timers:  # It says nothing about any config.
        return False
    return _is_about_their_parts(scenario, config) and all(has_safeguard(config, key) for key in scenario.safeguards)


def _is_about_their_parts(scenario: Scenario, config: Config) -> bool:
    in_use = parts_in_use(config)
    return all(part in in_use for part in parts_of(scenario.world) if part in MECHANISMS)


def unused_parts(config: Config) -> Iterator[Finding]:
    in_use = parts_in_use(config)
    if config.has_only_timers:
        return
    if unused := "; ".join(part.title for part in MECHANISMS if part not in in_use):
        yield Finding("note", DEFAULT, "supervisor", f"Not checked, as none of their settings is declared: {unused}.")


def missing_safeguards(scenarios: Sequence[Scenario], config: Config) -> Iterator[Finding]:
    relevant = [scenario for scenario in scenarios if _is_about_their_parts(scenario, config)]
    tested = [key for scenario in relevant for key in scenario.safeguards]
    for key in dict.fromkeys(tested):
        safeguard = key_named(key).about.safeguard
        if has_safeguard(config, key) or not (safeguard and safeguard.consequence):
            continue
        if safeguard.matters_with and value_of(config.settings, safeguard.matters_with) is None:
            continue
        if key in config.sources:
            state = f"is {shown(key, value_of(config.credited, key))}"
        elif safeguard.expected:
            state = "is not declared, so it counts as missing"
        else:
            continue
        ours = shown(key, value_of(DEFAULTS, key))
        message = f"Missing safeguard: {key} {state}, and {safeguard.consequence}. Ours is {ours}."
        yield Finding("warning", config.source_of(key), key, message, "safeguard")


def assumed(config: Config) -> list[str]:
    """The defaults that the verdict relies on."""
    read = keys_read_by(parts_in_use(config), config.settings)
    objectives = [key for key in config.keys if key.section == "objectives"]
    if config.has_only_timers:
        objectives = [key_named("objectives.max_cut_off")]
    timers = config.settings.timers
    presets = [f"timers.{name}.{key}" for name, timer in timers.items() for key in timer.quirks.values]
    names = [*(key.name for key in (*read, *objectives)), *(key for key in presets if value_of(config.settings, key))]
    return [name for name in names if name not in config.sources]
