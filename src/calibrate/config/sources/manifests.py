"""The environment of each container in Kubernetes manifests and Compose files."""

from collections.abc import Sequence
from pathlib import Path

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
    containers: list[Container] = []
    for reading_stores in (True, False):
        for path, document in documents:
            try:
                if reading_stores and document.get("kind") in ("ConfigMap", "Secret"):
                    stores[document["kind"], namespace_of(document), document["metadata"]["name"]] = store_variables(
                        document
                    )
                elif not reading_stores:
                    containers += (
                        pod_containers(path, document, stores)
                        if "kind" in document
                        else service_containers(path, document)
                    )
            except (AttributeError, KeyError, TypeError, ValueError) as error:
                place = next((key.source for key in document if isinstance(key, Scalar)), path)
                lacks = f": {error} is missing" if isinstance(error, KeyError) else ""
                raise InputError(f"{place}: not in the shape that Kubernetes or Compose expects{lacks}") from None
    # A ConfigMap that none of them refers to is taken for the environment of a container that was not given.
    used = {name for container in containers for name in container.config_maps}
    for (kind, _, name), variables in stores.items():
        containers += [Container(f"{kind}/{name}", paths[0], variables)] * (kind == "ConfigMap" and name not in used)
    return containers
