"""Changing the values of variables and fields in a manifest, keeping every other character of it."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import yaml

from calibrate.config.files import read_text, replace_text
from calibrate.config.keys import key_named
from calibrate.config.loader import Config
from calibrate.config.timers.names import Names

_PLAIN_VALUE = re.compile(r"""(["']?)[\w.-]*\1""")


def write_into_manifest(path: Path, values: Mapping[str, object], config: Config) -> list[str]:
    """Returns the keys that were written: those whose value stands in this file as a plain number or word."""
    text, names = read_text(path), Names(config)
    nodes = [
        node for document in yaml.compose_all(text, yaml.SafeLoader) if document for node in _assignments(document)
    ]
    edits: dict[tuple[int, int], str] = {}
    written = []
    for key, value in values.items():
        file, _, line = config.source_of(key).rpartition(" (")[0].rpartition(":")
        name = names.of(key)
        if not file or Path(file).resolve() != path.resolve() or key_named(key).about.kind == "secret":
            continue
        word = name if name in config.bindings else name.rpartition(".")[2]
        for its_name, lines, node in nodes:
            span = node.start_mark.index, node.end_mark.index
            if (
                its_name == word
                and int(line) in lines
                and (new := _edited(text[span[0] : span[1]], word, names.written(key, value)))
            ):
                edits[span] = new
                written.append(key)
                break
    for (start, end), new in sorted(edits.items(), reverse=True):
        text = text[:start] + new + text[end:]
    if edits:
        replace_text(path, text)
    return written


def _edited(old: str, name: str, value: str) -> str | None:
    """None for a reference, an anchor or the like, since that would change something else too."""
    if plain := _PLAIN_VALUE.fullmatch(old):
        return f"{plain[1]}{value}{plain[1]}"
    if item := re.fullmatch(rf"""(["']?){re.escape(name)}=[\w.-]*\1""", old):
        return f"{item[1]}{name}={value}{item[1]}"
    return None


def _assignments(document: yaml.Node) -> Iterator[tuple[str, set[int], yaml.ScalarNode]]:
    """Each name with the lines that it spans and its value: `NAME: x`, `{name: NAME, value: x}` or `- NAME=x`."""
    left, seen = [document], set()
    while left:
        node = left.pop()
        if id(node) in seen:
            continue
        seen.add(id(node))
        if isinstance(node, yaml.SequenceNode):
            left += node.value
            for item in node.value:
                if isinstance(item, yaml.ScalarNode):
                    yield item.value.partition("=")[0], _lines(item), item
        elif isinstance(node, yaml.MappingNode):
            scalars = [(key, value) for key, value in node.value if isinstance(value, yaml.ScalarNode)]
            by_key = {str(key.value): (key, value) for key, value in scalars}
            if by_key.get("kind") and by_key["kind"][1].value == "Secret":  # Its values are encoded.
                continue
            left += [value for _, value in node.value]
            yield from ((str(key.value), _lines(key, value), value) for key, value in scalars)
            if by_key.keys() >= {"name", "value"}:
                yield by_key["name"][1].value, _lines(by_key["name"][1]), by_key["value"][1]


def _lines(*nodes: yaml.Node) -> set[int]:
    return {node.start_mark.line + 1 for node in nodes}
