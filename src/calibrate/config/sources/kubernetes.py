"""The containers, ConfigMaps and Secrets of Kubernetes manifests."""

import base64
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, cast

from calibrate.config.sources.container import Container
from calibrate.config.sources.variables import Variable, expanded
from calibrate.config.sources.yaml_documents import Scalar
from calibrate.config.timers import fields
from calibrate.errors import InputError

_POD_PATHS = ((), ("template", "spec"), ("jobTemplate", "spec", "template", "spec"))
Spec = Mapping[str, Any]
Stores = Mapping[tuple[str, str, str], dict[str, Variable]]
"""The variables of each ConfigMap and Secret, by its kind, namespace and name."""


def namespace_of(document: Mapping[str, Any]) -> str:
    return str((document.get("metadata") or {}).get("namespace") or "")


def store_variables(document: Mapping[str, Any]) -> dict[str, Variable]:
    secret = document["kind"] == "Secret"
    variables = {}
    for name, value in (document.get("data") or {}).items():
        text = value or ""
        if secret and text:
            text = _decoded(text)
        variables[name] = Variable(text, name.source, secret)
    for name, value in (document.get("stringData") or {}).items():
        variables[name] = Variable(value or "", name.source, secret)
    return variables


def _decoded(value: str) -> str | None:
    try:
        return base64.b64decode("".join(value.split()), validate=True).decode()
    except ValueError:  # Encrypted, or binary: it is set, to something that we cannot see.
        return None


def pod_containers(path: Path, document: Mapping[str, Any], stores: Stores) -> Iterator[Container]:
    for pod, spec in _container_specs(document):
        namespace = namespace_of(document)
        workload = (document.get("metadata") or {}).get("name")
        container = Container("/".join(filter(None, [namespace, document["kind"], workload, spec["name"]])), path)
        for entry in spec.get("envFrom") or ():
            _add_env_from(container, entry, stores, namespace)
        for entry in spec.get("env") or ():
            _add_env(container, entry, stores, namespace)
        _add_fields(container, document, pod, spec)
        yield container


def _add_fields(container: Container, document: Spec, pod: Spec, spec: Spec) -> None:
    owner = spec["name"]
    container.take_field(fields.GRACE, pod.get(fields.GRACE), owner)
    container.take_field(fields.PRE_STOP, _pre_stop_sleep((spec.get("lifecycle") or {}).get("preStop") or {}), owner)
    if probe := spec.get("livenessProbe"):
        heading = next(key for key in spec if key == "livenessProbe")
        for name in (fields.PERIOD, fields.PROBE_TIMEOUT, fields.THRESHOLD):
            container.take_field(name, probe.get(name.partition(".")[2]), cast(Scalar, heading))
    if document["kind"] in ("Job", "CronJob"):
        job = document["spec"]["jobTemplate"]["spec"] if document["kind"] == "CronJob" else document["spec"]
        container.take_field(fields.BACKOFF_LIMIT, job.get(fields.BACKOFF_LIMIT), owner)
        container.take_field(fields.JOB_DEADLINE, job.get(fields.JOB_DEADLINE), owner)
        container.take_field(fields.POD_DEADLINE, pod.get(fields.JOB_DEADLINE), owner)


def _pre_stop_sleep(hook: Spec) -> object:
    command = " ".join(map(str, (hook.get("exec") or {}).get("command") or ()))
    sleep = re.search(r"\bsleep (\d+[smh]?)\b", command)
    return sleep[1] if sleep else (hook.get("sleep") or {}).get("seconds")


def _container_specs(document: Spec) -> Iterator[tuple[Spec, Spec]]:
    """Each with the spec of its pod."""
    for keys in _POD_PATHS:
        pod = document.get("spec")
        for key in keys:
            pod = pod.get(key) if isinstance(pod, dict) else None
        if pod:
            specs = [*(pod.get("initContainers") or ()), *(pod.get("containers") or ())]
            yield from ((pod, spec) for spec in specs)


def _find_store(stores: Stores, kind: str, namespace: str, name: str) -> dict[str, Variable] | None:
    """A document with no namespace is applied to whichever the others name."""
    by_namespace = {
        its_namespace: variables
        for (its_kind, its_namespace, its_name), variables in stores.items()
        if (its_kind, its_name) == (kind, name)
    }
    if namespace in by_namespace:
        return by_namespace[namespace]
    if not namespace and len(by_namespace) == 1:
        return next(iter(by_namespace.values()))
    return by_namespace.get("")


def _add_env_from(container: Container, entry: Mapping[str, Any], stores: Stores, namespace: str) -> None:
    if "secretRef" in entry:
        kind, reference = "Secret", entry["secretRef"]
    else:
        kind, reference = "ConfigMap", entry["configMapRef"]
        container.config_maps.add(reference["name"])
    name = reference["name"]
    variables = _find_store(stores, kind, namespace, name)
    if variables is not None:
        prefix = entry.get("prefix") or ""
        container.environment |= {prefix + key: variable for key, variable in variables.items()}
    elif kind == "Secret":
        container.unseen.append(name)
    elif not _is_optional(reference):
        raise InputError(f"{name.source}: the ConfigMap {name} is in none of the files given; add its file")


def _add_env(container: Container, entry: Mapping[str, Any], stores: Stores, namespace: str) -> None:
    name, origin = entry["name"], entry.get("valueFrom")
    if not origin:
        container.environment[name] = expanded(entry.get("value") or "", name.source, container.environment)
        return
    kind = "Secret" if "secretKeyRef" in origin else "ConfigMap"
    reference = origin.get("secretKeyRef") or origin.get("configMapKeyRef")
    if reference and kind == "ConfigMap":
        container.config_maps.add(reference["name"])
    variables = _find_store(stores, kind, namespace, reference["name"]) if reference else None
    if variables is None:
        container.environment[name] = Variable(None, name.source, secret=kind == "Secret")
    elif reference["key"] in variables:
        container.environment[name] = variables[reference["key"]]
    elif not _is_optional(reference):
        raise InputError(f"{name.source}: the {kind} {reference['name']} has no key {reference['key']}")


def _is_optional(reference: Mapping[str, Any]) -> bool:
    return str(reference.get("optional")).lower() == "true"
