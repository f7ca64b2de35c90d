"""What became of the jobs of one run."""

import hashlib
import marshal
import traceback
from collections import Counter
from contextlib import suppress
from functools import cached_property

from calibrate.history.metrics.metric import Metrics, share
from calibrate.history.metrics.timers import Tally, metrics_of
from calibrate.model.durations import spoken
from calibrate.model.timers.timer import Timer
from calibrate.text import counted, percent, printable
from pytest_calibrate.fleet.job import Job, Run
from pytest_calibrate.simulated.stand_ins import RESUMABLE

LONGEST_TIMELINE = 30
MOST_TRACEBACKS = 100


class Ledger:
    """The sums of a run's jobs. They do not depend on the order in which jobs are added."""

    def __init__(self) -> None:
        self.tally = Tally(Timer())
        self.errors: dict[int, BaseException] = {}
        self.worst: Job | None = None
        self.fingerprint = self.requests = self.calls = self.never_ended = self.went_on = 0

    def add(self, job: Job) -> None:
        if job.is_settled or not job.number:
            return
        job.is_settled = True
        self.tally.call_ended(job.began, job.began + job.took_s, job.outcome, job.healthy, *[job.duplicated] * 2)
        self.requests += job.requests
        self.calls += job.calls
        self.never_ended += job.outcome == "never ended"
        self.went_on += job.went_on
        self.fingerprint += _fingerprint_of(job)
        if self.worst is None or _badness(job) > _badness(self.worst):
            self.worst = job

    def add_an_error(self, job: Job, error: BaseException) -> None:
        """Its frames would keep all that the job had, and its open connections too."""
        job.error = self.errors[job.number] = error
        seen: set[int] = set()
        causes: list[BaseException | None] = [error]
        while causes:
            if (cause := causes.pop()) is None or id(cause) in seen:
                continue
            seen.add(id(cause))
            causes += [cause.__cause__, cause.__context__]
            if len(self.errors) > MOST_TRACEBACKS:
                cause.__traceback__ = None
            else:
                _clear_frames(cause)


def _clear_frames(error: BaseException) -> None:
    """Only those of plain functions. To clear that of a coroutine that is still waiting would end it."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if not frame.f_code.co_flags & RESUMABLE:
            with suppress(RuntimeError):  # It is still running.
                frame.clear()


def _fingerprint_of(job: Job) -> int:
    story = marshal.dumps((job.number, job.timeline), 2)  # Later versions of that format depend on what is shared.
    return int.from_bytes(hashlib.blake2s(story, digest_size=8).digest())


def _badness(job: Job) -> tuple[bool, bool, bool, float, int]:
    return job.outcome == "never ended", job.went_on, bool(job.error), round(job.took_s, 6), -job.number


class Result:
    """`metrics` are those of a timer around the job. `problems` are what is wrong at any threshold."""

    def __init__(self, run: Run, ledger: Ledger) -> None:
        self.seed = run.seed
        self.replay = ""  # The command that runs it again.
        self.errors = [ledger.errors[number] for number in sorted(ledger.errors)]  # What each failed job raised.
        self.digest = f"{ledger.fingerprint % 2**64:016x}"  # Of all that happened, with times to the microsecond.
        self.was_given_faults = any(service.faults for service in run.services.values())
        self.on_real_time = [f"{stack[-1].filename}:{stack[-1].lineno}" for stack in run.sleepers]
        self.metrics = _metrics(run, ledger)
        self.worst, self._jobs = ledger.worst or Job(run, 0, 0.0), len(ledger.tally.took)

    def __repr__(self) -> str:
        return f"<{self._headline()}>"

    @property
    def problems(self) -> list[str]:
        found = {"never ended": "never_ended", "went on working after a cancel or an end": "work_after_cancel"}
        counts = {what: int(self.metrics[metric] or 0) for what, metric in found.items()}
        return [f"{counted(count, 'job')} {what}" for what, count in counts.items() if count]

    @cached_property
    def explanation(self) -> str:
        worst = self.worst
        lines = [f"  {_clock(at)}  {what}" for at, what in worst.timeline]
        if (hidden := len(lines) - LONGEST_TIMELINE) > 1:
            lines[LONGEST_TIMELINE // 2 : -LONGEST_TIMELINE // 2] = [f"  ... {hidden:,} more"]
        if worst.error and str(worst.error):
            lines.append(f"  {type(worst.error).__name__}: {str(worst.error)[:300]}")
        errors = Counter(type(error).__name__ for error in self.errors).most_common(3)
        causes = [*self.problems, *(f"{count:,} failed with {name}" for name, count in errors)]
        head = [self._headline(), *(f"  {cause}" for cause in causes)]
        title = f"The worst is job {worst.number}, which took {spoken(worst.took_s)}:"
        replay = [f"Replay it: {self.replay}"] if self.replay else []
        return "\n".join(map(printable, [*head, title, *lines, *replay]))

    def _headline(self) -> str:
        jobs, failed = counted(self._jobs, "job"), percent(self.metrics["failed_share"] or 0)
        requests = counted(int(self.metrics["requests"] or 0), "request")
        return f"{failed} of {jobs} failed on the seed {self.seed}, with {requests}"


def _metrics(run: Run, ledger: Ledger) -> Metrics:
    tally = ledger.tally
    tally.hang_costs.extend(run.hang_costs)
    return metrics_of(tally, [fault for service in run.services.values() for fault in service.faults]) | {
        "attempts_mean": share(ledger.requests, ledger.calls),
        "requests": ledger.requests,
        "time_max_s": max(tally.took, default=None),
        "never_ended": ledger.never_ended,
        "work_after_cancel": ledger.went_on,
    }


def _clock(seconds: float) -> str:
    minutes, second = divmod(round(seconds, 1), 60)
    return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{second:04.1f}"
