"""What every part of a simulated world shares."""

from collections.abc import Callable
from dataclasses import dataclass

from calibrate.model.settings import Settings
from calibrate.sim.kernel.alerts import Alerts
from calibrate.sim.kernel.daemon import Daemon
from calibrate.sim.kernel.engine import Engine
from calibrate.sim.kernel.faults import Faults
from calibrate.supervision.events import Component
from calibrate.supervision.gate import GateLike
from calibrate.supervision.progress import MonitorLike


@dataclass(frozen=True)
class Substitutes:
    """Factories for components that stand in for ours. `on_time` is told the wall clock before each event."""

    watchdog: Callable[[float], Component] | None = None
    gate: Callable[[Callable[[], float]], GateLike] | None = None
    monitor: Callable[[], MonitorLike] | None = None
    on_time: Callable[[float], None] | None = None


@dataclass(frozen=True)
class Context:
    engine: Engine
    faults: Faults
    daemon: Daemon
    alerts: Alerts
    settings: Settings
    duration: float
    substitutes: Substitutes
