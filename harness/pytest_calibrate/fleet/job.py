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
    ignored_a_cancel: bool = False
    after_its_end: list[tuple[float, str]] = field(default_factory=list)  # Notes of work that no other job awaited.
    served_at: int = 0  # Its count of requests when a task of its own last answered another job.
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

    @property
    def went_on(self) -> bool:
        return self.ignored_a_cancel or bool(self.after_its_end)

    def goes_on(self, what: str) -> None:
        if self.outcome == "never ended" or self.run.is_over:
            return
        self.note(f"WORK GOES ON: {what}")
        if self.ended is None:
            self.ignored_a_cancel = True
        else:
            self.after_its_end.append(self.timeline[-1])

    def served_another(self) -> None:
        """So its work since its end was wanted, and counts towards no limit of its own."""
        if self.after_its_end and not self.run.is_over:
            first = len(self.timeline) - 1
            while self.timeline[first] is not self.after_its_end[0]:
                first -= 1
            self.timeline[first:] = [each for each in self.timeline[first:] if each not in self.after_its_end]
            self.after_its_end = []
        self.served_at = self.requests


JOB: ContextVar[Job | None] = ContextVar("calibrate_job", default=None)
