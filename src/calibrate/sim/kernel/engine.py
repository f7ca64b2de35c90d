"""SimPy, with named random streams, a seeded order for simultaneous events, and a record of what happened."""

from collections.abc import Callable, Generator
from random import Random
from typing import Any

import simpy

from calibrate.history.record import Entry
from calibrate.supervision.events import Record

Steps = Generator[simpy.Event, Any, Any]


class _Call(simpy.Event):
    """An event that has already succeeded and has one callback: cheaper than a timeout and a process.

    SimPy has no public way to make one that is scheduled for later with a priority, which is what orders simultaneous
    events by the seed. So this sets two private fields, and pyproject.toml caps the version of SimPy.
    """

    _ok, _value = True, None
    __init__ = object.__init__  # `Engine.later` fills it in, which saves a call on the hottest path.


class Engine(simpy.Environment):
    """Unless `tracing`, only rare things are recorded, so that memory does not grow with simulated time."""

    def __init__(self, seed: int, tracing: bool, cell: int = 0) -> None:
        super().__init__()
        self.seed, self.tracing, self.cell = seed, tracing, cell
        self.entries: list[Entry] = []
        self._tie: Callable[[], Any] = self.stream(f"order/{cell}").random

    def stream(self, name: str) -> Random:
        """The same draws for one seed and name, whatever anything else in the run does."""
        return Random(f"{self.seed}/{name}")

    def later(self, delay: float, callback: Callable[[Any], None] = lambda _: None) -> simpy.Event:
        """Call back after the delay. A process can also wait on the result."""
        event: simpy.Event = _Call()
        event.env, event.callbacks = self, [callback]
        self.schedule(event, self._tie(), delay)
        return event

    def if_tracing(self, actor: str) -> str | None:
        return actor if self.tracing else None

    def note(self, actor: str, record: Record) -> None:
        self.entries.append((self.now, actor, record))

    def trace(self, actor: str, record: Record) -> None:
        if self.tracing:
            self.entries.append((self.now, actor, record))
