"""The report of `calibrate timers`: each way that a job takes, and every limit on it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import inf
from typing import Any

from calibrate.discovery.found import Found
from calibrate.discovery.repository import Repository
from calibrate.discovery.ways import Link, Map
from calibrate.report.document import Block, Findings, Heading, Report, Table, Text
from calibrate.report.findings import places_data
from calibrate.rules.ways.words import its_attempts, its_timeout
from calibrate.sources.folder import Folder
from calibrate.sources.lookalikes import Lookalike
from calibrate.text import counted, listed
from calibrate.verdict.other_values import other_values

HEADER = ("timer", "limit", "attempts", "where")
_LEGEND = (
    "Each timer is inside the one above it; ? marks a link that the files do not prove. A `total` limit is for the "
    "whole call, and an `idle` one for a silence. After a `lease` a job runs again, and `grace` is the time to stop."
)
_MANY_SIBLINGS = 5


@dataclass(frozen=True)
class Branch:
    """`is_last` says, at each depth, whether it is the last there. One that `is_repeated` was drawn in full above."""

    timer: Found
    is_last: tuple[bool, ...]
    link: Link
    is_repeated: bool = False


def map_report(repository: Repository, *, whole: bool) -> Report:
    found = repository.map
    blocks = list(map_blocks(found, whole=whole))
    if remarks := list(_remarks(repository)):
        blocks.append(Findings(remarks))
    others = other_values(repository) if whole else []
    if others:
        blocks += [Heading("Other values that look like timers"), values_table(others)]
    closing = f"It looked at {looked_at(found)}."
    if not whole:
        closing += " --all lists every timer, and other values that look like one."
    blocks.append(Text(closing))
    judged = counted(len(found.judged), "timer")
    title = f"{judged} on the way of a model call or a queued job, of {len(found.timers):,} found"
    unjudged = [{"source": str(each.place), "name": each.name, "value": each.value} for each in others]
    return Report(title, blocks, {**map_data(found, repository.folder), "unjudged": unjudged})


def _remarks(repository: Repository) -> Iterator[tuple[str, str, list[str]]]:
    for name, reason in sorted(repository.folder.not_read.items()):
        yield "NOT READ", name, [f"{reason}."]
    for name, note in sorted(repository.folder.notes.items()):
        yield "NOTE", f"{name} {note}", []
    for name in repository.corrections.unmatched:
        yield "ERROR", f"[timers.{name}] corrects no timer that was found", []


def looked_at(found: Map) -> str:
    return listed([counted(count, noun) for noun, count in found.looked_at.items()])


def values_table(values: Sequence[Lookalike]) -> Table:
    return Table(("name", "value", "where"), [(each.name, each.value, each.place.place) for each in values])


def map_blocks(found: Map, *, whole: bool) -> Iterator[Block]:
    if rows := [_row(each) for each in branches(found, whole=whole)]:
        yield Table(HEADER, rows)
        yield Text(_LEGEND)
    unjudged = [each for each in found.timers if not found.is_judged(each)]
    if whole and unjudged:
        yield Heading("On no such way, or ignored")
        yield Table(HEADER, [_row(Branch(each, (), Link())) for each in unjudged])


def branches(found: Map, *, whole: bool) -> list[Branch]:
    """The rows of the tree. Unless `whole`, a bare job is left out where it has many siblings."""
    children_of = _children(found)
    drawn: set[Found] = set()

    def draw(timer: Found, is_last: tuple[bool, ...], link: Link) -> Iterator[Branch]:
        children = children_of[timer]
        if children and timer in drawn:
            yield Branch(timer, is_last, link, is_repeated=True)
            return
        yield Branch(timer, is_last, link)
        drawn.add(timer)
        if not whole and len(children) > _MANY_SIBLINGS:
            telling = [(child, to_child) for child, to_child in children if children_of[child] or not _is_bare(child)]
            children = telling or children[:1]
        for number, (child, to_child) in enumerate(children, 1):
            yield from draw(child, (*is_last, number == len(children)), to_child)

    outermost = [each for each in found.timers if each in children_of and not any(found.around(each))]
    return [branch for timer in outermost for branch in draw(timer, (), Link())]


def _children(found: Map) -> dict[Found, list[tuple[Found, Link]]]:
    """For each timer on a way, those that are next inside it."""
    children: dict[Found, list[tuple[Found, Link]]] = {each: [] for each in found.ways_of}
    for timer in found.timers:
        for outer, link in found.around(timer):
            children[outer].append((timer, link))
    return children


def _is_bare(timer: Found) -> bool:
    return not (timer.written or timer.timer.timeout or timer.timer.quirks.is_client)


def limit_of(timer: Found) -> str:
    remarks: list[str] = []
    if timer.timer.timeout is not None:
        remarks.append(timer.timer.kind)
        if "timeout" in timer.defaulted:
            remarks.append("default")
    if timer.limit.ignored:
        remarks.append("no effect")
    if timer.left_out:
        remarks.append("ignored")
    return f"{its_timeout(timer)} {', '.join(remarks)}".strip()


def _row(branch: Branch) -> tuple[str, ...]:
    timer = branch.timer
    where = "as above" if branch.is_repeated else timer.places[0].place
    return _stem(branch) + timer.name, limit_of(timer), its_attempts(timer), where


def _stem(branch: Branch) -> str:
    """The lines of the tree that lead to its name."""
    if not branch.is_last:
        return ""
    *ancestors, is_last = branch.is_last
    trunk = "".join("   " if has_ended else "│  " for has_ended in ancestors)
    fork = "└" if is_last else "├"
    twig = "─" if branch.link.is_shown else "?"
    return f"{trunk}{fork}{twig} "


def map_data(found: Map, folder: Folder) -> dict[str, Any]:
    return {
        "timers": [_timer_data(each, found) for each in found.timers],
        "not_read": [{"file": name, "reason": reason} for name, reason in sorted(folder.not_read.items())],
    }


def _timer_data(timer: Found, found: Map) -> dict[str, Any]:
    return {
        "name": timer.name,
        "judged": found.is_judged(timer),
        "preset": timer.timer.preset,
        "kind": timer.timer.kind,
        "timeout_s": None if "timeout" in timer.unknown else timer.timer.timeout,
        "attempts": _attempts_data(timer),
        "unknown": sorted(timer.unknown),
        "defaulted": timer.defaulted,
        "places": places_data(timer.places),
        "inside": [_link_data(outer, link) for outer, link in found.around(timer)],
    }


def _attempts_data(timer: Found) -> int | None:
    if timer.timer.most_attempts == inf or "attempts" in timer.unknown:
        return None
    return int(timer.timer.most_attempts)


def _link_data(outer: Found, link: Link) -> dict[str, Any]:
    return {
        "name": outer.name,
        "link": "shown" if link.is_shown else "likely",
        "places": places_data(link.places or outer.places[-1:]),
    }
