"""What every world has: the supervisor's own process, and the alerts that it sends. Both run in the kernel."""

from calibrate.history.invariants.alerts import silent_failures
from calibrate.history.metrics.alerts import METRICS, alert_metrics
from calibrate.history.metrics.metric import Metrics
from calibrate.history.record import History
from calibrate.sim.kernel.context import Context
from calibrate.sim.kernel.part import FaultKind, Part


class _Alerts:
    cells = 1

    def start(self, context: Context) -> None:
        pass

    def finish(self) -> None:
        pass

    def metrics(self, history: History) -> Metrics:
        return alert_metrics(history)


SUPERVISOR = Part(
    title="supervisor",
    world_key=None,
    model=lambda scenario: _Alerts(),
    faults=(
        FaultKind("supervisor_restart", lasts=10),
        FaultKind("supervisor_pause"),
        FaultKind("clock_step", lasts=0, variations={"back": ("5s", "1d")}),
        FaultKind(
            "alerts_refused",
            variations={"status": (403, 429, 500), "rate": (0.5, 0.1)},
            shows_with=("credentials_rotated",),
        ),
    ),
    metrics=METRICS,
    invariants=(silent_failures,),
)
