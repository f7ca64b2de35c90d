"""What a job needs. It is drawn once, so a slow call is slow again when it is retried."""

from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple

from calibrate.model.distributions import Distribution, Fixed, Observed, Sampler
from calibrate.model.loaded_tree import LoadedTree
from calibrate.model.timers.timer import FALLBACK, PARALLEL, SEQUENCE

NO_TIMER = ""


class Work(NamedTuple):
    """One call. An innermost one `takes` so long, and any other does its `inner` work in that `order`.

    Work with `NO_TIMER` is a group of calls, or else time that no inner timer covers. `size` counts all its calls.
    """

    timer: str
    takes: float
    silence: float | None = None
    inner: tuple["Work", ...] = ()
    size: int = 1
    order: str = SEQUENCE

    @classmethod
    def pause(cls, seconds: float) -> "Work":
        return cls(NO_TIMER, seconds, size=0)

    @classmethod
    def group(cls, order: str, inner: Sequence["Work"]) -> "Work":
        """It takes what it does when nothing fails."""
        times = [each.takes for each in inner] or [0.0]
        takes = {SEQUENCE: sum(times), PARALLEL: max(times), FALLBACK: times[0]}[order]
        return cls(NO_TIMER, takes, None, tuple(inner), sum(each.size for each in inner), order)

    @classmethod
    def around(cls, timer: str, inner: Sequence["Work"], at_least: float = 0.0) -> "Work":
        takes = sum(each.takes for each in inner)
        if at_least > takes:
            inner = [*inner, cls.pause(at_least - takes)]
        return cls(timer, max(takes, at_least), None, tuple(inner), 1 + sum(each.size for each in inner))

    def calls(self) -> Iterator["Work"]:
        """Those that it makes itself."""
        for each in self.inner:
            if each.timer:
                yield each
            else:
                yield from each.calls()


def in_order(order: str, by_timer: Sequence[Sequence[Work]]) -> list[Work]:
    """The steps of an attempt that makes these calls of each inner timer."""
    if order == FALLBACK:
        return [Work.group(order, [Work.group(SEQUENCE, calls) for calls in by_timer])]
    calls = [work for calls in by_timer for work in calls]
    return [Work.group(order, calls)] if order == PARALLEL else calls


class Draws:
    """The work of a tree's calls. A call of which nothing says what it takes is over at once."""

    def __init__(self, tree: LoadedTree, random: Random) -> None:
        self._tree, self._random = tree, random
        starts = {name: random.random() for name in tree}
        self._takes = {name: self._sampler(tree.loads[name].takes, starts[name]) for name in tree}
        self._silence = {name: self._sampler(tree.loads[name].silence, starts[name]) for name in tree}
        self._counts = {name: self._counter(tree.loads[name].calls, tree.most_calls(name)) for name in tree}

    def work(self, name: str) -> Work:
        takes = draw() if (draw := self._takes[name]) else 0.0
        if children := self._tree.children(name):
            steps = in_order(self._tree[name].order, [self.calls_of(child) for child in children])
            return Work.around(name, steps, at_least=takes)
        if draw := self._silence[name]:
            silence = draw()
            return Work(name, max(takes, silence), silence)
        return Work(name, takes)

    def calls_of(self, name: str) -> list[Work]:
        """For one attempt of the timer around it."""
        return [self.work(name) for _ in range(int(self._counts[name]()))]

    def _sampler(self, distribution: Distribution | None, start: float) -> Sampler | None:
        """The two logged values of one call stay together, as both are read from the same `start`."""
        if isinstance(distribution, Observed):
            return distribution.sampler(Random(start))
        return distribution.sampler(self._random) if distribution else None

    def _counter(self, calls: Distribution | None, most: int) -> Sampler:
        if calls is None:
            return lambda: 1
        if isinstance(calls, Fixed):  # 2.5 is 2 or 3.
            return lambda: calls.value + self._random.random()
        draw = calls.sampler(self._random)
        return lambda: min(round(draw()), most)
