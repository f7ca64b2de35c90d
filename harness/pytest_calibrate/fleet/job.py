"""One job of a run, and what the backends note of it."""

import asyncio
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from pytest_calibrate.fleet.loop import Loop


@dataclass
class Run:
    """What the jobs of one run share. `services` has the state of each backend, which no other run sees."""

    loop: Loop
    seed: int
    most_requests: int
    unended: int  # Jobs, with those that have not started.
    all_ended: asyncio.Event = field(default_factory=asyncio.Event)
    services: dict[object, Any] = field(default_factory=dict)
    hang_costs: list[float] = field(default_factory=list)
    mistake: BaseException | None = None  # Of the test itself, such as a failed `assert`.
    is_over: bool = False  # What happens while it is torn down is not noted.

    def abort(self, mistake: BaseException) -> None:
        self.mistake = self.mistake or mistake
        self.loop.stop()


@dataclass(eq=False)
class Job:
    """`outcome` is succeeded, failed or never ended. It is `healthy` if it met no hang, error or repeating model."""

    run: Run
    number: int
    began: float
    ended: float | None = None
    outcome: str = ""
    error: BaseException | None = None
    healthy: bool = True
    duplicated: bool = False
    went_on: bool = False  # After a cancel, or after its own end.
    requests: int = 0
    calls: int = 0
    timeline: list[tuple[float, str]] = field(default_factory=list)
    awaited: dict[int, None] = field(default_factory=dict)  # The requests for which some task is waiting.
    dealings: dict[object, Any] = field(default_factory=dict)  # With each backend.
    task: "asyncio.Task[None] | None" = None  # Until it has ended.

    @property
    def took_s(self) -> float:
        return (self.began if self.ended is None else self.ended) - self.began

    def note(self, what: str) -> None:
        if not self.run.is_over:
            self.timeline.append((self.run.loop.elapsed, what))

    def end(self, outcome: str, what: str) -> None:
        if self.ended is None:
            self.ended, self.outcome = self.run.loop.elapsed, outcome
            self.note(what)
            self.task = None
            self.run.unended -= 1
            if not self.run.unended:
                self.run.all_ended.set()

    def give_up(self, why: str) -> None:
        if self.task:
            self.task.cancel()
        self.end("never ended", f"the job has NOT ENDED {why}, and is given up")

    def goes_on(self, what: str) -> None:
        if self.outcome != "never ended" and not self.run.is_over:
            self.went_on = True
            self.note(f"WORK GOES ON: {what}")


JOB: ContextVar[Job | None] = ContextVar("calibrate_job", default=None)
