"""The interactive lease: one expensive loop at a time on each agent."""

from calibrate.supervision.events import Ignored, Record

BACKGROUND, OPERATOR = 0, 1


class Granted(Record):
    agent: str
    holder: str
    reason: str


class Queued(Record):
    holder: str
    reason: str


class Preempted(Record):
    """The holder has lost the lease. Cancel its work: it is not to be retried, nor reported as a failure."""

    agent: str
    holder: str
    reason: str


class Lease:
    """A higher priority takes the lease at once. Equal priorities get it in the order in which they asked."""

    def __init__(self, agent: str) -> None:
        self.holder: str | None = None
        self._agent = agent
        self._priority = BACKGROUND
        self._waiting: dict[str, int] = {}

    def acquire(self, holder: str, priority: int) -> list[Record]:
        if self.holder is None:
            return [self._grant(holder, priority, "the lease was free")]
        if priority > self._priority:
            lost = Preempted(self._agent, self.holder, "preempted by work of a higher priority")
            return [lost, self._grant(holder, priority, "it has the higher priority")]
        self._waiting[holder] = priority
        return [Queued(holder, f"{self.holder} holds the lease")]

    def release(self, holder: str) -> list[Record]:
        """Give up the lease, or a place in its queue."""
        if self._waiting.pop(holder, None) is not None:
            return []
        if holder != self.holder:
            return [Ignored(f"{holder} no longer holds the lease")]
        self.holder = None
        if not self._waiting:
            return []
        successor = max(self._waiting, key=self._waiting.__getitem__)
        return [self._grant(successor, self._waiting.pop(successor), "it was next in the queue")]

    def _grant(self, holder: str, priority: int, reason: str) -> Granted:
        self.holder, self._priority = holder, priority
        return Granted(self._agent, holder, reason)
