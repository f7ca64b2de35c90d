"""What can be told from a deployment's variables, with no replay."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from calibrate.check.coverage import parts_in_use
from calibrate.check.findings import Finding
from calibrate.model.bindings import BINDINGS
from calibrate.model.deployment import Deployment, near_misses
from calibrate.model.durations import UNITS, WEEK, spoken
from calibrate.model.keys import key_named
from calibrate.model.loader import Config
from calibrate.sim.parts.fleet.part import FLEET
from calibrate.sources.origin import DEFAULT, Origin
from calibrate.supervision.credentials import MissingPassword, password_variable

IMPLAUSIBLY_SHORT_S = 10.0
_LEAST_LIKENESS = 0.55
_PASSWORD_WORDS = re.compile("PASS|PWD|PW$|SECRET|TOKEN")


def misspelled_variables(deployment: Deployment) -> Iterator[Finding]:
    environment, config = deployment.environment or {}, deployment.config
    for name, known in near_misses(environment, config).items():
        message = f"{name} is not read; it nearly matches {known}. Rename it, or map it in [env]."
        yield Finding("warning", environment[name].source, config.bindings[known].key, message)


def unseen_values(deployment: Deployment) -> Iterator[Finding]:
    """What a team's own supervisor surely has a value for, and no file gave."""
    config = deployment.config
    mapped = {binding.key: name for name, binding in config.bindings.items() if name not in BINDINGS}
    if config.settings.supervisor == "own" and FLEET in parts_in_use(config):
        mapped.setdefault("gate.timeout", "CONVERSATION_TIMEOUT")
    for key, name in mapped.items():
        if key not in config.sources:
            message = f"No file given sets {name} or {key}, so your real value was not checked."
            yield Finding("warning", DEFAULT, key, message)


def wrong_units(deployment: Deployment) -> Iterator[tuple[Finding, float]]:
    """Each finding comes with the value, in seconds, that was probably meant."""
    for name, variable in (deployment.environment or {}).items():
        binding = deployment.config.bindings.get(name)
        text = (variable.value or "").strip()
        if binding is None or binding.timer or not re.fullmatch(r"\d+(\.\d+)?", text):
            continue
        about = key_named(binding.key).about
        in_force = deployment.config.source_of(binding.key).variable == name
        if not (about.is_duration and in_force):
            continue
        number, unit_s = float(text), UNITS[binding.unit]
        if unit_s == UNITS["ms"] and 0 < number / 1000 < IMPLAUSIBLY_SHORT_S:
            message = f"{name} is in milliseconds, and its value looks like seconds"
            meant_s, to_write = number, f"{number * 1000:.0f}"
        elif unit_s == UNITS["s"] and number >= about.implausible_from:
            message = f"{name} is in seconds, and its value looks like milliseconds"
            meant_s, to_write = number / 1000, f"{number / 1000:g}"
        else:
            continue
        if not variable.secret:
            message += f": it gives {spoken(number * unit_s)}. For {spoken(meant_s)}, write {to_write}"
        yield Finding("error", variable.source, binding.key, f"{message}."), meant_s


def short_retention(config: Config) -> Iterator[Finding]:
    retention, key = config.settings.store.retention, "store.retention"
    if retention is not None and retention < WEEK:
        message = f"History would be deleted after {spoken(retention)}, and `calibrate health` reports on 7 days."
        yield Finding("error", config.source_of(key), key, f"{message} It passes with {key} = 7d.", key)


def password(deployment: Deployment) -> Iterator[Finding]:
    config, environment = deployment.config, deployment.environment
    nats, key = config.settings.nats, "nats.password_env"
    source = config.sources.get(key, config.source_of("nats.url"))
    if nats.url is None:
        yield Finding("note", DEFAULT, "nats.url", "NATS is not configured, so its password was not checked.")
    elif "@" in nats.url:
        if re.search(r"[^/:]:[^/]*@", nats.url):
            yield Finding("note", source, key, "The URL carries its own credentials, which were not checked.")
        else:
            yield Finding("warning", source, key, "The URL has a user and no password, which works only for a token.")
    elif config.settings.supervisor == "own" and key not in config.sources:
        message = f"The password was not checked: declare the variables that your sender reads in {key}."
        yield Finding("warning", source, key, message)
    elif environment is None:
        yield Finding("note", source, key, "The password was not checked: give the env file or manifest too.")
    else:
        # A value that comes from somewhere we cannot see counts as set.
        values = {
            name: "unseen" if each.value is None or each.unresolved else each.value
            for name, each in environment.items()
        }
        try:
            name = password_variable(nats.password_env, values)
        except MissingPassword:
            yield _no_password(deployment, values, source)
        else:
            is_a_reference = re.fullmatch(r"\$\{.*\}|\$\(\w+\)|\$[A-Z_]+", values[name])
            if is_a_reference or (environment[name].unresolved and not environment[name].value):
                message = f"The password was not checked: {name} comes from a variable that no file given sets."
                yield Finding("warning", environment[name].source, key, message)


def _no_password(deployment: Deployment, values: dict[str, str], source: Origin) -> Finding:
    names, key = deployment.config.settings.nats.password_env, "nats.password_env"
    problem = f"The sender reads {' or '.join(names)}, and the deployment leaves that unset or empty"

    def likeness(name: str) -> float:
        return max(SequenceMatcher(None, name.upper(), known).ratio() for known in names)

    passwords = [name for name, value in values.items() if value and _PASSWORD_WORDS.search(name.upper())]
    candidates = [name for name in passwords if likeness(name) > _LEAST_LIKENESS]
    if near := max(candidates, key=likeness, default=None):
        fix = f"It sets {near}: rename that to {names[0]}, or add {near} to {key}."
        return Finding("error", (deployment.environment or {})[near].source, key, f"{problem}. {fix}")
    if deployment.unseen_secrets:
        unseen = ", ".join(deployment.unseen_secrets)
        message = f"The password was not checked: it may be in the Secret {unseen}, which was not given."
        return Finding("warning", source, key, message)
    return Finding("error", source, key, f"{problem}, so every send would fail. Set {names[0]}.")
