"""What can be told from a deployment's variables, with no replay."""

import re
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from functools import partial

from calibrate.evidence.coverage import parts_in_use
from calibrate.model.deployment import Deployment, near_misses
from calibrate.model.durations import UNITS, WEEK, spoken
from calibrate.model.keys import key_named
from calibrate.model.timers.tree import timer_of
from calibrate.rules.finding import Finding
from calibrate.rules.registry import deployment_rule
from calibrate.sim.parts.fleet.part import FLEET
from calibrate.sources.origin import DEFAULT
from calibrate.supervision.credentials import MissingPassword, password_variable

IMPLAUSIBLY_SHORT_S = 10.0
_LEAST_LIKENESS = 0.55
_PASSWORD_WORDS = re.compile("PASS|PWD|PW$|SECRET|TOKEN")


@deployment_rule("warning")
def misspelled(deployment: Deployment) -> Iterator[Finding]:
    """A variable that nothing reads nearly matches a known one which is not set."""
    environment, config = deployment.environment or {}, deployment.config
    for name, known in near_misses(environment, config).items():
        text, detail = f"{name} is not read; it nearly matches {known}", "Rename it, or map it in [env]."
        yield Finding(setting=config.bindings[known].key, text=text, detail=detail, source=environment[name].source)


@deployment_rule("warning")
def unseen(deployment: Deployment) -> Iterator[Finding]:
    """No file sets a variable that you mapped or your watchdog's gate, or the deployment may differ from the files.

    It is an error if a container would keep its own value over that of a listed env file.
    """
    config = deployment.config
    mapped = {binding.key: name for name, binding in config.bindings.items() if binding.source.file}
    if config.settings.supervisor == "own" and FLEET in parts_in_use(config):
        mapped.setdefault("gate.timeout", "CONVERSATION_TIMEOUT")
    for key, name in mapped.items():
        if key not in config.sources:
            text = f"No file given sets {name} or {key}, so your real value was not checked"
            yield Finding(setting=key, text=text, source=DEFAULT)


@deployment_rule("error")
def units(deployment: Deployment) -> Iterator[Finding]:
    """A variable for one of our settings looks like seconds written for milliseconds, or the reverse."""
    config = deployment.config
    for key, variable in config.variables.items():
        name, text, about = config.source_of(key).variable, (variable.value or "").strip(), key_named(key).about
        if timer_of(key) or not about.is_duration or not re.fullmatch(r"\d+(\.\d+)?", text):
            continue
        number, unit_s = float(text), UNITS[config.bindings[name].unit]
        if unit_s == UNITS["ms"] and 0 < number / 1000 < IMPLAUSIBLY_SHORT_S:
            problem, meant_s = f"{name} is in milliseconds, and its value looks like seconds", number
        elif unit_s == UNITS["s"] and number >= about.implausible_from:
            problem, meant_s = f"{name} is in seconds, and its value looks like milliseconds", number / 1000
        else:
            continue
        detail = "" if variable.secret else f"It gives {spoken(number * unit_s)}, and not {spoken(meant_s)}."
        yield Finding(setting=key, text=problem, detail=detail, mends=({key: meant_s},))


@deployment_rule("error", name="store.retention")
def short_retention(deployment: Deployment) -> Iterator[Finding]:
    """The store keeps less than the week on which `calibrate health` reports."""
    retention, key = deployment.config.settings.store.retention, "store.retention"
    if retention is not None and retention < WEEK:
        text = f"History would be deleted after {spoken(retention)}, and `calibrate health` reports on 7 days"
        yield Finding(setting=key, text=text, mends=({key: WEEK},))


@deployment_rule("error")
def password(deployment: Deployment) -> Iterator[Finding]:
    """The sender cannot find its password for NATS, under the names in `nats.password_env`."""
    config, environment = deployment.config, deployment.environment
    nats, key = config.settings.nats, "nats.password_env"
    about_it = partial(Finding, setting=key, source=config.sources.get(key, config.source_of("nats.url")))
    if FLEET not in parts_in_use(config):
        return
    if nats.url is None:
        yield Finding(
            setting="nats.url", text="NATS is not configured, so its password was not checked", severity="note"
        )
    elif re.search(r"[^/:]:[^/]*@", nats.url):
        yield about_it(text="The URL carries its own credentials, which were not checked", severity="note")
    elif "@" in nats.url:
        yield about_it(text="The URL has a user and no password, which works only for a token", severity="warning")
    elif config.settings.supervisor == "own" and key not in config.sources:
        text = f"The password was not checked: declare the variables that your sender reads in {key}"
        yield about_it(text=text, severity="warning")
    elif environment is None:
        yield about_it(text="The password was not checked: give the env file or manifest too", severity="note")
    else:
        # A value that comes from somewhere we cannot see counts as set.
        values = {
            name: "unseen" if each.value is None or each.unresolved else each.value
            for name, each in environment.items()
        }
        try:
            name = password_variable(nats.password_env, values)
        except MissingPassword:
            yield _no_password(deployment, values, about_it)
        else:
            is_a_reference = re.fullmatch(r"\$\{.*\}|\$\(\w+\)|\$[A-Z_]+", values[name])
            if is_a_reference or (environment[name].unresolved and not environment[name].value):
                text = f"The password was not checked: {name} comes from a variable that no file given sets"
                yield about_it(text=text, severity="warning", source=environment[name].source)


def _no_password(deployment: Deployment, values: dict[str, str], about_it: Callable[..., Finding]) -> Finding:
    names, key = deployment.config.settings.nats.password_env, "nats.password_env"
    problem = f"The sender reads {' or '.join(names)}, and the deployment leaves that unset or empty"

    def likeness(name: str) -> float:
        return max(SequenceMatcher(None, name.upper(), known).ratio() for known in names)

    passwords = [name for name, value in values.items() if value and _PASSWORD_WORDS.search(name.upper())]
    candidates = [name for name in passwords if likeness(name) > _LEAST_LIKENESS]
    if near := max(candidates, key=likeness, default=None):
        fix = f"It sets {near}: rename that to {names[0]}, or add {near} to {key}."
        return about_it(text=problem, detail=fix, source=(deployment.environment or {})[near].source)
    if deployment.unseen_secrets:
        unseen = ", ".join(deployment.unseen_secrets)
        message = f"The password was not checked: it may be in the Secret {unseen}, which was not given"
        return about_it(text=message, severity="warning")
    return about_it(text=f"{problem}, so every send would fail", detail=f"Set {names[0]}.")
