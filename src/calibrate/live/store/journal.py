"""What a live process writes to the store, kept in memory for as long as the store refuses it."""

from collections.abc import Sequence

from calibrate.history.record import encode
from calibrate.live.store.database import Statement, Store, StoreError, drop, event, put
from calibrate.supervision.driver import Recorder, Saver
from calibrate.supervision.events import Record

MOST_KEPT = 100_000


class Journal:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.problem: str | None = None
        self._waiting: list[Statement] = []

    def add(self, *statements: Statement) -> None:
        self._waiting += statements

    def discard(self) -> None:
        self._waiting = []

    def flush(self) -> None:
        if not self._waiting:
            return
        try:
            self.store.write(*self._waiting)
        except StoreError as error:
            self.problem = str(error)
            if len(self._waiting) > MOST_KEPT:  # History gives way. Tasks and state never do.
                self._waiting = [each for each in self._waiting if not each[0].startswith("INSERT INTO events")]
        else:
            self.problem, self._waiting = None, []

    def saver(self, prefix: str = "") -> Saver:
        """For a `Driver`: what its component saves goes into the state, under keys that start so."""
        return lambda key, value: self.add(drop(prefix + key) if value is None else put(prefix + key, value))

    def recorder(self, name: str, kind: type, now: float, **arguments: object) -> Recorder:
        """For a `Driver`: a component's start, inputs and decisions go into the events, so that it can be replayed."""
        self.add(event("root_started", root=name, type=kind.__name__, now=now, **arguments))

        def record(given: Record, decisions: Sequence[Record], now: float) -> None:
            self.add(event("root_input", root=name, now=now, event=encode(given), decisions=encode(decisions)))

        return record
