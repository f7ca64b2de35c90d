"""The clocks and `sleep`. time-machine sets the calendar."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import ceil, isfinite
from typing import Any

import time_machine

from pytest_calibrate.simulated.scheduler import TICKS_PER_S, Scheduler, current, escape, running
from pytest_calibrate.simulated.stand_ins import stands_in_for

FIRST_DATE_S = 1_767_225_600  # 2026-01-01T00:00:00Z
MOST_READINGS_IN_ONE_STEP = 2_000_000
_HOUR_S, _DAY_S = 3600, 86400


@dataclass
class _Clocks:
    """Objects outlive a run and remember times, such as the end of a cooldown. So the next run starts later."""

    monotonic_start_s: int = 2**26  # Two years. Until it has doubled, all times are rounded alike.
    latest_date_s: float = 0.0


_CLOCKS = _Clocks()


@contextmanager
def simulated_clocks(scheduler: Scheduler, *, continues_the_calendar: bool) -> Iterator[None]:
    date_s = FIRST_DATE_S
    if continues_the_calendar:
        date_s = ceil((max(time.time(), _CLOCKS.latest_date_s) + _HOUR_S) / _DAY_S) * _DAY_S
    with time_machine.travel(date_s, tick=False) as calendar:
        scheduler.on_jump = lambda: calendar.move_to(date_s + scheduler.elapsed)
        try:
            yield
        finally:
            _CLOCKS.monotonic_start_s += ceil(scheduler.elapsed / _HOUR_S + 1) * _HOUR_S
            _CLOCKS.latest_date_s = max(_CLOCKS.latest_date_s, date_s + scheduler.elapsed)


def monotonic_at(ticks: float) -> float:
    return _CLOCKS.monotonic_start_s + ticks / TICKS_PER_S


@stands_in_for(time, "monotonic perf_counter")
def _seconds(real: Callable[[], float]) -> float:
    if (actor := current()) is None or (scheduler := actor.scheduler) is None:
        return real()
    scheduler.readings += 1
    if scheduler.readings > MOST_READINGS_IN_ONE_STEP:
        scheduler.readings = 0
        escape("watches the clock without a wait, and no time passes until it waits")
    return _CLOCKS.monotonic_start_s + scheduler.elapsed


@stands_in_for(time, "monotonic_ns perf_counter_ns")
def _nanoseconds(real: Callable[[], int]) -> int:
    return round(_seconds(float) * TICKS_PER_S) * 1000 if running() else real()


@stands_in_for(time, "clock_gettime")
def _by_number(real: Callable[[int], float], clock: int) -> float:
    return time.monotonic() if clock == time.CLOCK_MONOTONIC and running() else real(clock)


@stands_in_for(asyncio.BaseEventLoop, "call_at")
def _call_at(real: Callable[..., Any], loop: Any, when: float, *arguments: Any, **options: Any) -> Any:
    """A loop spins on a timer that is due exactly now, in so late a time. So each is set just before its tick."""
    if running() and when is not None and isfinite(when):
        tick = round((when - _CLOCKS.monotonic_start_s) * TICKS_PER_S)
        if monotonic_at(tick) < when:
            tick += 1
        when = monotonic_at(tick - 0.3)
    return real(loop, when, *arguments, **options)


@stands_in_for(time, "sleep")
def _sleep(real: Callable[[float], None], seconds: float) -> None:
    if (actor := current()) is None or not seconds >= 0:
        real(seconds)
    elif seconds:
        actor.wait_for(bool, seconds)
    else:
        actor.park(0)
