"""A tree of timers under a workload, which is what can be simulated or summed."""

from collections.abc import Mapping
from dataclasses import replace
from math import ceil
from typing import Any

from calibrate.model.keys import with_values
from calibrate.model.settings import Settings
from calibrate.model.timers.timer import Load, Timer, TimerTable
from calibrate.model.timers.tree import Tree

CALLS_COVERED = 0.9999  # Where `calls` has no upper end, its draws and the worst case stop at this quantile.
Changes = Mapping[str, Mapping[str, Any]]  # New values for these fields of these timers.


class LoadedTree(Tree):
    def __init__(self, timers: Mapping[str, Timer], loads: Mapping[str, Load]) -> None:
        super().__init__(timers)
        self.loads = loads
        self._most_calls: dict[str, int] = {}
        self._calls_in_a_job: dict[str, float] = {}

    @classmethod
    def declared(cls, tables: Mapping[str, TimerTable]) -> "LoadedTree":
        timers = {name: table.part(Timer) for name, table in tables.items()}
        return cls(timers, {name: table.part(Load) for name, table in tables.items()})

    def as_settings(self) -> Settings:
        return Settings(timers={name: TimerTable(**vars(self[name]), **vars(self.loads[name])) for name in self})

    def under(self, root: str) -> "LoadedTree":
        """This timer and those inside it, as a kind of job of its own."""
        timers = {name: self[name] for name in self.within(root)}
        timers[root] = replace(self[root], inside=None, optional=False)
        return LoadedTree(timers, self.loads)

    def with_timers(self, changes: Changes) -> "LoadedTree":
        return LoadedTree({name: replace(self[name], **changes.get(name, {})) for name in self}, self.loads)

    def with_loads(self, changes: Changes) -> "LoadedTree":
        return LoadedTree(dict(self), {name: replace(self.loads[name], **changes.get(name, {})) for name in self})

    def with_values(self, values: Mapping[str, Any]) -> "LoadedTree":
        """By the keys of their settings."""
        policies: Any = dict(self)
        return LoadedTree(with_values(Settings(timers=policies), values).timers, self.loads)

    def without_trouble(self) -> "LoadedTree":
        return self.with_loads({name: {"hangs": 0.0, "errors": 0.0} for name in self})

    def has_trouble(self, name: str) -> bool:
        return any(self.loads[each].hangs or self.loads[each].errors for each in self.within(name))

    def has_hangs(self, name: str) -> bool:
        return any(self.loads[each].hangs for each in self.within(name))

    def most_calls(self, name: str) -> int:
        if name not in self._most_calls:
            calls = self.loads[name].calls
            self._most_calls[name] = ceil(calls.quantile(CALLS_COVERED)) if calls else 1
        return self._most_calls[name]

    def calls_in_a_job(self, name: str) -> float:
        """On average, with no retries."""
        if (parent := self[name].inside) is None:
            return 1.0
        if name not in self._calls_in_a_job:
            calls = self.loads[name].calls
            self._calls_in_a_job[name] = (calls.mean if calls else 1.0) * self.calls_in_a_job(parent)
        return self._calls_in_a_job[name]

    def knows_work_of(self, name: str) -> bool:
        """Whether something says how long each of its calls takes."""
        children = self.children(name)
        return self.loads[name].takes is not None or (bool(children) and all(map(self.knows_work_of, children)))

    def knows_need_of(self, name: str) -> bool:
        """Of a stream, an idle timer needs to know the silences too."""
        unknown = [each for each in self.innermost(name) if self[each].streams and not self.loads[each].silence]
        return self.knows_work_of(name) and not any(self.hears_output(name, each) for each in unknown)

    def hears_end(self, idle: str, name: str) -> bool:
        """Whether the end of an inner call resets this timer. Some timer between them must turn it into bytes."""
        return name != idle and self._last_word(idle, self.around(name)) is True

    def hears_output(self, idle: str, name: str) -> bool:
        """Whether what a call sends resets this timer. A wrapper of that one call passes it on, unless it says not."""
        if not self[idle].traits.hears_bytes:
            return False
        around = self.around(name)
        said = self._last_word(idle, around) if name != idle else None
        if said is not None:
            return said
        between = around[: around.index(idle)] if name != idle else []
        return self[name].streams is not False and all(map(self._wraps_one_call, between))

    def streams_in(self, name: str) -> list[str]:
        """The innermost timers whose work sends output as it goes."""
        return [each for each in self.innermost(name) if self[each].streams or self.loads[each].silence]

    def is_silent(self, idle: str) -> bool:
        """No byte of healthy work reaches this timer, so it limits a whole attempt."""
        hears_a_stream = any(self.hears_output(idle, each) for each in self.streams_in(idle))
        return not hears_a_stream and not any(self.hears_end(idle, each) for each in self.within(idle))

    def _last_word(self, idle: str, around: list[str]) -> bool | None:
        """Of the timers on the way out to the idle one, what the outermost that declares `streams` says."""
        if not self[idle].traits.hears_bytes:
            return False
        for each in reversed(around[: around.index(idle) + 1]):
            if self[each].streams is not None:
                return self[each].streams
            if self.loads[each].silence:
                return True
        return None

    def _wraps_one_call(self, name: str) -> bool:
        first, *others = self.children(name)
        return self.most_calls(first) == 1 and (not others or len(self.alternatives(first)) > 1)
