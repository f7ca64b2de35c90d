"""Which scenarios a config must pass. Nobody is tested on a mechanism that they do not have."""

from collections.abc import Iterator, Sequence

from calibrate.check.findings import SECTIONS, Finding
from calibrate.config.keys import DEFAULTS, KEYS, section_of, shown, value_of
from calibrate.config.loader import WITHOUT_SAFEGUARD, Config
from calibrate.sim.scenario.file import Scenario

_PART_NAMES = {
    "fleet": "gate and watchdog",
    "traffic": "health check",
    "turns": "turn limits",
    "runs": "session limits",
}
_CONSEQUENCES = {
    "gate.priority_bypass": "wakeups wait at the gate, so a human who watches closely holds up work",
    "gate.max_hold": "nothing frees a nudge that the gate holds for hours",
    "nats.delivery": "a task that is sent while the receiver is away is lost",
    "nats.password_env": "a deployment that uses the other usual name, NATS_PASS or NATS_PASSWORD, cannot send",
    "turn.stream_timeout": "a stalled stream holds its turn for ever",
    "session.idle_warning": "nobody hears of a process that hangs",
}
_NOT_SIMULATED = (
    "nats.url",
    "nats.user",
    "session.backend_deadlines",
    "progress.polling_tools",
    "progress.poll_budget",
)


def parts_in_use(config: Config) -> list[str]:
    """A team's own supervisor has the mechanisms for which it declares a setting."""
    declared = {section_of(key) for key in config.sources}
    own = config.settings.supervisor == "own"
    return [
        part
        for part, sections in SECTIONS.items()
        if not own or declared & {*sections[: 1 if part == "runs" else None]}
    ]


def keys_of(parts: Sequence[str]) -> list[str]:
    sections = {section for part in parts for section in SECTIONS[part]}
    return [key for key in KEYS if section_of(key) in sections and key not in _NOT_SIMULATED]


def has_safeguard(config: Config, key: str) -> bool:
    settings, value = config.credited, value_of(config.credited, key)
    if key == "supervisor":
        return settings.supervisor == "calibrate"
    if settings.supervisor == "own" and key not in config.sources:
        return False
    if key == "nats.password_env":
        return set(value) >= set(DEFAULTS.nats.password_env)
    return bool(value != WITHOUT_SAFEGUARD.get(key))


def applies(scenario: Scenario, config: Config) -> bool:
    in_use = set(scenario.world.parts) <= set(parts_in_use(config))
    return in_use and all(has_safeguard(config, key) for key in scenario.safeguards)


def gaps_in_cover(scenarios: Sequence[Scenario], config: Config) -> Iterator[Finding]:
    parts = parts_in_use(config)
    if unused := [name for part, name in _PART_NAMES.items() if part not in parts]:
        yield Finding(
            "note", "default", "supervisor", f"Not checked, as none of their settings is declared: {'; '.join(unused)}."
        )
    judged = {*keys_of(list(SECTIONS)), "supervisor", "nats.url", "nats.user", "session.backend_deadlines"}
    if rest := [key for key in config.sources if key not in judged and section_of(key) != "objectives"]:
        yield Finding("note", config.sources[rest[0]], rest[0], f"Valid, but in no scenario: {', '.join(rest)}.")
    relevant = (scenario for scenario in scenarios if set(scenario.world.parts) <= set(parts))
    for key in dict.fromkeys(key for scenario in relevant for key in scenario.safeguards):
        silent = key == "supervisor" or (section_of(key) == "nats" and config.settings.nats.url is None)
        undeclared = key not in config.sources
        if (
            silent
            or has_safeguard(config, key)
            or (undeclared and (key == "nats.password_env" or key.startswith("progress")))
        ):
            continue
        state = (
            "is not declared, so it counts as missing"
            if undeclared
            else f"is {shown(key, value_of(config.credited, key))}"
        )
        consequence = _CONSEQUENCES.get(key, "one kind of failure goes unnoticed for longer")
        message = f"Missing safeguard: {key} {state}, and {consequence}. Ours is {shown(key, value_of(DEFAULTS, key))}."
        yield Finding("warning", config.source_of(key), key, message)


def assumed(config: Config) -> list[str]:
    """The defaults that the verdict relies on."""
    keys = [*keys_of(parts_in_use(config)), *(key for key in KEYS if section_of(key) == "objectives")]
    return [key for key in keys if key not in config.sources]
