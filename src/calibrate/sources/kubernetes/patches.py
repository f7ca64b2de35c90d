"""Laying a later document over an earlier one of the same name, as a strategic merge patch."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from calibrate.errors import InputError
from calibrate.sources.container import Doubt
from calibrate.sources.kubernetes.stores import namespace_of
from calibrate.sources.origin import Origin
from calibrate.sources.yaml_documents import Scalar

_MERGED_BY_NAME = ("containers", "initContainers", "env")  # Any other list that we read is replaced, as `envFrom` is.
_OF_KUSTOMIZE = {"configMapGenerator", "patches", "patchesJson6902", "replacements", "components"}


def identity_of(document: dict[str, Any]) -> tuple[str, str, str]:
    return namespace_of(document), str(document["kind"]), str((document.get("metadata") or {}).get("name") or "")


class Workloads:
    """`merged` has each resource with the files that describe it."""

    def __init__(self) -> None:
        self.merged: dict[object, tuple[list[Path], dict[str, Any]]] = {}
        self.doubts: list[Doubt] = []

    def add(self, path: Path, document: dict[str, Any]) -> None:
        if _is_an_old_revision(document):
            return
        _, kind, name = identity = identity_of(document)
        key = identity if name else id(document)  # One with no name, as under `generateName`, is never a patch.
        paths, earlier = self.merged.get(key, ([], {}))
        if _is_whole(earlier) and _is_whole(document):
            message = f"This {kind} {name} is laid over that in {paths[-1]}, though it is whole."
            self.doubts.append(Doubt(Origin(path), f"{message} If both are deployed, check each alone.", None))
        if kind == "Kustomization" and document.keys() & _OF_KUSTOMIZE:
            message = "Its generators and patches are not applied; give the output of `kubectl kustomize`."
            self.doubts.append(Doubt(Origin(path), message, None))
        self.merged[key] = [*paths, path], patched(earlier or None, document)


def _is_whole(document: dict[str, Any]) -> bool:
    """A patch has no reason to repeat the selector."""
    spec = document.get("spec")
    return isinstance(spec, dict) and "selector" in spec and "template" in spec


def _is_an_old_revision(document: dict[str, Any]) -> bool:
    """A cluster keeps a Deployment's earlier ReplicaSets, with no pods."""
    return bool(document["kind"] == "ReplicaSet" and (document.get("spec") or {}).get("replicas") == "0")


def refuse_if_by_position(document: dict[str, Any]) -> None:
    """A JSON patch can change a variable without naming it."""
    path = document.get("path")
    if "op" in document and isinstance(path, Scalar) and {"env", "envFrom", "data"} & set(path.split("/")):
        raise InputError(f"{path.source}: a JSON patch is not applied; give the output of `kubectl kustomize`")


def patched(old: Any, patch: Any, key: str = "") -> Any:
    if isinstance(old, dict) and isinstance(patch, dict) and patch.get("$patch") != "replace":
        return {
            name: patched(old.get(name), patch[name], name) if name in patch else old[name]
            for name in old | patch
            if name not in patch or not _deletes(patch[name])
        }
    if key in _MERGED_BY_NAME and isinstance(patch, list):
        items = [item for item in patch if "name" in item or "$patch" not in item]
        if len(items) < len(patch) or not all("name" in item for item in items):
            return items
        return list(_by_name(old or (), items, whole=key == "env"))
    return patch


def _by_name(old: Iterable[Any], patch: Iterable[Any], whole: bool) -> Iterable[Any]:
    """A variable is replaced `whole`, so that it has the place of the patch, and one origin."""
    items = {item.get("name"): item for item in old}
    for item in patch:
        if _deletes(item):
            items.pop(item["name"], None)
        else:
            items[item["name"]] = item if whole else patched(items.get(item["name"], {}), item)
    return items.values()


def _deletes(value: Any) -> bool:
    return value is None or (isinstance(value, dict) and value.get("$patch") == "delete")
