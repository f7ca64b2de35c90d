"""The progress monitor, the lease and stop, for your own agent loop. Needs only the standard library."""

from calibrate.embed.monitor import Monitor, Verdict
from calibrate.embed.supervisor import Supervisor, Turn, checkpoint
from calibrate.supervision.cancel import Cancelled
from calibrate.supervision.rounds import Call

__all__ = ["Call", "Cancelled", "Monitor", "Supervisor", "Turn", "Verdict", "checkpoint"]
