"""A way: some work, and every limit around it, from the inside out."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from calibrate.discovery.found import Found
from calibrate.model.distributions import parse_distribution
from calibrate.model.references import REFERENCES
from calibrate.sources.origin import Origin


@dataclass(frozen=True)
class Link:
    """Why one thing is taken to be inside another. One that is not `is_shown` is likely."""

    is_shown: bool = True
    places: tuple[Origin, ...] = ()

    def __add__(self, other: "Link") -> "Link":
        if other is SHOWN:
            return self
        return Link(self.is_shown and other.is_shown, self.places + other.places)


SHOWN, LIKELY = Link(), Link(is_shown=False)


@dataclass(frozen=True)
class Step:
    """`link` leads to its timer from the step before."""

    timer: Found
    link: Link


@dataclass(frozen=True)
class Work:
    """A call of a model, a queued job of which nothing is known, or a request that only a proxy's log shows.

    `names` lead to the function that does it. `models` are those that it asks, where the code names them all.
    """

    kind: Literal["model", "job", "request"]
    names: tuple[str, ...]
    place: Origin
    is_certain: bool = True
    streams: bool = False
    models: tuple[str, ...] = field(default=(), compare=False)


@dataclass(frozen=True)
class Answer:
    """What a proxy sees of a request. `streams` is None where the code does not show it."""

    streams: bool | None = None
    sends_keep_alives: bool = False
    blocks_its_loop: bool = False
    route: str = field(default="", compare=False)  # Of its handler, where that is known.


@dataclass(frozen=True)
class Way:
    """`open_link` leads on from the last step. `functions` are those that it passes through.

    `service` has the deployment and the name of what runs it. With no `answer`, no request waits for it.
    """

    work: Work
    steps: tuple[Step, ...] = ()
    open_link: Link = SHOWN
    service: tuple[str, str] = ("", "")
    answer: Answer | None = None
    functions: frozenset[str] = frozenset()
    measured: frozenset[str] = frozenset()  # The timers whose need is shown by logs or a declared workload, by name.

    @cached_property
    def reference(self) -> str:
        """The reference workload that the user has picked for it, if any."""
        picked = [each.load.takes for each in self.timers if each.load.takes]
        return next((name for name in REFERENCES if picked and parse_distribution(name) == picked[0]), "")

    def through(self, link: Link) -> "Way":
        return self.inside((), link)

    def inside(self, timers: Iterable[Found], link: Link = SHOWN) -> "Way":
        steps, link = self.steps, self.open_link + link
        for timer in timers:
            doubt = LIKELY if timer.is_one_of_several else SHOWN
            steps += (Step(timer, link + doubt if steps else link),)
            link = doubt
        return Way(self.work, steps, link, self.service, self.answer, self.functions)

    def without(self, timers: Collection[Found]) -> "Way":
        steps, link = [], Link()
        for step in self.steps:
            link += step.link
            if step.timer not in timers:
                steps.append(Step(step.timer, link))
                link = Link()
        return replace(self, steps=tuple(steps))

    @cached_property
    def timers(self) -> tuple[Found, ...]:
        return tuple(step.timer for step in self.steps)

    def link(self, inner: Found | None, outer: Found) -> Link:
        """From one of its timers, or from its work, to one further out."""
        start = self.timers.index(inner) + 1 if inner else 0
        links = [step.link for step in self.steps[start : self.timers.index(outer) + 1]]
        return sum(links, Link(bool(inner) or self.work.is_certain))

    def within(self, outer: Found) -> tuple[Found, ...]:
        return self.timers[: self.timers.index(outer)]


@dataclass(frozen=True)
class Map:
    """`timers` are all that were found, also those on no way. `looked_at` counts the files of each kind."""

    timers: Sequence[Found]
    ways: Sequence[Way]
    looked_at: Mapping[str, int] = field(default_factory=dict)
    allowed: float = 0.01  # The share of healthy work that a limit may cut off.

    @cached_property
    def named(self) -> Mapping[str, Found]:
        return {each.name: each for each in self.timers}

    @cached_property
    def judged(self) -> Sequence[Found]:
        return [each for each in self.timers if self.is_judged(each)]

    def unmeasured(self, timer: Found) -> list[Way]:
        return [way for way in self.ways_of[timer] if timer.name not in way.measured]

    @cached_property
    def ways_of(self) -> Mapping[Found, Sequence[Way]]:
        found: dict[Found, list[Way]] = {}
        for way in self.ways:
            for timer in way.timers:
                found.setdefault(timer, []).append(way)
        return found

    def namesakes(self, work: Work) -> Sequence[Way]:
        """The ways from every function that has the names of this one, in any file."""
        return self._by_names.get(work.names, ())

    @cached_property
    def _by_names(self) -> Mapping[tuple[str, ...], Sequence[Way]]:
        found: dict[tuple[str, ...], list[Way]] = {}
        for way in self.ways:
            found.setdefault(way.work.names, []).append(way)
        return found

    def is_judged(self, timer: Found) -> bool:
        return timer in self.ways_of and not timer.left_out

    def around(self, timer: Found) -> Iterator[tuple[Found, Link]]:
        """Each timer that is next around it on some way, with the best link to that."""
        best: dict[Found, Link] = {}
        for way in self.ways_of.get(timer, ()):
            if timer is not way.timers[-1]:
                step = way.steps[way.timers.index(timer) + 1]
                if step.timer not in best or step.link.is_shown > best[step.timer].is_shown:
                    best[step.timer] = step.link
        return iter(best.items())

    def with_timers(self, new: Mapping[Found, Found]) -> "Map":
        if not new:
            return self

        def renewed(way: Way) -> Way:
            if new.keys().isdisjoint(way.timers):
                return way
            return replace(way, steps=tuple(Step(new.get(step.timer, step.timer), step.link) for step in way.steps))

        return replace(self, timers=[new.get(each, each) for each in self.timers], ways=list(map(renewed, self.ways)))
