"""What a live process writes to the store, kept in memory for as long as the store refuses it."""

from collections.abc import Sequence

from calibrate.history.record import encode
from calibrate.live.store.database import Statement, Store, StoreError, event
from calibrate.supervision.events import Record, Root

MOST_KEPT = 100_000


class Journal:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.problem: str | None = None
        self._waiting: list[Statement] = []

    def add(self, *statements: Statement) -> None:
        self._waiting += statements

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


class Recorded:
    """A root whose start, inputs and decisions go to the journal, so that its whole life can be replayed."""

    def __init__(self, journal: Journal, name: str, root: Root, now: float, **arguments: object) -> None:
        self._journal, self._name, self._root = journal, name, root
        journal.add(event("root_started", root=name, type=type(root).__name__, now=now, **arguments))

    @property
    def wake_at(self) -> float:
        return self._root.wake_at

    def handle(self, given: Record, now: float) -> Sequence[Record]:
        decisions = self._root.handle(given, now)
        self._journal.add(
            event("root_input", root=self._name, now=now, event=encode(given), decisions=encode(decisions))
        )
        return decisions
