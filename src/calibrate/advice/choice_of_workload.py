"""Choosing between the team's workload and the built-in one."""

from typing import TYPE_CHECKING

from calibrate.advice.workload import Workload
from calibrate.model.loader import Config

if TYPE_CHECKING:
    from calibrate.logs.tables import Logs


def workload_of(config: Config, logs: "Logs | None") -> Workload:
    if config.has_only_timers or (logs is None and not config.plan.workload):
        return Workload()
    from calibrate.advice.user_workload import user_workload  # NumPy is slow to import.

    return user_workload(config, logs)
