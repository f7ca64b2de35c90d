"""Which scenarios a config must pass, and what they leave out. Nobody is tested on a mechanism that they lack."""

from calibrate.model.keys import DEFAULTS, FIXED_KEYS, key_named, value_of
from calibrate.model.loader import Config
from calibrate.sim.kernel.part import Part
from calibrate.sim.parts.catalog import MECHANISMS, keys_read_by, parts_of
from calibrate.sim.schema import Scenario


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
    return is_about_their_parts(scenario, config) and all(has_safeguard(config, key) for key in scenario.safeguards)


def is_about_their_parts(scenario: Scenario, config: Config) -> bool:
    in_use = parts_in_use(config)
    return all(part in in_use for part in parts_of(scenario.world) if part in MECHANISMS)


def assumed(config: Config) -> list[str]:
    """The defaults that the verdict relies on."""
    read = keys_read_by(parts_in_use(config), config.settings)
    objectives = [key for key in FIXED_KEYS.values() if key.section == "objectives"]
    if config.has_only_timers:
        objectives = [key_named("objectives.max_cut_off")]
    timers = config.settings.timers
    objectives = [key for key in objectives if key.name != "objectives.max_omitted"]
    if any(timer.optional for timer in timers.values()):
        objectives.append(key_named("objectives.max_omitted"))
    presets = [f"timers.{name}.{key}" for name, timer in timers.items() for key in timer.quirks.values]
    names = [*(key.name for key in (*read, *objectives)), *(key for key in presets if value_of(config.settings, key))]
    return [name for name in names if name not in config.sources]
