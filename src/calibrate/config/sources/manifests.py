"""The environment of each container in Kubernetes manifests and Compose files."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from calibrate.config.sources.compose import service_containers
from calibrate.config.sources.container import Container
from calibrate.config.sources.kubernetes import namespace_of, pod_containers, store_variables
from calibrate.config.sources.variables import Variable
from calibrate.config.sources.yaml_documents import Scalar, read_documents
from calibrate.errors import InputError


def is_manifest(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml", ".json")


def read_containers(paths: Sequence[Path]) -> list[Container]:
    """A ConfigMap or a Secret in any of the files serves containers in all of them."""
    documents = [(path, document) for path in paths for document in read_documents(path)]
    stores: dict[tuple[str, str, str], dict[str, Variable]] = {}
    for path, document in documents:
        if document.get("kind") in ("ConfigMap", "Secret"):
            with _expecting_shape(path, document):
                variables = store_variables(document)
                stores[document["kind"], namespace_of(document), document["metadata"]["name"]] = variables
    containers: list[Container] = []
    for path, document in documents:
        with _expecting_shape(path, document):
            if "kind" in document:
                containers += pod_containers(path, document, stores)
            else:
                containers += service_containers(path, document)
    # A ConfigMap that none of them refers to is taken for the environment of a container that was not given.
    used = {name for container in containers for name in container.config_maps}
    for (kind, _, name), variables in stores.items():
        if kind == "ConfigMap" and name not in used:
            containers.append(Container(f"{kind}/{name}", paths[0], variables))
    return containers


@contextmanager
def _expecting_shape(path: Path, document: Mapping[str, Any]) -> Iterator[None]:
    try:
        yield
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        place = next((key.source for key in document if isinstance(key, Scalar)), path)
        lacks = f": {error} is missing" if isinstance(error, KeyError) else ""
        raise InputError(f"{place}: not in the shape that Kubernetes or Compose expects{lacks}") from None
