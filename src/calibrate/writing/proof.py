"""Comparing a deployment with itself as it would be after a write. Only the values that were named may differ."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from math import isclose
from typing import Any

from calibrate.model.deployment import Deployment
from calibrate.model.keys import differences, value_of, with_its_rival
from calibrate.model.names import Names
from calibrate.model.sources import Sources
from calibrate.sources.container import Container
from calibrate.sources.origin import Origin
from calibrate.sources.variables import Environment

_ROUNDING_S = 0.5  # A field of a manifest takes whole seconds or periods, and is rounded up.


def objections(
    before: Sources, after: Sources, chosen: Sequence[Deployment], values: Mapping[str, Any]
) -> Iterator[str]:
    """Each begins with the place to edit by hand."""
    names = Names(chosen[0].config)
    where = "; ".join(f"{_place_of(key, chosen[0])}: {names.setting(key, value)}" for key, value in values.items())
    fresh = {each.name: each for each in after.deployments}
    for old in chosen:
        new = fresh.get(old.name, after.deployments[0])
        for key, value in values.items():
            if not _has(new, key, value):
                setting = Names(new.config).setting(key, value)
                yield f"{_place_of(key, new)}: that would still decide; set {setting} there by hand"
    written = {names.of(key) for key in values}
    if "unseen" not in after.plan.waive:
        yield from (f"{each.source}: {each.message}" for each in after.caveats if each.variables & written)
    if others := list(dict.fromkeys(_other_changes(before, after, {each.name for each in chosen}, values, written))):
        yield f"{where}. That would also change {', '.join(others[:5])}; give it a value of its own by hand"


def _place_of(key: str, deployment: Deployment) -> Origin:
    variable = deployment.config.variables.get(key)
    if variable:
        return variable.spot.place if variable.spot else variable.source
    return deployment.config.sources.get(key, Origin(label="the TOML file"))


def _has(deployment: Deployment, key: str, value: Any) -> bool:
    config = deployment.config
    read = value_of(config.settings, key)
    if not isinstance(read, float) or value is None:
        return bool(read == value)
    if Names(config).is_a_field(key):
        return bool(read >= value - _ROUNDING_S)
    return isclose(read, value, abs_tol=1e-6)


def _other_changes(
    before: Sources, after: Sources, chosen: Collection[str], keys: Collection[str], written: Collection[str]
) -> Iterator[str]:
    for old, new in zip(before.deployments, after.deployments, strict=False):
        meant = {"supervisor", *(keys if old.name in chosen else ())}
        for key in differences(new.config.settings, old.config.settings):
            if meant.isdisjoint(with_its_rival(key)) and not key.endswith(".logged_under"):
                yield _of(old.name, Names(old.config).of(key))
        if not before.containers:
            yield from (name for name in _changed(old.environment or {}, new.environment or {}) if name not in written)
    parts = [part for each in before.deployments if each.name in chosen for part in each.containers]
    pods = set(map(_pod_of, parts))
    for was, now in zip(before.containers, after.containers, strict=False):
        variables, fields = _changed(was.environment, now.environment), _changed(was.fields, now.fields)
        if was in parts:
            variables = [name for name in variables if name not in written]
        if _pod_of(was) in pods:  # A pod has one grace period for all its containers.
            fields = [name for name in fields if name not in written]
        rest = [key for key in was.rest if was.rest[key] != now.rest.get(key)]
        yield from (_of(was.name, name) for name in (*variables, *fields, *rest))


def _changed(old: Environment, new: Environment) -> list[str]:
    return [name for name in {**old, **new} if name not in old or name not in new or old[name].value != new[name].value]


def _pod_of(container: Container) -> str:
    return container.name.rpartition("/")[0] if container.in_a_pod else container.name


def _of(owner: str, name: str) -> str:
    return f"{name} of {owner}" if owner else name
