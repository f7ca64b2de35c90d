"""Alert delivery. An alert is kept until a channel says that it took it: a refusal is a failure."""

from collections.abc import Sequence

from calibrate.supervision.events import NEVER, Alert, Paused, Record, Tick, unexpected

PACE_S = 3.0  # Telegram allows a group about 20 messages a minute.
MAX_RETRY_S = 300.0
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
        self._next_at = -NEVER
        self._not_before = [-NEVER for _ in channels]
        self._channel = self._tries = self._failures = 0

    @property
    def wake_at(self) -> float:
        return max(self._next_at, self._not_before[self._channel]) if self._waiting and self._out is None else NEVER

    def handle(self, event: Record, now: float) -> list[Record]:
        decisions: list[Record] = []
        if isinstance(event, Alert):
            self._waiting[event.key] = event
            if len(self._waiting) > MAX_WAITING:
                oldest = self._waiting.pop(next(iter(self._waiting)))
                decisions.append(Untold(f"over {MAX_WAITING} alerts wait, so the oldest is dropped: {oldest.reason}"))
        elif isinstance(event, Posted | PostFailed):
            post, self._out = self._out, None
            if post:
                decisions.append(
                    self._posted(post, now) if isinstance(event, Posted) else self._failed(post, event, now)
                )
        elif not isinstance(event, Tick | Paused):
            raise unexpected(self, event)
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
        self._tries = self._failures = 0
        self._next_at = now + PACE_S
        self._channel = next((n for n, at in enumerate(self._not_before) if at <= self._next_at), 0)
        return Told(post.alerts)

    def _failed(self, post: Post, failure: PostFailed, now: float) -> Untold:
        self._tries += 1
        self._failures += 1
        pause = min(PACE_S * 2 ** min(self._failures - 1, 20), MAX_RETRY_S)
        if failure.retry_after is not None:
            self._not_before[self._channel], pause = now + failure.retry_after, 0.0
        if failure.final or self._tries >= TRIES_PER_CHANNEL or (failure.retry_after or 0) > MAX_RETRY_S:
            self._channel, self._tries = (self._channel + 1) % len(self._channels), 0
            if self._channel:
                pause = 0.0
            elif failure.final:
                pause = MAX_RETRY_S
        self._next_at = now + pause
        return Untold(f"{post.channel} did not take the alert: {failure.reason}")
