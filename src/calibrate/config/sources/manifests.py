"""The environment of each container in Kubernetes manifests and Compose files."""

import base64
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

import yaml

from calibrate.config.files import read_text
from calibrate.config.sources.env_files import read_env_file
from calibrate.config.sources.variables import Variable, expanded
from calibrate.errors import InputError

_POD_PATHS = ((), ("template", "spec"), ("jobTemplate", "spec", "template", "spec"))


@dataclass
class Container:
    """`unseen` names the Secrets that it takes whole and that were not given."""

    name: str
    path: Path
    environment: dict[str, Variable] = field(default_factory=dict)
    unseen: list[str] = field(default_factory=list)
    config_maps: set[str] = field(default_factory=set)


class _Text(str):
    source = ""


class _Loader(yaml.SafeLoader):
    """Keeps every scalar as the text that was written, with its place: `off` stays off, and `0120` is not octal."""

    path: Path

    def text(self, node: yaml.ScalarNode) -> _Text:
        text = _Text(node.value)
        text.source = f"{self.path}:{node.start_mark.line + 1}"
        return text


for _tag in ("str", "int", "float", "bool", "timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.text)


def _merge_tag(loader: _Loader, node: yaml.Node) -> object:
    """Compose's `!reset` and `!override`. On the variables themselves, they are refused before this."""
    if isinstance(node, yaml.ScalarNode):
        return None if node.tag == "!reset" else loader.text(node)
    if isinstance(node, yaml.MappingNode):
        return loader.construct_mapping(node)
    return loader.construct_sequence(cast(yaml.SequenceNode, node))


for _tag in ("!reset", "!override"):
    _Loader.add_constructor(_tag, _merge_tag)


def is_manifest(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml", ".json")


def read_containers(paths: Sequence[Path]) -> list[Container]:
    """A ConfigMap or a Secret in any of the files serves containers in all of them."""
    documents = [(path, document) for path in paths for document in _documents(path)]
    stores: dict[tuple[str, str, str], dict[str, Variable]] = {}
    containers: list[Container] = []
    for reading_stores in (True, False):
        for path, document in documents:
            try:
                if reading_stores and document.get("kind") in ("ConfigMap", "Secret"):
                    stores[document["kind"], _namespace(document), document["metadata"]["name"]] = _store(document)
                elif not reading_stores:
                    containers += _pod(path, document, stores) if "kind" in document else _services(path, document)
            except (AttributeError, KeyError, TypeError, ValueError) as error:
                place = next((key.source for key in document if isinstance(key, _Text)), path)
                lacks = f": {error} is missing" if isinstance(error, KeyError) else ""
                raise InputError(f"{place}: not in the shape that Kubernetes or Compose expects{lacks}") from None
    # A ConfigMap that none of them refers to is taken for the environment of a container that was not given.
    used = {name for container in containers for name in container.config_maps}
    for (kind, _, name), variables in stores.items():
        containers += [Container(f"{kind}/{name}", paths[0], variables)] * (kind == "ConfigMap" and name not in used)
    return containers


def _documents(path: Path) -> Iterator[Mapping[str, Any]]:
    text = read_text(path)
    if found := re.search(r"^(include:|[ ]*(environment|env_file): *!)", text, re.MULTILINE):
        place, what = f"{path}:{text.count(chr(10), 0, found.start()) + 1}", found[0].strip(" :!")
        raise InputError(f"{place}: this use of `{what}` is not followed; check the output of `docker compose config`")
    documents = []
    try:
        loader = _Loader(text)
        loader.path = path
        while loader.check_data():  # type: ignore[no-untyped-call]
            documents.append(loader.get_data())
    except (yaml.YAMLError, RecursionError) as error:
        # PyYAML's own message quotes the line, which may hold a secret.
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None) or "it cannot be parsed"
        hint = "; render templates first, as with `helm template`" if "{{" in text else ""
        problem = re.sub(r"""(['"]).{2,}\1""", "...", problem)
        raise InputError(f"{path}:{mark.line + 1 if mark else 1}: not valid YAML: {problem}{hint}") from None
    if not any(isinstance(document, dict) for document in documents):
        raise InputError(f"{path}: holds no Kubernetes or Compose document")
    for document in documents:
        if isinstance(document, dict):
            items = document.get("items") if str(document.get("kind")).endswith("List") else [document]
            yield from (item for item in items or () if isinstance(item, dict))


def _namespace(document: Mapping[str, Any]) -> str:
    return str((document.get("metadata") or {}).get("namespace") or "")


def _store(document: Mapping[str, Any]) -> dict[str, Variable]:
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


def _pod(
    path: Path, document: Mapping[str, Any], stores: Mapping[tuple[str, str, str], dict[str, Variable]]
) -> Iterator[Container]:
    def store(kind: str, reference: Mapping[str, Any]) -> dict[str, Variable] | None:
        ours = _namespace(document)
        # A document with no namespace is applied to whichever the others name.
        named = {space: found for (k, space, name), found in stores.items() if (k, name) == (kind, reference["name"])}
        return named.get(ours, named.get("", next(iter(named.values())) if len(named) == 1 and not ours else None))

    for keys in _POD_PATHS:
        pod = document.get("spec")
        for key in keys:
            pod = pod.get(key) if isinstance(pod, dict) else None
        for spec in [*(pod.get("initContainers") or ()), *(pod.get("containers") or ())] if pod else ():
            owner = [_namespace(document), document["kind"], (document.get("metadata") or {}).get("name"), spec["name"]]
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


def _services(path: Path, document: Mapping[str, Any]) -> Iterator[Container]:
    beside = path.parent / ".env"
    outer = read_env_file(beside) if "services" in document and beside.is_file() else {}
    for name, service in (document.get("services") or {}).items():
        container = Container(name, path)
        if "extends" in (service := service or {}):
            raise InputError(f"{name.source}: `extends` is not followed; check the output of `docker compose config`")
        files = service.get("env_file") or []
        for entry in [files] if isinstance(files, str) else files:
            file = path.parent / (entry["path"] if isinstance(entry, dict) else entry)
            if file.exists():
                container.environment |= read_env_file(file)
            elif not (isinstance(entry, dict) and entry.get("required") == "false"):
                fix = "create it, even empty, or mark it `required: false`"
                raise InputError(
                    f"{name.source}: the env_file {file} of {name} is missing, and could set anything; {fix}"
                )
        given = service.get("environment") or {}
        for item in given:
            variable, equals, value = item.partition("=") if isinstance(given, list) else (item, "", given[item])
            if value is None or (isinstance(given, list) and not equals):  # Passed through from outside.
                container.environment[variable] = outer.get(variable, Variable(None, item.source))
            else:
                container.environment[variable] = expanded(value, item.source, outer)
        yield container
