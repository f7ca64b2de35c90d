"""Task delivery: a sender that believes only a confirmation, and a receiver that takes each task once."""

from collections.abc import Container

from calibrate.model.settings import NatsSettings
from calibrate.supervision.events import NEVER, Alert, Record, Tick, unexpected

ATTEMPT_S = 2.0
RETRY_S = 0.25
# The bus redelivers what is not acknowledged in this time, and drops an id that it has seen within the window.
ACK_WAIT_S, DUPLICATE_WINDOW_S = 10.0, 120.0


class BusError(Exception):
    """The bus, real or simulated, failed. Unless it is `refused`, another try may work."""

    def __init__(self, reason: str, refused: bool = False) -> None:
        super().__init__(reason)
        self.refused = refused


class Publish(Record):
    """Publish the task under this message id, then report `Published` or `PublishFailed`."""

    message_id: str
    reason: str


class Published(Record):
    """The bus took the message. With JetStream, it is stored."""


class PublishFailed(Record):
    """The bus did not confirm. Unless it refused, the message may have been stored all the same."""

    reason: str
    refused: bool = False


class Confirmed(Record):
    task: str


class SendFailed(Record):
    task: str
    reason: str


class Sender:
    """Sends one task. Every attempt carries one message id, so a retry after a lost confirmation is no second task."""

    def __init__(self, settings: NatsSettings, agent: str, task: str, now: float) -> None:
        self.wake_at = now
        self._task = task
        # The bus drops a repeated id whatever its subject, so the id names the recipient too.
        self._message_id = f"{agent}/{task}"
        self._give_up_at = now + settings.send_within
        self._reason, self._pause = "first attempt", RETRY_S

    def handle(self, event: Record, now: float) -> list[Record]:
        if not isinstance(event, Tick | Published | PublishFailed):
            raise unexpected(self, event)
        if self.wake_at == NEVER:
            return []
        if isinstance(event, Published):
            return self._end(Confirmed(self._task))
        if isinstance(event, PublishFailed):
            if event.refused:
                return self._fail(event.reason)
            self._reason, self.wake_at = event.reason, min(now + self._pause, self._give_up_at)
            self._pause = min(2 * self._pause, ATTEMPT_S)
        if now >= self._give_up_at:
            return self._fail(self._reason)
        if now < self.wake_at:
            return []
        publish = Publish(self._message_id, self._reason)
        self._reason, self.wake_at = "no answer from the server", min(now + ATTEMPT_S, self._give_up_at)
        return [publish]

    def _fail(self, reason: str) -> list[Record]:
        """Whoever called the sender may be a script that ignores its exit status, so a human is told too."""
        alert = Alert("send_failed", f"the task {self._task} could not be sent: {reason}")
        return self._end(SendFailed(self._task, reason), alert)

    def _end(self, *decisions: Record) -> list[Record]:
        self.wake_at = NEVER
        return list(decisions)


class Keep(Record):
    """Store the task durably, and wake the agent."""

    task: str


class Acknowledge(Record):
    task: str
    reason: str


def receive(task: str, known: Container[str]) -> list[Record]:
    """What to do with a delivered task, in order. The bus can forget an acknowledgement, so `known` must be durable."""
    if task in known:
        return [Acknowledge(task, "a duplicate of a known task")]
    return [Keep(task), Acknowledge(task, "stored")]
