"""Your own asyncio code, with its real SDK, against a simulated model service on simulated time.

The fixtures `fleet_backend`, `fleet_run` and `fleet_search` are the way in. These are the names that go with them.
"""

from pytest_calibrate.fleet.escapes import SimulationError
from pytest_calibrate.fleet.fixtures import FleetWarning
from pytest_calibrate.fleet.search import fault_schedules
from pytest_calibrate.model.exchange import Reply, Request, ToolUse

__all__ = ["FleetWarning", "Reply", "Request", "SimulationError", "ToolUse", "fault_schedules"]
