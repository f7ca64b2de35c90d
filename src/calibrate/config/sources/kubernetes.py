"""The containers, ConfigMaps and Secrets of Kubernetes manifests."""

import base64
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from calibrate.config.sources.container import Container
from calibrate.config.sources.variables import Variable, expanded
from calibrate.errors import InputError

_POD_PATHS = ((), ("template", "spec"), ("jobTemplate", "spec", "template", "spec"))


def namespace_of(document: Mapping[str, Any]) -> str:
    return str((document.get("metadata") or {}).get("namespace") or "")


def store_variables(document: Mapping[str, Any]) -> dict[str, Variable]:
    secret = document["kind"] == "Secret"
    variables = {}
    for name, value in (document.get("data") or {}).items():
        try:
            text = base64.b64decode("".join(value.split()), validate=True).decode() if secret and value else value or ""
        except ValueError:  # Encrypted, or binary: it is set, to something that we cannot see.
            text = None
        variables[name] = Variable(text, name.source, secret)
    for name, value in (document.get("stringData") or {}).items():
        variables[name] = Variable(value or "", name.source, secret)
    return variables


def pod_containers(
    path: Path, document: Mapping[str, Any], stores: Mapping[tuple[str, str, str], dict[str, Variable]]
) -> Iterator[Container]:
    def store(kind: str, reference: Mapping[str, Any]) -> dict[str, Variable] | None:
        ours = namespace_of(document)
        # A document with no namespace is applied to whichever the others name.
        named = {space: found for (k, space, name), found in stores.items() if (k, name) == (kind, reference["name"])}
        return named.get(ours, named.get("", next(iter(named.values())) if len(named) == 1 and not ours else None))

    for keys in _POD_PATHS:
        pod = document.get("spec")
        for key in keys:
            pod = pod.get(key) if isinstance(pod, dict) else None
        for spec in [*(pod.get("initContainers") or ()), *(pod.get("containers") or ())] if pod else ():
            owner = [
                namespace_of(document),
                document["kind"],
                (document.get("metadata") or {}).get("name"),
                spec["name"],
            ]
            container = Container("/".join(filter(None, owner)), path)
            for entry in spec.get("envFrom") or ():
                kind = "Secret" if "secretRef" in entry else "ConfigMap"
                reference = entry["secretRef" if kind == "Secret" else "configMapRef"]
                container.config_maps |= {reference["name"]} if kind == "ConfigMap" else set()
                if (variables := store(kind, reference)) is not None:
                    container.environment |= {(entry.get("prefix") or "") + n: v for n, v in variables.items()}
                elif kind == "Secret":
                    container.unseen.append(reference["name"])
                elif str(reference.get("optional")).lower() != "true":
                    name = reference["name"]
                    raise InputError(f"{name.source}: the ConfigMap {name} is in none of the files given; add its file")
            for entry in spec.get("env") or ():
                name, origin = entry["name"], entry.get("valueFrom")
                if not origin:
                    container.environment[name] = expanded(entry.get("value") or "", name.source, container.environment)
                    continue
                kind = "Secret" if "secretKeyRef" in origin else "ConfigMap"
                reference = origin.get("secretKeyRef") or origin.get("configMapKeyRef")
                container.config_maps |= {reference["name"]} if reference and kind == "ConfigMap" else set()
                if not reference or (variables := store(kind, reference)) is None:
                    container.environment[name] = Variable(None, name.source, kind == "Secret")
                elif reference["key"] in variables:
                    container.environment[name] = variables[reference["key"]]
                elif str(reference.get("optional")).lower() != "true":
                    raise InputError(f"{name.source}: the {kind} {reference['name']} has no key {reference['key']}")
            yield container
