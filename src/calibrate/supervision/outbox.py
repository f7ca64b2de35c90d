"""Alert delivery. An alert is kept until a channel says that it took it: a refusal is a failure."""

from collections.abc import Sequence
from typing import Any

from calibrate.supervision.events import LONG_AGO, NEVER, Alert, Paused, Record, Restored, Tick, unexpected

PACE_S = 3.0  # Telegram allows a group about 20 messages a minute.
MAX_RETRY_S = 300.0
MOST_DOUBLINGS = 20
TRIES_PER_CHANNEL = 3
MAX_WAITING = 1000
# Telegram takes 4,096 UTF-16 units, and a character is at most two.
MAX_CHARACTERS = 2000


class Post(Record):
    """Send this as plain text, then report `Posted` or `PostFailed`."""

    channel: str
    text: str
    alerts: tuple[Alert, ...]


class Posted(Record):
    """The channel confirmed the last post."""


class PostFailed(Record):
    """`final` means that the same post would be refused again, as by a blocked bot."""

    reason: str
    retry_after: float | None = None
    final: bool = False


class Told(Record):
    """These alerts have reached the human, and need not be kept."""

    alerts: tuple[Alert, ...]


class Untold(Record):
    """A post failed. Its alerts are kept for another try."""

    reason: str


class Outbox:
    """Tries the channels in order, one post at a time, and merges the alerts that wait. A key waits only once."""

    def __init__(self, channels: Sequence[str]) -> None:
        self._channels = channels
        self._waiting: dict[str, Alert] = {}
        self._out: Post | None = None
        self._next_at = LONG_AGO
        self._not_before = [LONG_AGO for _ in channels]  # As each service has asked.
        self._channel = 0
        self._tries = 0  # On this channel.
        self._failures = 0  # In a row, on any.

    @property
    def wake_at(self) -> float:
        if self._out or not self._waiting:
            return NEVER
        return max(self._next_at, self._not_before[self._channel])

    def saved(self) -> dict[str, Any]:
        return {key: dict(vars(alert)) for key, alert in self._waiting.items()}

    def handle(self, event: Record, now: float) -> list[Record]:
        decisions: list[Record] = []
        match event:
            case Alert():
                self._waiting[event.key] = event
            case Restored():
                for key, fields in event.saved.items():
                    self._waiting.setdefault(key, Alert(**fields))
            case Posted() if self._out:
                decisions.append(self._posted(self._out, now))
            case PostFailed() if self._out:
                decisions.append(self._failed(self._out, event, now))
            case Posted() | PostFailed() | Tick() | Paused():
                pass
            case _:
                raise unexpected(self, event)
        while len(self._waiting) > MAX_WAITING:
            oldest = self._waiting.pop(next(iter(self._waiting)))
            decisions.append(Untold(f"over {MAX_WAITING} alerts wait, so the oldest is dropped: {oldest.reason}"))
        if now >= self.wake_at:
            self._out = self._merged()
            decisions.append(self._out)
        return decisions

    def _merged(self) -> Post:
        alerts: list[Alert] = []
        text = ""
        for alert in self._waiting.values():
            line = f"[{alert.level}] {alert.reason}"[: MAX_CHARACTERS - 1] + "\n"
            if len(text) + len(line) > MAX_CHARACTERS:
                break
            alerts.append(alert)
            text += line
        return Post(self._channels[self._channel], text.rstrip("\n"), tuple(alerts))

    def _posted(self, post: Post, now: float) -> Told:
        for alert in post.alerts:
            if self._waiting.get(alert.key) == alert:
                del self._waiting[alert.key]
        self._out = None
        self._tries = self._failures = 0
        self._next_at = now + PACE_S
        willing = [number for number, at in enumerate(self._not_before) if at <= self._next_at]
        self._channel = willing[0]  # The one that has just taken a post is among them.
        return Told(post.alerts)

    def _failed(self, post: Post, failure: PostFailed, now: float) -> Untold:
        self._out = None
        self._tries += 1
        pause = min(PACE_S * 2 ** min(self._failures, MOST_DOUBLINGS), MAX_RETRY_S)
        self._failures += 1
        if failure.retry_after is not None:  # The service's own word replaces our back-off.
            self._not_before[self._channel] = now + failure.retry_after
            pause = 0.0

        asks_too_much = failure.retry_after is not None and failure.retry_after > MAX_RETRY_S
        if failure.final or asks_too_much or self._tries >= TRIES_PER_CHANNEL:
            self._channel, self._tries = (self._channel + 1) % len(self._channels), 0
            all_were_tried = self._channel == 0
            if not all_were_tried:
                pause = 0.0
            elif failure.final:
                pause = MAX_RETRY_S
        self._next_at = now + pause
        return Untold(f"{post.channel} did not take the alert: {failure.reason}")
