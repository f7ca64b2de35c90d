"""Guessing timers from the names of a deployment's variables, and from its containers' fields."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise

from calibrate.drafts.draft import Draft
from calibrate.model.bindings import BINDINGS
from calibrate.model.durations import UNITS
from calibrate.model.keys import key_named, with_its_rival
from calibrate.model.timers.presets import PRESETS
from calibrate.model.values import parse_value
from calibrate.sources import fields
from calibrate.sources.container import Container
from calibrate.sources.off_the_way import is_a_store
from calibrate.sources.secrets import looks_secret
from calibrate.sources.unread import unread_variables
from calibrate.sources.variables import Environment
from calibrate.text import words_of

# What a variable is about, by a word in its name. The first that fits wins, and the order is also that of the nesting.
_SUBJECTS = {
    "approval": "approval approve human confirmation",
    "tool": "tool tools mcp bash",
    "model": "llm model openai anthropic litellm completion chat claude codex inference stream",
    "queue": "ack visibility deliver receive lease queue nats jetstream sqs",
    "job": "job task turn run agent activity workflow session deadline",
}
_FALLBACK_WORDS = {"request", "api", "http"}  # With no other subject, these are taken for the model's.
_NESTING = ("pod", "pod_job", "probe", "queue", "job")
_PRODUCTS = {
    "queue": {"jetstream": "nats jetstream ack deliver", "celery": "celery", "sqs": "sqs visibility receive"},
    "model": {
        "litellm": "litellm",
        "claude-code": "claude code",
        "codex": "codex",
        "anthropic": "anthropic claude",
        "openai": "openai",
    },
    "tool": {"mcp": "mcp"},
    "job": {"temporal": "temporal activity"},
    "approval": {"approval": _SUBJECTS["approval"]},
}
_KEYS = {
    "heartbeat": "heartbeat progress",
    "retries": "retries retry",
    "attempts": "attempts tries deliver count",
    "workers": "concurrency workers",
    "timeout": "timeout deadline wait lease limit",
}
# These are timers too, but none of a call's attempt.
_OTHER_TIMERS = {"connect", "connection", "delay", "backoff", "poll", "ttl", "cache", "reconnect", "soft", "startup"}
_UNIT_WORDS = {
    "ms": "ms",
    "millis": "ms",
    "s": "s",
    "sec": "s",
    "secs": "s",
    "seconds": "s",
    "minutes": "m",
    "hours": "h",
}


def add_deployment(draft: Draft, containers: Sequence[Container], environment: Environment) -> list[str]:
    """Returns the variables that look like timers and got no place."""
    variables = {name: each for part in containers for name, each in part.environment.items()} | dict(environment)
    timer_like = [each.name for each in unread_variables("", variables, BINDINGS) if each.value is not None]
    numbers = [name for name, each in variables.items() if (each.value or "").isdecimal() and name not in BINDINGS]
    hints = {word for name in variables for word in words_of(name)}
    for name in dict.fromkeys([*timer_like, *numbers]):
        if not looks_secret(name):  # Once mapped, its value would be shown.
            _add_variable(draft, name, variables[name].value or "", hints, is_timer_like=name in timer_like)
    setting_them = [part for part in containers if part.environment.keys() & draft.env.keys()]
    _add_fields(draft, setting_them or containers)
    if not setting_them:
        _add_container(draft, containers)
    _nest(draft)
    return [name for name in timer_like if name not in draft.env]


def _first_with(words: set[str], choices: Mapping[str, str]) -> str | None:
    return next((choice for choice, its_words in choices.items() if words & set(its_words.split())), None)


def _add_variable(draft: Draft, name: str, value: str, hints: set[str], is_timer_like: bool) -> None:
    words = set(words_of(name))
    key = _first_with(words, _KEYS)
    timer = _first_with(words, _SUBJECTS) or ("model" if words & _FALLBACK_WORDS else None)
    if key in ("heartbeat", "workers") and timer in (None, "job"):
        timer = "queue" if _first_with(hints, _PRODUCTS["queue"]) else "job" if key == "workers" else None
    if not timer or not key or words & _OTHER_TIMERS or not (is_timer_like or key == "workers" or "receive" in words):
        return
    rivals = with_its_rival(key)
    taken = {entry["key"] if isinstance(entry, dict) else entry for entry, _ in draft.env.values()}
    full_key = f"timers.{timer}.{key}"
    if any(f"timers.{timer}.{each}" in taken for each in rivals) or (key == "heartbeat" and timer != "queue"):
        return

    products = _PRODUCTS[timer]
    named = _first_with(words, {k: v for k, v in products.items() if k != "claude-code" or {"claude", "code"} <= words})
    hinted = _first_with(hints, {k: v for k, v in products.items() if k not in ("claude-code", "codex", "mcp")})
    preset = named or draft.timers.get(timer, {}).get("preset", (None,))[0] or (timer != "approval" and hinted) or None
    unit = next((_UNIT_WORDS[word] for word in reversed(words_of(name)) if word in _UNIT_WORDS), None)
    if not _is_readable(full_key, value, unit, preset):
        return
    draft.timers.setdefault(timer, {})
    if preset and (named or "preset" not in draft.timers[timer]):
        draft.guess(timer, "preset", preset, f"from the name {name}" if named else "from the names of other variables")
    elif timer == "queue" and not preset:
        draft.guess(timer, "kind", "lease", "does the queue hand the job out again when it runs out?")
        draft.guess(timer, "attempts", "unlimited", "how often?")
    is_bare_time = key_named(full_key).about.is_duration and re.fullmatch(r"[\d.]+", value)
    usual_unit = PRESETS[preset].unit if preset else "s"
    reason = "from its name" + (f"; a bare number counts in {unit or usual_unit}" if is_bare_time else "")
    draft.env[name] = ({"key": full_key, "unit": unit} if unit and unit != usual_unit else full_key, reason)


def _is_readable(key: str, value: str, unit: str | None, preset: str | None) -> bool:
    if preset and (key.rpartition(".")[2], value) in PRESETS[preset].special:
        return True
    try:
        parse_value(key_named(key).about, value, UNITS[unit or "s"])
    except ValueError:
        return False
    return True


def _add_fields(draft: Draft, containers: Sequence[Container]) -> None:
    present = {name for part in containers for name in part.fields}
    for field, timer, preset, reason in (
        (fields.STOP_GRACE, "pod", "compose-grace", "does the service finish its jobs when it is told to stop?"),
        (fields.GRACE, "pod", "kubernetes-grace", "does the container finish its jobs when it is told to stop?"),
        (fields.BACKOFF_LIMIT, "pod_job", "kubernetes-job", "is each pod of the Job one job?"),
        (fields.PERIOD, "probe", "kubernetes-liveness", "does the process that runs the jobs answer the probe?"),
    ):
        if field in present:
            draft.guess(timer, "preset", preset, reason)


def _add_container(draft: Draft, containers: Sequence[Container]) -> None:
    """With no variable to go by, the timers must be told which of several containers runs the jobs."""
    if len(containers) > 1 and "pod" in draft.timers:
        likely = [each for each in containers if not is_a_store(each.name, each.image)] or list(containers)
        draft.guess("pod", "container", likely[0].name, "is this the container that runs the jobs?")


def _nest(draft: Draft) -> None:
    """Several inner timers need a job around them, even one with no limit."""
    inner = [name for name in ("model", "tool", "approval") if name in draft.timers]
    if inner:
        draft.timers.setdefault("job", {})
    chain = [name for name in _NESTING if name in draft.timers]
    for outer, name in [*pairwise(chain), *(("job", name) for name in inner)]:
        if "inside" not in draft.timers[name]:
            draft.guess(name, "inside", outer, "the usual order")
    draft.timers = {name: draft.timers[name] for name in dict.fromkeys([*chain, *draft.timers])}
