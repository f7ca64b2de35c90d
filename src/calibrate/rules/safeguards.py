"""The protections that a config lacks."""

from collections.abc import Iterator

from calibrate.evidence.coverage import has_safeguard, is_about_their_parts, parts_in_use
from calibrate.evidence.scenarios import built_in_scenarios
from calibrate.model.deployment import Deployment
from calibrate.model.keys import DEFAULTS, key_named, shown, value_of
from calibrate.rules.finding import Finding
from calibrate.rules.registry import deployment_rule
from calibrate.sim.parts.catalog import MECHANISMS
from calibrate.sources.origin import DEFAULT


@deployment_rule("warning")
def safeguard(deployment: Deployment) -> Iterator[Finding]:
    """A protection that our supervisor has is off, or your own does not declare it."""
    config = deployment.config
    if config.has_only_timers:
        return
    if unused := "; ".join(part.title for part in MECHANISMS if part not in parts_in_use(config)):
        text = f"Not checked, as none of their settings is declared: {unused}"
        yield Finding(setting="supervisor", text=text, severity="note", source=DEFAULT)
    relevant = [scenario for scenario in built_in_scenarios() if is_about_their_parts(scenario, config)]
    for key in dict.fromkeys(key for scenario in relevant for key in scenario.safeguards):
        about = key_named(key).about.safeguard
        if has_safeguard(config, key) or not (about and about.consequence):
            continue
        if about.matters_with and value_of(config.settings, about.matters_with) is None:
            continue
        if key in config.sources:
            state = f"is {shown(key, value_of(config.credited, key))}"
        elif about.expected:
            state = "is not declared, so it counts as missing"
        else:
            continue
        text = f"Missing safeguard: {key} {state}, and {about.consequence}"
        yield Finding(setting=key, text=text, detail=f"Ours is {shown(key, value_of(DEFAULTS, key))}.")
