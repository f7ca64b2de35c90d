"""The progress monitor, the lease, stop, retries and context, for your own loop. Needs only the standard library."""

from calibrate.embed.context import GatheredContext, gather_context, gather_context_sync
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
    "GatheredContext",
    "Monitor",
    "Retry",
    "Supervisor",
    "Turn",
    "Verdict",
    "checkpoint",
    "current_turn",
    "gather_context",
    "gather_context_sync",
    "time_left",
]
