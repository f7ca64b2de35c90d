"""Making the usual clocks follow the loop of a run."""

import sys
import sysconfig
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import pytest
import time_machine

from pytest_calibrate.fleet.escapes import guarded_sleep
from pytest_calibrate.fleet.loop import LOOP, Loop

WALL_START_S = 1_767_225_600  # 2026-01-01T00:00:00Z
_INSTALLED = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})


def _following(real: Callable[[], float], unit: Callable[[float], float]) -> Callable[[], float]:
    """A module that is first imported in a run keeps this for good, so outside a run it is the real clock."""
    return lambda: unit(loop.time()) if (loop := LOOP.get()) else real()


def _nanoseconds(seconds: float) -> int:
    return round(seconds * 1e6) * 1000


_STAND_INS: dict[str, Any] = {
    "monotonic": _following(time.monotonic, float),
    "perf_counter": _following(time.perf_counter, float),
    "monotonic_ns": _following(time.monotonic_ns, _nanoseconds),
    "perf_counter_ns": _following(time.perf_counter_ns, _nanoseconds),
    "sleep": guarded_sleep,
}
_BY_ID = {id(getattr(time, name)): stand_in for name, stand_in in _STAND_INS.items()}


@contextmanager
def simulated_clocks(loop: Loop) -> Iterator[None]:
    """Also where a module has taken one with `from time import`. In the user's own modules it can have any name."""
    with pytest.MonkeyPatch.context() as patch, time_machine.travel(WALL_START_S, tick=False) as wall:
        for module in list(sys.modules.values()):
            names = getattr(module, "__dict__", {})
            file = names.get("__file__")
            is_the_users = isinstance(file, str) and not file.startswith(_INSTALLED)
            if not str(names.get("__name__")).startswith(("pytest_calibrate", "_pytest")):
                for name in list(names if is_the_users else _STAND_INS):
                    if stand_in := _BY_ID.get(id(names.get(name))):
                        patch.setitem(names, name, stand_in)
        loop.on_step = lambda elapsed: wall.move_to(WALL_START_S + elapsed)
        yield
