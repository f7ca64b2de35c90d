"""The one `Driver`, on simulated time."""

import json
from collections.abc import Sequence
from typing import Any, cast

from calibrate.sim.kernel.engine import Engine
from calibrate.supervision.driver import Act, Driver, Recorder
from calibrate.supervision.events import NEVER, TICK, Component, Durable, Record


def recorder(engine: Engine, actor: str) -> Recorder:
    """Puts what a component hears and decides into the history."""

    def record(event: Record, decisions: Sequence[Record], now: float) -> None:
        if event is not TICK:
            engine.note(actor, event)
        for decision in decisions:
            engine.note(actor, decision)

    return record


class SimDriver(Driver):
    """It ticks its component when that asks, so nothing polls. Its first timer is set by `arm`, or by an event.

    The component's clock is `offset` ahead of the world's. While `frozen`, events are kept in `backlog`. With no
    `actor`, nothing is recorded.
    """

    def __init__(self, engine: Engine, component: Component, act: Act, actor: str | None, offset: float = 0.0) -> None:
        super().__init__(component, act, recorder(engine, actor) if actor else None)
        self.offset = offset
        self.frozen = False
        self.backlog: list[Record] = []
        self._engine = engine
        self._timer: object = None
        self._armed = NEVER  # When it fires, on the component's clock.

    def send(self, event: Record) -> None:
        """Tell the component at the present time."""
        if self._queue is not None:
            self._queue.append(event)
        elif self.frozen:
            self.backlog.append(event)
        else:
            world_now = self._engine.now
            self.tell(event, world_now + self.offset)
            if (wake_at := self.component.wake_at) < self._armed:
                self._set_timer(wake_at, world_now)

    def thaw(self, paused: Record | None) -> None:
        """Run again after a pause: the pause comes first, then what was missed."""
        missed, self.backlog = self.backlog, []
        self.frozen, self._timer, self._armed = False, None, NEVER
        if paused:
            self.send(paused)
        for event in [*missed, TICK]:
            self.send(event)

    def stored(self) -> dict[str, Any]:
        """What a store holds of a `Durable` component that was killed when it froze: JSON, and no null."""
        saved = json.loads(json.dumps(cast(Durable, self.component).saved()))
        return {key: value for key, value in saved.items() if value is not None}

    def arm(self) -> None:
        self._set_timer(self.component.wake_at, self._engine.now)

    def _set_timer(self, wake_at: float, world_now: float) -> None:
        if wake_at == NEVER:
            return
        delay = wake_at - self.offset - world_now
        self._armed = wake_at
        self._timer = self._engine.later(delay if delay > 0 else 0.0, self._fire)

    def _fire(self, timer: object) -> None:
        if timer is not self._timer or self.frozen:  # An earlier one has replaced it.
            return
        world_now = self._engine.now
        now = world_now + self.offset
        if now < self._armed:  # Rounding must not leave the clock a hair short of the time that was asked for.
            now = self._armed
        self._armed = NEVER
        if now >= self.component.wake_at:
            self.tell(TICK, now)
        self._set_timer(self.component.wake_at, world_now)
