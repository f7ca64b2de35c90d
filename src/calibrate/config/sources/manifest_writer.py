"""Changing the values of variables and fields in a manifest, keeping every other character of it."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from calibrate.config.files import read_text, rewrite_text
from calibrate.config.keys import key_named
from calibrate.config.loader import Config
from calibrate.config.sources.yaml_documents import Scalar, Tagged, read_documents
from calibrate.config.timers.names import Names

_PLAIN_VALUE = re.compile(r"""(["']?)[\w.-]*\1""")


def write_into_manifest(path: Path, values: Mapping[str, object], config: Config) -> list[str]:
    """Returns the keys that were written: those whose value stands in this file as a plain number or word."""
    text, names = read_text(path), Names(config)
    assignments = list(_assignments(read_documents(path)))
    edits: dict[tuple[int, int], str] = {}
    written = []
    for key, value in values.items():
        file, _, line = config.source_of(key).rpartition(" (")[0].rpartition(":")
        name = names.of(key)
        if not file or Path(file).resolve() != path.resolve() or key_named(key).about.kind == "secret":
            continue
        word = name if name in config.bindings else name.rpartition(".")[2]
        for its_name, places, scalar in assignments:
            is_the_one = its_name == word and f"{path}:{line}" in places
            if is_the_one and (new := _edited(text[slice(*scalar.span)], word, names.written(key, value))):
                edits[scalar.span] = new
                written.append(key)
                break
    for (start, end), new in sorted(edits.items(), reverse=True):
        text = text[:start] + new + text[end:]
    if edits:
        rewrite_text(path, text)
    return written


def _edited(old: str, name: str, value: str) -> str | None:
    """None for a reference, an anchor or the like, since that would change something else too."""
    if plain := _PLAIN_VALUE.fullmatch(old):
        return f"{plain[1]}{value}{plain[1]}"
    if item := re.fullmatch(rf"""(["']?){re.escape(name)}=[\w.-]*\1""", old):
        return f"{item[1]}{name}={value}{item[1]}"
    return None


def _assignments(node: Any) -> Iterator[tuple[str, set[str], Scalar]]:
    """Each name with the places that it spans and its value: `NAME: x`, `{name: NAME, value: x}` or `- NAME=x`."""
    if isinstance(node, Tagged):
        yield from _assignments(node.value)
    elif isinstance(node, list):
        for item in node:
            if isinstance(item, Scalar):
                yield item.partition("=")[0], {item.source}, item
            yield from _assignments(item)
    elif isinstance(node, dict) and node.get("kind") != "Secret":  # Its values are encoded.
        for key, value in node.items():
            if isinstance(value, Scalar):
                yield key, {key.source, value.source}, value
            yield from _assignments(value)
        if isinstance(node.get("name"), Scalar) and isinstance(node.get("value"), Scalar):
            yield node["name"], {node["name"].source}, node["value"]
