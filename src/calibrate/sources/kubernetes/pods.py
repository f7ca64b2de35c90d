"""The containers of a workload of any kind, and the fields of theirs that are timers."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from calibrate.sources import fields
from calibrate.sources.container import Container
from calibrate.sources.kubernetes.environment import Spec, add_variables
from calibrate.sources.kubernetes.patches import identity_of
from calibrate.sources.kubernetes.pre_stop import add_pre_stop
from calibrate.sources.kubernetes.stores import Stores, namespace_of
from calibrate.sources.yaml_documents import Scalar

CONTAINER_LISTS = ("initContainers", "containers")
_NO_PODS = ("metadata", "status", "openAPIV3Schema")
_JOBS = ("Job", "CronJob", "ScaledJob")


@dataclass(frozen=True)
class _Found:
    """`keys` lead to the pod, and `around` are the mappings on the way, ending with the pod's own."""

    spec: Spec
    name: str
    keys: tuple[str, ...]
    around: tuple[Spec, ...]


def container_specs(document: Spec) -> list[Spec]:
    return [each.spec for each in _search(document, (), ())]


def pod_containers(paths: Sequence[Path], document: dict[str, Any], stores: Stores) -> Iterator[Container]:
    """Where two pods of one workload have a container of the same name, the way to each pod tells them apart."""
    found = list(_search(document, (), ()))
    namesakes = Counter(each.name for each in found)
    for each in found:
        way = [key for key in each.keys if key not in ("spec", "template")] if namesakes[each.name] > 1 else []
        container = Container("/".join(filter(None, [*identity_of(document), *way, each.name])), list(paths))
        container.in_a_pod, container.image = True, str(each.spec.get("image") or "")
        container.workload = "/".join(filter(None, identity_of(document)[1:]))
        add_variables(container, each.spec, stores, namespace_of(document))
        _add_fields(container, each, is_job=document["kind"] in _JOBS)
        yield container


def _search(node: Any, keys: tuple[str, ...], around: tuple[Spec, ...]) -> Iterator[_Found]:
    if isinstance(node, list):
        for place, item in enumerate(node):
            yield from _search(item, (*keys, str(place)), around)
    elif (
        isinstance(node, dict) and around and "image" in node and isinstance(node.get("env", node.get("envFrom")), list)
    ):
        yield _Found(node, node.get("name") or keys[-1], keys, (*around, {}))  # A step of Argo or Tekton has no pod.
    elif isinstance(node, dict):
        for key, value in node.items():
            if key in CONTAINER_LISTS and isinstance(value, list):
                specs = [spec for spec in value if spec and isinstance(spec, dict)]
                yield from (
                    _Found(spec, spec.get("name") or str(place), keys, (*around, node))
                    for place, spec in enumerate(specs)
                )
            elif key not in _NO_PODS:
                yield from _search(value, (*keys, key), (*around, node))


def _add_fields(container: Container, found: _Found, is_job: bool) -> None:
    spec, pod = found.spec, found.around[-1]
    owner = cast(Scalar, spec.get("name") or next(iter(spec)))
    container.take_field(fields.GRACE, pod, owner)
    add_pre_stop(container, (spec.get("lifecycle") or {}).get("preStop") or {}, owner)
    if probe := spec.get("livenessProbe"):
        heading = next(key for key in spec if key == "livenessProbe")
        for name in (fields.PERIOD, fields.PROBE_TIMEOUT, fields.THRESHOLD):
            container.take_field(name, probe, cast(Scalar, heading))
    if is_job and found.keys[-2:] == ("template", "spec"):
        job = found.around[-3]
        container.take_field(fields.BACKOFF_LIMIT, job, owner)
        container.take_field(fields.BACKOFF_LIMIT_PER_INDEX, job, owner)
        container.take_field(fields.JOB_DEADLINE, job, owner)
        container.take_field(fields.POD_DEADLINE, pod, owner)
