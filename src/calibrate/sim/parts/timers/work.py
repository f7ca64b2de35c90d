"""What a job needs. It is drawn once, so a slow call is slow again when it is retried."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from random import Random
from typing import NamedTuple

from calibrate.errors import InputError
from calibrate.model.distributions import Distribution, Fixed, Observed, Sampler
from calibrate.model.timers.tree import Tree

OWN_TIME = ""


class Work(NamedTuple):
    """One call. An innermost one `takes` so long, and any other makes its `inner` calls, one after another.

    Among those, one whose timer is `OWN_TIME` is time that no inner timer covers. `size` counts all its calls.
    """

    timer: str
    takes: float
    silence: float | None = None
    inner: tuple["Work", ...] = ()
    size: int = 1

    @classmethod
    def around(cls, timer: str, inner: Sequence["Work"], at_least: float = 0.0) -> "Work":
        takes = sum(each.takes for each in inner)
        if at_least > takes:
            inner = [*inner, Work(OWN_TIME, at_least - takes, size=0)]
        return cls(timer, max(takes, at_least), None, tuple(inner), 1 + sum(each.size for each in inner))


class Draws:
    """The work of a tree's calls. A call of which nothing says what it takes is over at once."""

    def __init__(self, tree: Tree, random: Random) -> None:
        self._random = random
        self._inner = {name: tree.children(name) for name in tree}
        starts = {name: random.random() for name in tree}
        self._takes = {name: self._sampler(tree, name, "takes", starts[name]) for name in tree}
        self._silence = {name: self._sampler(tree, name, "silence", starts[name]) for name in tree}
        self._counts = {name: self._counter(tree[name].calls, tree.most_calls(name)) for name in tree}

    def work(self, name: str) -> Work:
        takes = draw() if (draw := self._takes[name]) else 0.0
        if children := self._inner[name]:
            return Work.around(name, [work for child in children for work in self.calls_of(child)], at_least=takes)
        if draw := self._silence[name]:
            silence = draw()
            return Work(name, max(takes, silence), silence)
        return Work(name, takes)

    def calls_of(self, name: str) -> list[Work]:
        """For one attempt of the timer around it."""
        return [self.work(name) for _ in range(int(self._counts[name]()))]

    def _sampler(self, tree: Tree, name: str, key: str, start: float) -> Sampler | None:
        """The two logged values of one call stay together, as both are read from the same `start`."""
        distribution: Distribution | None = getattr(tree[name], key)
        if isinstance(distribution, Observed) and not distribution.values:
            log = Path(distribution.log)
            distribution = Observed(values=_logged(log, log.stat().st_mtime_ns, key, name, tree[name].match))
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


@lru_cache(maxsize=64)
def _logged(log: Path, changed_at: int, key: str, name: str, patterns: tuple[str, ...]) -> tuple[float, ...]:
    """From the calls that the timer matches. Where it names no pattern and none has its name, from them all."""
    from calibrate.logs.reader import read_logs  # NumPy is slow to import.

    calls = read_logs([log]).calls_for_timers()
    matching = [call for call in calls if call.is_named(patterns or (name,)) or call.is_a(patterns or (name,))]
    finished = [call for call in (matching if matching or patterns else calls) if call.outcome == "success"]
    values = [value for call in finished if (value := call.duration_s if key == "takes" else call.first_output_s)]
    if not values:
        what = "duration" if key == "takes" else "time to its first output"
        raise InputError(f"{log}: no successful call there has a {what}, for timers.{name}.{key}")
    Random(0).shuffle(values)
    return tuple(values)
