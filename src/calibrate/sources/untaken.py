"""A variable in a shape that we do not know, as in Helm values, must not pass for one that is not set."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from calibrate.errors import InputError
from calibrate.sources.compose.project import is_compose
from calibrate.sources.kubernetes.pods import container_specs
from calibrate.sources.kubernetes.stores import KINDS
from calibrate.sources.manifests import Manifests
from calibrate.sources.origin import Origin
from calibrate.sources.referred import Files
from calibrate.sources.variables import Environment
from calibrate.sources.yaml_documents import Scalar, Tagged

_ASSIGNED = re.compile(r"""(?:^|[\s;&'"])(\w+)=(?!"?\$+[{(]?\1\b)""")
_VALUE = r"(?i:(?:pt?)?\d[\w.]*|(?:off|none|never|true|false|unlimited)\b)"
# As an env file, YAML, JSON or a Java option would have it.
_INSIDE_A_VALUE = re.compile(rf"""(?:^|[\s;&,='"]|(?<!\$)\{{|-D)(\w++)["']?[ \t]*[=:][ \t]*["']?(?=({_VALUE}))""")
_SET_NO_VARIABLE = ("environment", "build", "labels", "healthcheck")  # Of a service, or none that we have not read.


def refuse_untaken(files: Files, manifests: Manifests, env_files: Sequence[Environment], ours: Collection[str]) -> None:
    """A mere mention is refused if no container has the variable. What looks like a value for it is, in any case."""
    of_containers = [each.environment for each in manifests.containers]
    taken = {name for environment in of_containers for name in environment}
    for name, value, source in _set_inside_values([*manifests.stores, *of_containers, *env_files], ours):
        if not any(name in each and each[name].value == value for each in (*of_containers, *env_files)):
            fix = "set it as a variable of its own, or list an env file that gives it the same value"
            raise InputError(f"{source}: {name} is set inside another value, which is not followed; {fix}")
        taken.add(name)
    for document in (each for documents in files.parsed.values() for each in documents):
        is_a_store = document.get("kind") in KINDS
        for text, is_a_name in _scalars(_not_understood(document)):
            assigned = set() if is_a_store else {text if is_a_name else "", *_ASSIGNED.findall(text)}
            for name in re.findall(r"\w+", text):
                if name in ours and name not in taken:
                    fix = "give the rendered workloads, or an env file"
                    raise InputError(f"{text.source}: {name} reaches no container in the files given; {fix}")
                if name in ours and name in assigned:
                    fix = "give the rendered workloads, with it under `env` or `environment`"
                    raise InputError(f"{text.source}: {name} is set here in a way that is not followed; {fix}")


def _set_inside_values(environments: Sequence[Environment], ours: Collection[str]) -> Iterator[tuple[str, str, Origin]]:
    """The name, value and place of each, as in a ConfigMap that holds the text of an env file."""
    for variable in (each for environment in environments for each in environment.values()):
        for name, value in _INSIDE_A_VALUE.findall(re.sub(r"(?m)^[ \t]*#.*", "", variable.value or "")):
            if name in ours:
                yield name, value, variable.source


def _not_understood(document: dict[str, Any]) -> Any:
    if is_compose(document):
        services = _untagged(document.get("services")) or {}
        others = [value for key, value in document.items() if key != "services" and not key.startswith("x-")]
        return others + [
            {key: value for key, value in (_untagged(service) or {}).items() if key not in _SET_NO_VARIABLE}
            for service in services.values()
        ]
    if "kind" not in document:
        return document
    understood = {id(spec.get("env")) for spec in container_specs(document)}
    return _without(document, understood)


def _untagged(node: Any) -> Any:
    if isinstance(node, Tagged):
        return None if node.tag == "!reset" else node.value
    return node


def _without(node: Any, understood: Collection[int]) -> Any:
    if isinstance(node, list):
        return [] if id(node) in understood else [_without(item, understood) for item in node]
    if isinstance(node, dict):
        return {key: _without(value, understood) for key, value in node.items() if key not in ("metadata", "status")}
    return node


def _scalars(node: Any, is_a_name: bool = False) -> Iterator[tuple[Scalar, bool]]:
    """Each with whether it names something: it is a key, or stands under `name`."""
    node = _untagged(node)
    if isinstance(node, Scalar):
        yield node, is_a_name
    elif isinstance(node, list):
        for item in node:
            yield from _scalars(item)
    elif isinstance(node, dict):
        for key, value in node.items():
            yield key, True
            yield from _scalars(value, key == "name")
