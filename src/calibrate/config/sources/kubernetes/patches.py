"""Laying a later document over an earlier one of the same name, as a strategic merge patch."""

from collections.abc import Iterable
from typing import Any

from calibrate.config.sources.kubernetes.stores import namespace_of

_MERGED_BY_NAME = ("containers", "initContainers", "env")  # Any other list that we read is replaced, as `envFrom` is.


def identity_of(document: dict[str, Any]) -> tuple[str, str, str]:
    return namespace_of(document), str(document["kind"]), str((document.get("metadata") or {}).get("name") or "")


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
