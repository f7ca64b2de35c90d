"""The variables and manifest fields that look like timers or retry counts, and that stand for no setting of ours."""

import re
from collections.abc import Container as Names
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from calibrate.sources.off_the_way import is_a_store
from calibrate.sources.origin import Origin
from calibrate.sources.secrets import looks_secret
from calibrate.sources.variables import Environment
from calibrate.sources.yaml_documents import Scalar
from calibrate.text import words_of

_TIMER_WORD = re.compile(
    r".*(timeout|deadline|interval|retr(y|ies)|attempts?|backoff|delay|heartbeat|keepalive|cooldown|expir).*"
    r"|ttl|wait|lease|grace|period|idle|duration|poll|sleep|tries|deliver|time|age|alive"
    r"|ms|millis|milliseconds|s|secs?|seconds|mins|minutes|hours"
)
_PROBE_COUNTS = ("failureThreshold", "successThreshold")
_NUMBER = re.compile(r"-?\d[\d_]{0,14}(\.\d+)?")
_DURATION = re.compile(r"(\d+(\.\d+)? ?(ns|us|ms|s|secs?|seconds?|m|mins?|minutes?|h|hours?|d|days?) ?)+|pt[\d.hms]+")
_MILLI_UNITS = re.compile(r"\d+m")  # As Kubernetes counts processors.
_OFF = ("off", "none", "never", "inf", "infinity")
_PLAIN_NAME = re.compile(r"[A-Z]+[0-9]?(_[A-Z]*[0-9]*[A-Z]*)*|[a-z]+[0-9]?([_.-][a-z]*[0-9]*[a-z]*)*")
_OPTION = re.compile(r"""(--[A-Za-z][\w.-]*)[= ]+["']?([^\s"';&|]+)""")
# Variables are read as such, and the rest holds no timers.
_ELSEWHERE = {"env", "environment", "data", "stringData", "binaryData", "resources", "labels", "status"}
_STRUCTURE = {"spec", "template", "jobTemplate", "metadata", "annotations", "containers", "initContainers"}


@dataclass(frozen=True)
class Unread:
    """`owner` is its container, workload or service. `value` is None when we cannot see what sets it."""

    owner: str
    name: str
    value: str | None = field(repr=False)
    source: Origin
    secret: bool = False
    is_a_variable: bool = False


def _is_named_like_a_timer(name: str) -> bool:
    return name in _PROBE_COUNTS or any(map(_TIMER_WORD.fullmatch, words_of(name)))


def _is_a_timer(name: str, value: str) -> bool:
    """A text, a name or an address is none, whatever it is called."""
    text = value.strip().lower()
    if _is_named_like_a_timer(name):
        return bool(_NUMBER.fullmatch(text) or _DURATION.fullmatch(text) or text in _OFF)
    return bool(_DURATION.fullmatch(text) and not _MILLI_UNITS.fullmatch(text) and not looks_secret(name))


def unread_variables(owner: str, environment: Environment, mapped: Names[str]) -> Iterator[Unread]:
    for name, variable in environment.items():
        if name in mapped:
            continue
        if variable.value is None or variable.unresolved:
            if _is_named_like_a_timer(name) and _PLAIN_NAME.fullmatch(name):  # A stray line of a key is no name.
                yield Unread(owner, name, None, variable.source, is_a_variable=True)
        elif _is_a_timer(name, variable.value):
            secret = variable.secret or any(map(looks_secret, (name, *variable.filled_from)))
            yield Unread(owner, name, variable.value.strip(), variable.source, secret, is_a_variable=True)


def unread_fields(owner: str, tree: Any) -> Iterator[Unread]:
    left: list[tuple[str, tuple[str, ...], Any]] = [(str(owner), (), tree)]
    while left:
        owner, path, node = left.pop()
        if path[-1:] in (("args",), ("command",), ("entrypoint",)):
            yield from _options_in(owner, node)
        elif isinstance(node, Scalar) and path and _is_a_timer(path[-1], node):
            name = ".".join(word for word in path if word not in _STRUCTURE)
            yield Unread(owner, name, str(node), node.source, looks_secret(name))
        elif isinstance(node, Mapping) and not is_a_store("", str(node.get("image") or "")):
            inner = [(owner, (*path, str(key)), each) for key, each in node.items() if key not in _ELSEWHERE]
            left += reversed(inner)
        elif isinstance(node, list):
            left += reversed([(f"{owner}/{_label(each, place)}", path, each) for place, each in enumerate(node)])


def _label(item: Any, place: int) -> str:
    return str(item.get("name", place) if isinstance(item, Mapping) else place)


def _options_in(owner: str, command: Any) -> Iterator[Unread]:
    words = [word for word in (command if isinstance(command, list) else [command]) if isinstance(word, Scalar)]
    for word, following in zip(words, [*words[1:], ""], strict=False):
        text = f"{word} {following}" if re.fullmatch(r"--[\w.-]+", word) else word
        for start in re.finditer("--", text[: len(word)]):
            if (option := _OPTION.match(text, start.start())) and _is_a_timer(option[1], option[2]):
                yield Unread(owner, option[1], option[2], word.source, looks_secret(option[1]))
