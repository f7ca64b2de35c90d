"""Your own watchdog, gate or monitor in place of ours. It runs on simulated time, whichever clock it reads."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from types import BuiltinFunctionType
from typing import Protocol, TypeVar

from calibrate.errors import InputError
from calibrate.sim.kernel.context import Substitutes
from calibrate.supervision.events import LONG_AGO, Record
from calibrate.supervision.nudges import Answered, Handled, HumanActive, Nudge, PaneSeen, Wakeup
from calibrate.supervision.progress import EndTurn
from calibrate.supervision.rounds import Call, Round

__all__ = ["Components", "Gate", "Monitor", "Watchdog"]

# What only our watchdog can show: a polled one raises no alerts, and does not tell when its gate is open.
NOT_SHOWN_BY_THEIRS = ("silent_failures", "alerts", "stall_alerts", "gate_open_share", "gate_hold_mean_s")
T = TypeVar("T")
_CLOCKS = ("time", "monotonic", "perf_counter", "datetime.now", "datetime.utcnow")
_START = datetime(2030, 1, 7, 9, tzinfo=UTC)


class Watchdog(Protocol):
    """One for each agent."""

    def human_active(self, glance: bool) -> None: ...

    def task_arrived(self) -> None: ...

    def should_nudge(self, pane: str) -> bool:
        """Asked at each poll. `pane` is idle, working, draft, dialog, scrolling or gone."""


class Gate(Protocol):
    """One for each agent, inside our watchdog."""

    def human_active(self, glance: bool) -> None: ...

    def is_open(self) -> bool: ...


class Monitor(Protocol):
    """One for each turn or process."""

    def should_stop(self, calls: Sequence[Call], text: str) -> bool:
        """Asked after each round."""


@dataclass(frozen=True, kw_only=True)
class Components:
    """Each is a class, or any function that makes one from no arguments. `poll` is in seconds."""

    watchdog: Callable[[], Watchdog] | None = None
    gate: Callable[[], Gate] | None = None
    monitor: Callable[[], Monitor] | None = None
    poll: float = 10.0

    def __post_init__(self) -> None:
        if self.watchdog and self.gate:
            raise ValueError("a gate goes inside our watchdog, so give a watchdog or a gate, not both")
        if not all(callable(each) for each in (self.watchdog, self.gate, self.monitor) if each is not None):
            raise TypeError("give the class of a component, not an instance: each run makes its own")
        if not self.poll > 0:
            raise ValueError("poll must be above 0")

    def __bool__(self) -> bool:
        return any((self.watchdog, self.gate, self.monitor))


@contextmanager
def substituted(components: Components) -> Iterator[Substitutes | None]:
    if not components:
        yield None
        return
    from freezegun import freeze_time

    watchdog, gate, monitor, poll = components.watchdog, components.gate, components.monitor, components.poll
    freezer = freeze_time(_START)
    # By default it spares every module whose name starts with `gi` or `queue`, which may well be the user's.
    freezer.ignore = ("_pytest.", "hypothesis.", "execnet.", "xdist.", "six.moves")
    with freezer as clock:
        yield Substitutes(
            watchdog and (lambda now: _PolledWatchdog(_made(watchdog), now, poll)),
            gate and (lambda now: _PolledGate(_made(gate), now, poll)),
            monitor and (lambda: _PlainMonitor(_made(monitor))),
            lambda seconds: clock.move_to(_START + timedelta(seconds=seconds)),
        )


def _made(factory: Callable[[], T]) -> T:
    """Refuses a component that would seem to work, and be tested on nothing."""
    made = factory()
    for name, value in getattr(made, "__dict__", {}).items():
        if isinstance(value, BuiltinFunctionType) and value.__qualname__.startswith(_CLOCKS):
            fix = "pass it a function that looks the clock up each time, such as `lambda: time.time()`"
            raise InputError(f"{type(made).__name__}.{name} holds the real clock, which cannot be simulated; {fix}")
    for name, _ in inspect.getmembers(type(made), inspect.iscoroutinefunction):
        if name in ("human_active", "task_arrived", "should_nudge", "is_open", "should_stop"):
            raise InputError(f"{type(made).__name__}.{name} is async, and a simulation calls plain methods")
    return made


class _PolledWatchdog:
    def __init__(self, theirs: Watchdog, now: float, poll: float) -> None:
        self.wake_at = now + poll
        self._theirs, self._poll = theirs, poll
        self._pane = "idle"
        self._tasks: list[str] = []
        self._offered = False

    def saved(self) -> dict[str, object]:
        return {}

    def handle(self, event: Record, now: float) -> list[Record]:
        decisions: list[Record] = []
        match event:
            case HumanActive():
                self._theirs.human_active(event.glance)
            case Wakeup():
                self._tasks.append(event.task)
                self._theirs.task_arrived()
            case PaneSeen():
                self._offered &= self._pane != "draft"  # What follows a human's line is no answer to a nudge.
                self._pane = event.state
        if self._offered and event in (Answered(), PaneSeen("working")):
            self._offered = False
            decisions.append(Handled(self._tasks.pop(0)))
        if now >= self.wake_at:
            self.wake_at = now + self._poll
            if self._theirs.should_nudge(self._pane):
                self._offered = bool(self._tasks) and self._pane == "idle"
                task = self._tasks[0] if self._offered else None
                decisions.append(Nudge("wakeup" if task else "idle", "your watchdog said so", task))
        return decisions


class _PolledGate:
    touched_at: float | None = None

    def __init__(self, theirs: Gate, clock: Callable[[], float], poll: float) -> None:
        self._theirs, self._clock, self._poll = theirs, clock, poll

    @property
    def opens_at(self) -> float:
        return LONG_AGO if self._theirs.is_open() else self._clock() + self._poll

    def touch(self, at: float, glance: bool) -> None:
        self._theirs.human_active(glance)


class _PlainMonitor:
    def __init__(self, theirs: Monitor) -> None:
        self._theirs = theirs

    def observe(self, round: Round, now: float) -> EndTurn | None:
        return (
            EndTurn("your_monitor", "your monitor said so")
            if self._theirs.should_stop(round.calls, round.text)
            else None
        )
