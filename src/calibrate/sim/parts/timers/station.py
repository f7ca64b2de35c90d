"""One timer in one simulation: its workers, its running attempts, and what befalls each new one."""

from collections import deque
from dataclasses import dataclass, field
from math import inf
from typing import Any, NamedTuple, Protocol

from calibrate.history.metrics.timers import Tally
from calibrate.model.loaded_tree import LoadedTree
from calibrate.sim.kernel.engine import Engine
from calibrate.sim.kernel.faults import Faults
from calibrate.sim.parts.timers.work import Draws
from calibrate.supervision.attempts import Policy


class Waiting(Protocol):
    def take_worker(self) -> bool:
        """False if it no longer needs one."""

    def deliver(self) -> None:
        """A worker holds it, and will begin it later."""


@dataclass
class Stack:
    """What the timers of one simulation share. `last_end` is when an attempt last ended."""

    engine: Engine
    faults: Faults
    redraws: Draws
    stations: dict[str, "Station"] = field(default_factory=dict)
    last_end: float = 0.0


class Trouble(NamedTuple):
    """An attempt hangs or fails. A hang may still send bytes, `keep_alive_s` apart."""

    hangs: bool
    keep_alive_s: float = inf
    retry_after: float | None = None


class Station:
    def __init__(self, stack: Stack, tree: LoadedTree, name: str) -> None:
        self.stack, self.name, self.timer, self.load = stack, name, tree[name], tree.loads[name]
        self.policy = Policy.of(self.timer)
        self.lineage, self.is_innermost = tree.lineage(name), not tree.children(name)
        self.relatives = [*self.lineage, *tree.within(name)]
        self.end_heard_by = {each for each in self.lineage if tree.hears_end(each, name)}
        self.output_heard_by = {each for each in self.lineage if tree.hears_output(each, name)}
        self.random = stack.engine.stream(f"timers/{name}").random
        self.tally = Tally(self.timer)
        self.is_idle = self.timer.traits.hears_bytes and self.timer.timeout is not None
        self.has_heartbeat = self.timer.is_kept_alive and self.timer.timeout is not None
        self.running: dict[Any, None] = {}  # Its attempts, in order.
        self._free = self.timer.workers or inf
        self._prefetched = (self.timer.workers or 0) * self.timer.quirks.prefetch
        self._waiting: deque[Waiting] = deque()

    def trouble(self) -> Trouble | None:
        """For an attempt that begins now."""
        if self.stack.faults.active and (trouble := self._from_faults()):
            return trouble
        hangs, errors = self.load.hangs, self.load.errors
        if (hangs or errors) and (draw := self.random()) < hangs + errors:
            return Trouble(hangs=draw < hangs)
        return None

    def _from_faults(self) -> Trouble | None:
        """A fault with no target strikes the innermost timers."""
        faults = self.stack.faults
        for fault in faults.active:
            is_aimed_here = fault.target == self.name if fault.target else self.is_innermost
            if (
                is_aimed_here
                and fault.kind in ("call_hung", "keep_alives", "call_fails")
                and self.random() < fault.rate
            ):
                faults.fired(fault.kind)
                keep_alive_s = fault.every if fault.kind == "keep_alives" else inf
                return Trouble(fault.kind != "call_fails", keep_alive_s, fault.retry_after)
        return None

    def slowed_by(self) -> float:
        fault = self.stack.faults.hit("call_slow", *self.lineage) if self.stack.faults.active else None
        return fault.factor if fault else 1.0

    def blocked_until(self) -> float | None:
        """While its process is blocked, no call of this timer ends or gives output."""
        blocks = [fault for fault in self.stack.faults.active if fault.kind == "loop_blocked"]
        ends = [fault.ends_at for fault in blocks if fault.target in ("", *self.lineage)]
        return max(ends) if ends and max(ends) > self.stack.engine.now else None

    def heart_beats(self) -> bool:
        """The heartbeats of all the timers around a blocked one come from the same process."""
        return self.has_heartbeat and not self.stack.faults.find("loop_blocked", *self.relatives)

    def takes_on(self, attempt: Waiting) -> bool:
        """Whether a worker is free. If none is, the attempt gets the next, in the order of arrival."""
        if self._free:
            self._free -= 1
            return True
        self._waiting.append(attempt)
        return False

    @property
    def has_prefetched_the_last(self) -> bool:
        return len(self._waiting) <= self._prefetched

    def release(self) -> None:
        """The hand-over comes after whatever else is being cancelled at this moment."""
        if self._waiting:
            self.stack.engine.later(0.0, self._hand_over)
        else:
            self._free += 1

    def _hand_over(self, _: object) -> None:
        while self._waiting:
            first = self._waiting.popleft()
            if 0 < self._prefetched <= len(self._waiting):
                self._waiting[self._prefetched - 1].deliver()
            if first.take_worker():
                return
        self._free += 1
