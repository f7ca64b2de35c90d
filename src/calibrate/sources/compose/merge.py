"""One Compose document as plain values, and laying it over another."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from calibrate.errors import InputError
from calibrate.sources.container import Doubt
from calibrate.sources.interpolation import interpolated
from calibrate.sources.origin import Origin
from calibrate.sources.variables import Environment, Variable
from calibrate.sources.yaml_documents import MAX_NODES, Scalar, Tagged

Tree = dict[str, Any]
Entry = tuple[str, Variable]
Removal = tuple[tuple[str, ...], Tagged]
"""The keys that lead to a `!reset` or an `!override`, which removes what earlier files have there."""


class Filled(Scalar):
    """A value with its references filled in."""

    variable: Variable


@dataclass(frozen=True)
class EnvFile:
    """Two with the same `key` count as one, at the place of the first."""

    key: str
    path: Path
    source: Origin
    required: bool
    raw: bool


class Budget:
    """Files that include or extend one another can multiply as aliases do, so a whole project has their limit."""

    def __init__(self, path: Path) -> None:
        self._path, self._left = path, MAX_NODES

    def spend(self, node: Any) -> None:
        self._left -= 1 + (len(node) // 100 if isinstance(node, str) else 0)
        if self._left < 0:
            raise InputError(f"{self._path}: with all that it refers to, over the limit of {MAX_NODES:,} YAML values")


def filled(
    node: Any, known: Environment, removals: list[Removal] | None, budget: Budget, keys: tuple[str, ...] = ()
) -> Any:
    """A copy, interpolated. Its tags go to `removals`. Under another tag, where that is None, they mean nothing."""
    budget.spend(node)

    def is_dropped(inner: Any) -> bool:
        return removals is not None and _is_reset(inner) and inner.hidden is None

    if isinstance(node, Tagged):
        if removals is not None:
            removals.append((keys, node))
        uncovers = removals is not None and _is_reset(node)
        return filled(node.hidden if uncovers else node.value, known, None, budget, keys)
    if isinstance(node, dict):
        inner = {key: filled(value, known, removals, budget, (*keys, key)) for key, value in node.items()}
        return {key: value for key, value in inner.items() if not is_dropped(node[key])}
    if isinstance(node, list):
        return [filled(item, known, None, budget, keys) for item in node if not is_dropped(item)]
    if node is None:
        return None
    variable = interpolated(node, node.source, known, node.spot)
    value = Filled(variable.value)
    if len(value) > len(node):
        budget.spend(value)
    value.source, value.variable = node.source, variable
    return value


def _is_reset(node: Any) -> bool:
    return isinstance(node, Tagged) and node.tag == "!reset"


def remove(tree: Tree, removals: list[Removal]) -> Iterator[Doubt]:
    """Compose finds no key in an `environment` that is a list, as it is once two were merged. That is a doubt."""
    for keys, tagged in removals:
        parent: Any = tree
        for key in keys[:-1]:
            parent = parent.get(key) if isinstance(parent, dict) else None
        if isinstance(parent, dict) and keys:
            parent.pop(keys[-1], None)
        elif _is_reset(tagged) and keys[-2:-1] == ("environment",) and keys[-1] in variables_in(parent):
            cause = "Compose resets a variable only in an `environment` that is one mapping, and no list"
            yield Doubt(tagged.source, f"This !reset leaves {keys[-1]} set: {cause}.", frozenset(keys[-1:]))


def merged_service(old: Tree, new: Tree) -> Tree:
    """Of the lists that Compose appends to, only these two bear on variables or timers. Others are replaced."""
    service: Tree = _merged(old, new)
    if "environment" in old and "environment" in new:
        service["environment"] = _appended(_entries(old["environment"]), _entries(new["environment"]))
    if "env_file" in old and "env_file" in new:
        service["env_file"] = old["env_file"] + new["env_file"]
    return service


def _appended(old: list[Entry], new: list[Entry]) -> list[Entry]:
    """Compose drops an entry that the list has already, even if another value stands between the two and so wins."""
    known = {(name, each.value) for name, each in old}
    merged = old + [(name, each) for name, each in new if (name, each.value) not in known]
    last = dict(old + new)  # A value that was written again takes its source from the last place.
    return [(name, last[name] if last[name].value == each.value else each) for name, each in merged]


def once_for_each_name(service: Tree) -> Tree:
    """As after each whole document."""
    if isinstance(service.get("environment"), list):
        return {**service, "environment": list(variables_in(service["environment"]).items())}
    return service


def _merged(old: Any, new: Any) -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: _merged(old.get(key), new.get(key)) for key in old | new}
    return old if new is None else new


def variables_in(environment: Any) -> dict[str, Variable]:
    """From a mapping, a list of NAME=value or a merged list of pairs. One that is passed through has no value."""
    return dict(_entries(environment))


def _entries(environment: Any) -> list[Entry]:
    if isinstance(environment, Mapping):
        return [
            (name, Variable(None, name.source) if value is None else value.variable)
            for name, value in environment.items()
        ]
    if isinstance(environment, str):
        raise TypeError
    return [item if isinstance(item, tuple) else _assignment(item) for item in environment or ()]


def outer_wins(inner: Environment, outer: Environment) -> dict[str, Variable]:
    """Except where it has only a bare name, with no value."""
    return {**outer, **inner, **{name: each for name, each in outer.items() if each.value is not None}}


def passed_through(variables: Environment, outer: Environment) -> dict[str, Variable]:
    return {name: outer.get(name, each) if each.value is None else each for name, each in variables.items()}


def _assignment(item: Filled) -> tuple[str, Variable]:
    name, equals, value = item.partition("=")
    if item.variable.unresolved and not equals:
        raise InputError(f"{item.source}: this entry needs a variable that no file gives, and could set anything")
    return name, replace(item.variable, value=value if equals else None)
