"""Your own code, unchanged, against a simulated model service on simulated time.

The fixtures `fleet_backend`, `fleet_run`, `fleet_search` and `fleet_audit` are the way in. These names go with them.
"""

from pytest_calibrate.fleet.fixtures import FleetWarning
from pytest_calibrate.fleet.http import HttpRequest
from pytest_calibrate.fleet.search import fault_schedules
from pytest_calibrate.model.exchange import Reply, Request, ToolUse
from pytest_calibrate.simulated.escapes import SimulationError

__all__ = ["FleetWarning", "HttpRequest", "Reply", "Request", "SimulationError", "ToolUse", "fault_schedules"]
