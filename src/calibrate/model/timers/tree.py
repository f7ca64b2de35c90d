"""Timers as the tree that `inside` makes of them."""

from collections.abc import Iterator, Mapping
from math import ceil

from calibrate.model.timers.timer import FALLBACK, Timer


def timeout_key(name: str) -> str:
    return f"timers.{name}.timeout"


def timer_of(key: str) -> str | None:
    """The timer that a key belongs to, if any."""
    section, _, rest = key.partition(".")
    return rest.partition(".")[0] if section == "timers" and rest else None


def is_timeout_key(key: str) -> bool:
    return key == timeout_key(timer_of(key) or "")


class Tree(Mapping[str, Timer]):
    """By name, each timer before those inside it. The timers must have been validated."""

    def __init__(self, timers: Mapping[str, Timer]) -> None:
        self._timers = timers
        self._children: dict[str | None, list[str]] = {name: [] for name in (None, *timers)}
        for name, timer in timers.items():
            self._children[timer.inside].append(name)
        self.roots = self._children[None]
        self._names = [name for root in self.roots for name in self.within(root)]

    def __getitem__(self, name: str) -> Timer:
        return self._timers[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def children(self, name: str) -> list[str]:
        return self._children[name]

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

    def alternatives(self, name: str) -> list[str]:
        """Itself and its siblings, if each is tried only when the one before has failed."""
        parent = self[name].inside
        return self.children(parent) if parent and self[parent].order == FALLBACK else [name]

    def is_dispensable(self, name: str) -> bool:
        """If it fails, the timer around it need not."""
        return self[name].optional or self.alternatives(name)[-1] != name

    def is_spared(self, name: str) -> bool:
        """A job can succeed though this timer runs out."""
        return any(map(self.is_dispensable, self.lineage(name)))

    def is_around_a_job(self, name: str) -> bool:
        """No other timer stands beside it, or beside one around it."""
        return all(len(self.children(outer)) == 1 for outer in self.around(name))

    def optional_part(self, name: str) -> str | None:
        """The optional timer that is left out when this one fails."""
        return next((each for each in self.lineage(name) if self[each].optional), None)

    def count_key(self, name: str) -> str:
        """The key that counts its attempts, as its product does."""
        return f"timers.{name}.{'retries' if self[name].attempts is None else 'attempts'}"

    def count_for(self, name: str, attempts: int) -> dict[str, int]:
        """That key, with the value that gives at least this many attempts."""
        retries = ceil((attempts - 1) / self[name].quirks.retry_layers)
        return {self.count_key(name): retries if self[name].attempts is None else attempts}
