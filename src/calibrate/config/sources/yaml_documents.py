"""The documents of a YAML file, with the place of every scalar."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, cast

import yaml

from calibrate.config.files import read_text
from calibrate.errors import InputError


class Scalar(str):
    source = ""


class _Loader(yaml.SafeLoader):
    """Keeps every scalar as the text that was written, with its place: `off` stays off, and `0120` is not octal."""

    path: Path

    def text(self, node: yaml.ScalarNode) -> Scalar:
        text = Scalar(node.value)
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


def read_documents(path: Path) -> Iterator[Mapping[str, Any]]:
    text = read_text(path)
    if found := re.search(r"^(include:|[ ]*(environment|env_file): *!)", text, re.MULTILINE):
        line = text.count("\n", 0, found.start()) + 1
        what = found[0].strip(" :!")
        raise InputError(
            f"{path}:{line}: this use of `{what}` is not followed; check the output of `docker compose config`"
        )
    documents = []
    try:
        loader = _Loader(text)
        loader.path = path
        while loader.check_data():  # type: ignore[no-untyped-call]
            documents.append(loader.get_data())
    except (yaml.YAMLError, RecursionError) as error:
        # PyYAML's own message quotes the line, which may hold a secret.
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or "it cannot be parsed"
        hint = "; render templates first, as with `helm template`" if "{{" in text else ""
        problem = re.sub(r"""(['"]).{2,}\1""", "...", problem)
        raise InputError(f"{path}:{mark.line + 1 if mark else 1}: not valid YAML: {problem}{hint}") from None
    if not any(isinstance(document, dict) for document in documents):
        raise InputError(f"{path}: holds no Kubernetes or Compose document")
    for document in documents:
        if isinstance(document, dict):
            items = document.get("items") if str(document.get("kind")).endswith("List") else [document]
            yield from (item for item in items or () if isinstance(item, dict))
