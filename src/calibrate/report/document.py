"""A report as a list of blocks, and its forms as terminal text and as Markdown. Blocks hold plain text."""

import json
import re
import shutil
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from calibrate.text import printable

# An underscore inside a word is no markup, and would make every setting's name hard to read.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])|^[#+-]|(?<=:)/(?=/)|(?<=www)\.|@")


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Lines:
    """Shown as they are, in a fixed-width font."""

    lines: Sequence[str]


@dataclass(frozen=True)
class Decisions:
    """What a report leads with. Each row is a label such as CHANGE, its subject, and what there is to say."""

    rows: Sequence[tuple[str, str, str]]


@dataclass(frozen=True)
class Findings:
    """Each row is a label such as ERROR, what happens, and the lines that say where and why."""

    rows: Sequence[tuple[str, str, Sequence[str]]]


@dataclass(frozen=True)
class Changes:
    """Each row is a place, a name, and how its value changes."""

    label: str
    rows: Sequence[tuple[str, str, str]]


Block = Heading | Text | Bullets | Table | Lines | Decisions | Findings | Changes
_BLANK = "\u2800"  # It stands in for the spaces at the start of a cell, which tabulate would drop.


@dataclass(frozen=True)
class Report:
    title: str
    blocks: Sequence[Block]
    data: Mapping[str, Any]
    banner: tuple[str, str] | None = None  # In a terminal it takes the place of the title: at the left and the right.

    def render(self, form: str) -> str:
        if form == "json":
            return json.dumps(self.data, indent=2, allow_nan=False)
        if form == "markdown":
            return "\n\n".join([f"## {_escaped(self.title)}", *map(_markdown, self.blocks)])
        return f"{self._first_line()}\n\n{as_text(self.blocks)}".rstrip()

    def _first_line(self) -> str:
        if self.banner is None:
            return printable(self.title)
        left, right = map(printable, self.banner)
        return f"{left}  {right.rjust(min(_width(), 100) - len(left) - 2)}"


def _width() -> int:
    return min(max(shutil.get_terminal_size((120, 0)).columns, 60), 120)


def as_text(blocks: Sequence[Block]) -> str:
    return "".join(
        _text(block, _width()) + ("\n" if isinstance(block, Heading) else "\n\n") for block in blocks
    ).rstrip()


def _text(block: Block, width: int) -> str:
    def wrapped(text: str, first: str = "") -> str:
        wrapper = textwrap.TextWrapper(width, first, " " * len(first), break_long_words=False, break_on_hyphens=False)
        return wrapper.fill(printable(text))

    match block:
        case Heading():
            return wrapped(block.text + ":")
        case Text():
            return wrapped(block.text)
        case Bullets():
            return "\n".join(wrapped(item, "  - ") for item in block.items)
        case Table():
            rows = [[_indented(printable(cell), _BLANK) for cell in row] for row in block.rows]
            table = _tabulated(rows, [printable(name) for name in block.header], "simple")
            return textwrap.indent(table.replace(_BLANK, " "), "  ")
        case Findings():
            indent = max(len(label) for label, _, _ in block.rows) + 2
            said = []
            for label, headline, below in block.rows:
                said += [wrapped(headline, label.ljust(indent)), *(wrapped(each, " " * indent) for each in below)]
            return "\n".join(said)
        case Changes():
            rows = [[block.label if n == 0 else "", *map(printable, row)] for n, row in enumerate(block.rows)]
            return _tabulated(rows, (), "plain")
        case Lines():
            return "\n".join("  " + printable(line) for line in block.lines)
        case Decisions():
            label_width = max(len(label) for label, _, _ in block.rows) + 2
            lines = [(label.ljust(label_width), f"{subject}: {text}") for label, subject, text in block.rows]
            return "\n".join(wrapped(text.removesuffix(": "), label) for label, text in lines)


def _tabulated(rows: Sequence[Sequence[str]], header: Sequence[str], style: str) -> str:
    from tabulate import tabulate  # It is slow to import, and a summary has no table.

    return tabulate(rows, header, style, disable_numparse=True)


def _indented(cell: str, space: str) -> str:
    return space * (len(cell) - len(cell.lstrip(" "))) + cell.lstrip(" ")


def _escaped(text: str) -> str:
    # A backslash does not keep GitHub from reading "@name" as a mention; a joiner after the sign does.
    return _MARKUP.sub(lambda found: "@&#8288;" if found[0] == "@" else "\\" + found[0], printable(text))


def _markdown(block: Block) -> str:
    match block:
        case Heading():
            return f"### {_escaped(block.text)}"
        case Text():
            return _escaped(block.text)
        case Bullets():
            return "\n".join(f"- {_escaped(item)}" for item in block.items)
        case Decisions():
            lines = [f"- **{label}** {_escaped(f'{subject}: {text}')}" for label, subject, text in block.rows]
            return "\n".join(line.removesuffix(": ") for line in lines)
        case Table():
            rows = [[_indented(_escaped(cell), "&ensp;") for cell in row] for row in block.rows]
            return _tabulated(rows, [_escaped(name) for name in block.header], "github")
        case Findings():
            items = [
                [f"- **{label}** {_escaped(headline)}", *map(_escaped, below)] for label, headline, below in block.rows
            ]
            return "\n".join("\\\n  ".join(item) for item in items)
        case Changes():
            return _markdown(Table((block.label, "name", "change"), block.rows))
        case Lines():
            text = "\n".join(map(printable, block.lines))
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
            return f"{fence}text\n{text}\n{fence}"
