"""The one loop that feeds a component its events and carries out its decisions: simulated, live or embedded."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

from calibrate.supervision.events import TICK, Component, Durable, Record, Restored

Act = Callable[[Record], object]
Recorder = Callable[[Record, Sequence[Record], float], None]
"""Hears each event, the decisions that it led to, and the time."""
Saver = Callable[[str, Any], None]
"""Stores a value under a key, or for None drops the key."""


class Driver:
    """`act` carries out one decision, and can report how that went by calling `tell`. `save` needs a `Durable`."""

    def __init__(
        self, component: Component, act: Act, record: Recorder | None = None, save: Saver | None = None
    ) -> None:
        self.component = component
        self._act, self._record, self._save = act, record, save
        self._queue: list[Record] | None = None  # It exists only while decisions are being carried out.
        self._stored: Mapping[str, Any] = {}

    def tell(self, event: Record, now: float) -> None:
        """An event that comes from inside `act` waits until all the decisions before it are carried out."""
        if self._queue is not None:
            self._queue.append(event)
            return
        self._queue = queue = [event]
        try:
            for event in queue:
                decisions = self.component.handle(event, now)
                if self._record:
                    self._record(event, decisions, now)
                if self._save:
                    self._save_changes(self._save)
                for decision in decisions:
                    self._act(decision)
        finally:
            self._queue = None

    def tick_if_due(self, now: float) -> None:
        if now >= self.component.wake_at:
            self.tell(TICK, now)

    def restore(self, stored: Mapping[str, Any], now: float) -> None:
        """Hand back what an earlier life of the component saved, or one in another process."""
        self._stored = {**self._stored, **stored}
        self.tell(Restored(stored), now)

    def _save_changes(self, save: Saver) -> None:
        """Only what has changed, so that processes which share a store do not undo each other's work."""
        before, self._stored = self._stored, cast(Durable, self.component).saved()
        for key in {**before, **self._stored}:
            if self._stored.get(key) != before.get(key):
                save(key, self._stored.get(key))
