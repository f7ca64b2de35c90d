"""The progress monitor, the lease, stop and retries, for your own agent loop. Needs only the standard library."""

from calibrate.embed.monitor import Monitor, Verdict
from calibrate.embed.retry import Retry, time_left
from calibrate.embed.supervisor import Supervisor, Turn, checkpoint, current_turn
from calibrate.model.timers.timer import Backoff
from calibrate.supervision.cancel import Cancelled
from calibrate.supervision.rounds import Call

__all__ = [
    "Backoff",
    "Call",
    "Cancelled",
    "Monitor",
    "Retry",
    "Supervisor",
    "Turn",
    "Verdict",
    "checkpoint",
    "current_turn",
    "time_left",
]
