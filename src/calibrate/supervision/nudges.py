"""The events and decisions of the watchdog."""

from typing import Literal

from calibrate.supervision.events import Record

PaneState = Literal["idle", "working", "draft", "dialog", "scrolling", "gone", "starting", "unknown"]
NudgeKind = Literal["idle", "reminder", "wakeup"]


class HumanActive(Record):
    """A human typed at this agent's terminal, or only looked at it."""

    glance: bool


class HumanWasActive(Record):
    """A human did something at this terminal before it was watched. It may have been typing, so the gate counts it."""

    at: float


class PaneSeen(Record):
    """What the agent's terminal shows now. `draft` is a half-typed line, and `gone` an agent that has exited."""

    state: PaneState


class Wakeup(Record):
    """A task has arrived for the agent."""

    task: str


class Delivered(Record):
    """The last nudge was submitted to the agent."""


class Submitted(Record):
    """The same, to an agent that keeps a record. Only `Answered`, `Refused` or `Undelivered` settles such a nudge.

    With a `task`, it was an earlier daemon that submitted its wakeup.
    """

    task: str | None = None


class Refused(Record):
    """The agent took the last nudge, and its model gave an error in place of an answer."""


class Undelivered(Record):
    """The last nudge did not reach the agent."""

    reason: str


class Answered(Record):
    """The model answered the last nudge, or the screen shows a reply with no work, such as "nothing to do"."""


class Nudge(Record):
    """Prompt the agent, then report `Delivered` or `Undelivered`."""

    kind: NudgeKind
    reason: str
    task: str | None = None


class Hold(Record):
    """A nudge is due and is held back. `cause` is `gate`, `outage` or the state of the pane."""

    kind: NudgeKind
    cause: str
    reason: str


class Handled(Record):
    """The agent has reacted to this task's wakeup, which need not be kept any longer."""

    task: str


class SetAside(Record):
    """The agent answers other nudges and never this task's. Keep it for a human, and go on with the others."""

    task: str
