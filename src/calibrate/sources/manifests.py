"""The containers of Kubernetes manifests and Compose files, once each tool has merged its own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from calibrate.sources.compose.project import belongs_to_a_project, is_compose
from calibrate.sources.compose.services import read_services
from calibrate.sources.container import Container, Doubt
from calibrate.sources.kubernetes.patches import Workloads, identity_of, refuse_if_by_position
from calibrate.sources.kubernetes.pods import pod_containers
from calibrate.sources.kubernetes.stores import KINDS, Stores
from calibrate.sources.referred import Files, expecting_shape
from calibrate.sources.variables import Environment


@dataclass(frozen=True)
class Manifests:
    """`trees` has all that each service, workload or other document says, with its name."""

    containers: Sequence[Container]
    trees: Sequence[tuple[str, Mapping[str, Any]]]
    doubts: Sequence[Doubt]
    stores: Sequence[Environment]  # What each ConfigMap and Secret holds.


def is_manifest(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml", ".json")


def read_manifests(paths: Sequence[Path], files: Files, env_files: Mapping[Path, Environment]) -> Manifests:
    """A ConfigMap or a Secret in any of the files serves containers in all of them."""
    documents = [(path, document) for path in paths for document in files.documents(path)]
    stores, workloads = Stores(), Workloads()
    trees: list[tuple[str, Mapping[str, Any]]] = []
    for path, document in documents:
        with expecting_shape(path, document):
            if document.get("kind") in KINDS:
                stores.add(document)
            elif "kind" in document:
                workloads.add(path, document)
            elif not is_compose(document):
                refuse_if_by_position(document)
                trees.append(("", document))

    containers: list[Container] = []
    for its_paths, document in workloads.merged.values():
        with expecting_shape(its_paths[-1], document):
            containers += pod_containers(its_paths, document, stores)
            trees.append(("/".join(filter(None, identity_of(document)[1:])), document))
    of_compose = dict.fromkeys(path for path, document in documents if belongs_to_a_project(document))
    services = read_services(list(of_compose), files, env_files)
    containers += services.containers

    # A ConfigMap that none of them refers to is taken for the environment of a container that was not given.
    used = {name for container in containers for name in container.config_maps}
    for (kind, namespace, name), variables in stores.all.items():
        if kind == "ConfigMap" and name not in used:
            has_a_namesake = sum(key[::2] == (kind, name) for key in stores.all) > 1
            label = f"{namespace}/{kind}/{name}" if namespace and has_a_namesake else f"{kind}/{name}"
            containers.append(Container(label, [paths[0]], variables))
    doubts = [*workloads.doubts, *services.doubts]
    return Manifests(containers, [*trees, *services.trees.items()], doubts, list(stores.all.values()))
