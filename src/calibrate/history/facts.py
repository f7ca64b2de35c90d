"""What really happened in a world, as opposed to what the components saw and decided."""

from calibrate.supervision.events import Record


class FaultBegan(Record):
    kind: str
    target: str


class FaultEnded(Record):
    kind: str
    target: str


class FaultFired(Record):
    """The fault had its first effect."""

    kind: str


class SupervisorState(Record):
    state: str  # running, paused or down


class TaskCreated(Record):
    task: str
    listed: bool  # It is in the task system too.


class TaskStarted(Record):
    task: str
    waited_s: float


class ModelRefused(Record):
    """A nudge for this task reached the agent, and met an outage of its model."""

    task: str


class RetriedItsModel(Record):
    """The agent tries its model in vain for this long from now, and is not free meanwhile."""

    seconds: float


class TaskFinished(Record):
    task: str


class StillQueued(Record):
    """At the end of the history, the bus or the supervisor's store still holds this task's wakeup."""

    task: str


class KeysSent(Record):
    """A nudge landed where it could do harm."""

    state: str


class Interrupted(Record):
    """A nudge landed in the middle of a conversation."""


class HumanSaw(Record):
    key: str


class Spent(Record):
    """A paid call to a model."""

    turn: str


class TurnFinished(Record):
    turn: str
    nature: str  # productive, looping or stalled
    outcome: str  # completed, cut_off, cancelled or unfinished
    wasted_rounds: int
    warned: bool
    stalled_s: float


class RanAway(Record):
    """A process began that will always find more to do."""

    backend: str


class TroubleBegan(Record):
    """A process went quiet, or began to loop."""


class RunFinished(Record):
    healthy: bool
    outcome: str  # completed, killed or unfinished
    agents_killed: int


class AttemptHung(Record):
    attempt: int
    sends_keep_alives: bool


class JobFinished(Record):
    timer: str
    outcome: str  # succeeded, failed or never ended
    took_s: float
    duplicated: bool
    is_plain: bool  # It met nothing that the sums of the worst case leave out.
