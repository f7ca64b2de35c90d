"""Timers as the tree that `inside` makes of them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import ceil
from typing import Any

from calibrate.model.timers.timer import Timer

CALLS_COVERED = 0.9999  # Where `calls` has no upper end, its draws and the worst case stop at this quantile.


def timeout_key(name: str) -> str:
    return f"timers.{name}.timeout"


class Tree(Mapping[str, Timer]):
    """By name, each timer before those inside it. The timers must have been validated."""

    def __init__(self, timers: Mapping[str, Timer]) -> None:
        self._timers = timers
        self.roots = self.children(None)
        self._names = [name for root in self.roots for name in self.within(root)]

    def __getitem__(self, name: str) -> Timer:
        return self._timers[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def children(self, name: str | None) -> list[str]:
        return [other for other, timer in self._timers.items() if timer.inside == name]

    def within(self, name: str) -> list[str]:
        """Itself, and all that is inside it."""
        return [name, *(inner for child in self.children(name) for inner in self.within(child))]

    def around(self, name: str) -> list[str]:
        """From its parent outwards."""
        parent = self[name].inside
        return [parent, *self.around(parent)] if parent else []

    def lineage(self, name: str) -> list[str]:
        """Itself, and all that is around it."""
        return [name, *self.around(name)]

    def root_of(self, name: str) -> str:
        return self.lineage(name)[-1]

    def innermost(self, name: str | None = None) -> list[str]:
        """The timers with none inside them: of the whole tree, or within this one."""
        return [each for each in (self.within(name) if name else self) if not self.children(each)]

    @property
    def inside_out(self) -> list[str]:
        return sorted(self, key=lambda name: -len(self.around(name)))

    def count_key(self, name: str) -> str:
        """The key that counts its attempts, as its product does."""
        return f"timers.{name}.{'retries' if self[name].attempts is None else 'attempts'}"

    def count_for(self, name: str, attempts: int) -> dict[str, int]:
        """That key, with the value that gives at least this many attempts."""
        retries = ceil((attempts - 1) / self[name].quirks.retry_layers)
        return {self.count_key(name): retries if self[name].attempts is None else attempts}

    def most_calls(self, name: str) -> int:
        calls = self[name].calls
        return 1 if calls is None else ceil(calls.quantile(CALLS_COVERED))

    def calls_in_a_job(self, name: str) -> float:
        """On average, with no retries."""
        timer = self[name]
        own = timer.calls.mean if timer.calls else 1.0
        return own * self.calls_in_a_job(timer.inside) if timer.inside else 1.0

    def knows_work_of(self, name: str) -> bool:
        """Whether something says how long each of its calls takes."""
        children = self.children(name)
        return self[name].takes is not None or (bool(children) and all(map(self.knows_work_of, children)))

    def changed(self, changes: Mapping[str, Mapping[str, Any]]) -> "Tree":
        """A copy, with new values for these fields of these timers."""
        return Tree({name: replace(timer, **changes.get(name, {})) for name, timer in self._timers.items()})
