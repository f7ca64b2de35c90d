"""Running one root on simulated time."""

from collections.abc import Callable

from calibrate.sim.kernel.engine import Engine
from calibrate.supervision.events import NEVER, TICK, Record, Root


class Host:
    """Hands events to a root, carries out its decisions through `act`, and ticks it when it asks. Nothing polls.

    The root's clock is `offset` ahead of the world's. While `frozen`, events are kept in `backlog` and time is ignored.
    An `idle` host sets no timer before its first event.
    """

    def __init__(
        self,
        engine: Engine,
        name: str,
        root: Root,
        act: Callable[[Record], None],
        offset: float = 0.0,
        idle: bool = False,
    ) -> None:
        self.root, self.offset = root, offset
        self.recording = engine.tracing
        self.frozen = False
        self.backlog: list[Record] = []
        self._engine, self._name, self._act = engine, name, act
        self._armed = self._armed_at = NEVER  # On the root's clock, and on the world's.
        self._acting: list[Record] | None = None
        if not idle:
            self._arm(root.wake_at)

    def tell(self, event: Record, now: float | None = None) -> None:
        if self._acting is not None:  # The answer to a decision waits until all its fellows are carried out.
            self._acting.append(event)
            return
        if self.frozen:
            self.backlog.append(event)
            return
        root, events = self.root, [event]
        if now is None:
            now = self._engine.now + self.offset
        self._acting = events
        for event in events:
            decisions = root.handle(event, now)
            if self.recording:
                for record in decisions if event is TICK else (event, *decisions):
                    self._engine.note(self._name, record)
            for decision in decisions:
                self._act(decision)
        self._acting = None
        if root.wake_at < self._armed:
            self._arm(root.wake_at)

    def thaw(self, paused: Record | None) -> None:
        """Run again after a pause: the pause comes first, then what was missed."""
        missed, self.backlog, self.frozen, self._armed = self.backlog, [], False, NEVER
        for event in [*([paused] if paused else []), *missed, TICK]:
            self.tell(event)

    def _arm(self, wake_at: float) -> None:
        if wake_at == NEVER:
            return
        now = self._engine.now
        delay = wake_at - self.offset - now
        if delay < 0:
            delay = 0.0
        self._armed, self._armed_at = wake_at, now + delay
        self._engine.later(delay, self._fire)

    def _fire(self, _: object) -> None:
        if self._engine.now != self._armed_at or self.frozen:  # A timer that an earlier one replaced.
            return
        # Rounding must not leave the root's clock a hair short of the time that it asked for.
        now = self._armed_at + self.offset
        if now < self._armed:
            now = self._armed
        self._armed = self._armed_at = NEVER
        if (wake_at := self.root.wake_at) > now:
            self._arm(wake_at)
        else:
            self.tell(TICK, now)
