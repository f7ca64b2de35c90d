"""The faults of a run: which are active now, and which have had an effect."""

from collections.abc import Callable, Iterable
from functools import partial

from calibrate.history.facts import FaultBegan, FaultEnded, FaultFired
from calibrate.sim.kernel.engine import Engine
from calibrate.sim.schema import Fault

Watcher = Callable[[Fault, bool], None]


class Faults:
    def __init__(self, engine: Engine, faults: Iterable[Fault]) -> None:
        self.active: list[Fault] = []
        self._engine = engine
        self._random = engine.stream(f"faults/{engine.cell}")
        self._watchers: dict[str, list[Watcher]] = {}
        self._fired: set[str] = set()
        for fault in faults:
            engine.later(fault.at, partial(self._begin, fault))

    def watch(self, kinds: Iterable[str], watcher: Watcher) -> None:
        """Call with True when a fault of these kinds begins, and with False when it ends."""
        for kind in kinds:
            self._watchers.setdefault(kind, []).append(watcher)

    def find(self, kind: str, *targets: str) -> Fault | None:
        """An active fault of this kind, aimed at one of these targets or at everything."""
        for fault in self.active:
            if fault.kind == kind and (not fault.target or fault.target in targets):
                return fault
        return None

    def hit(self, kind: str, *targets: str) -> Fault | None:
        """The same, if it strikes this time at its rate."""
        fault = self.find(kind, *targets)
        if fault is None or self._random.random() >= fault.rate:
            return None
        self.fired(kind)
        return fault

    def fired(self, kind: str) -> None:
        if kind not in self._fired:
            self._fired.add(kind)
            self._engine.note("world", FaultFired(kind))

    def _begin(self, fault: Fault, _: object) -> None:
        self._engine.note("world", FaultBegan(fault.kind, fault.target))
        self.active.append(fault)
        for watcher in self._watchers.get(fault.kind, ()):
            watcher(fault, True)
        self._engine.later(fault.ends_at - fault.at, partial(self._end, fault))

    def _end(self, fault: Fault, _: object) -> None:
        self._engine.note("world", FaultEnded(fault.kind, fault.target))
        self.active.remove(fault)
        for watcher in self._watchers.get(fault.kind, ()):
            watcher(fault, False)
