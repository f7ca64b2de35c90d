"""What became of the jobs of one run."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

from calibrate.history.metrics.metric import Metrics, share
from calibrate.history.metrics.timers import Tally, metrics_of
from calibrate.model.durations import spoken
from calibrate.model.timers.timer import Timer
from calibrate.text import counted, percent, printable
from pytest_calibrate.fleet.job import Job, Run

LONGEST_TIMELINE = 30


class Result:
    """`metrics` are those of a timer around the job. `problems` are what is wrong at any threshold."""

    def __init__(self, run: Run, jobs: Sequence[Job]) -> None:
        self.seed = run.seed
        self.replay = ""  # The command that runs it again.
        self._jobs = jobs
        self.was_given_faults = any(service.faults for service in run.services.values())
        self.metrics = _metrics(run, self._jobs)

    def __repr__(self) -> str:
        return f"<{self._headline()}>"

    @property
    def errors(self) -> list[BaseException]:
        """What each failed job raised."""
        return [job.error for job in self._jobs if job.error]

    @property
    def problems(self) -> list[str]:
        found = {"never ended": "never_ended", "went on working after a cancel or an end": "work_after_cancel"}
        counts = {what: int(self.metrics[metric] or 0) for what, metric in found.items()}
        return [f"{counted(count, 'job')} {what}" for what, count in counts.items() if count]

    @cached_property
    def digest(self) -> str:
        """A fingerprint of all that happened, with times to the microsecond."""
        lines = (f"{job.number} {at:.6f} {what}" for job in self._jobs for at, what in job.timeline)
        return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:16]

    @cached_property
    def explanation(self) -> str:
        worst = max(
            self._jobs, key=lambda job: (job.outcome == "never ended", job.went_on, bool(job.error), job.took_s)
        )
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
        jobs, failed = counted(len(self._jobs), "job"), percent(self.metrics["failed_share"] or 0)
        requests = counted(int(self.metrics["requests"] or 0), "request")
        return f"{failed} of {jobs} failed on the seed {self.seed}, with {requests}"


def _metrics(run: Run, jobs: Sequence[Job]) -> Metrics:
    tally = Tally(Timer())
    tally.hang_costs.extend(run.hang_costs)
    for job in jobs:
        tally.call_ended(job.began, job.began + job.took_s, job.outcome, job.healthy, job.duplicated, job.duplicated)
    requests = sum(job.requests for job in jobs)
    return metrics_of(tally, [fault for service in run.services.values() for fault in service.faults]) | {
        "attempts_mean": share(requests, sum(job.calls for job in jobs)),
        "requests": requests,
        "time_max_s": max(tally.took, default=None),
        "never_ended": sum(job.outcome == "never ended" for job in jobs),
        "work_after_cancel": sum(job.went_on for job in jobs),
    }


def _clock(seconds: float) -> str:
    minutes, second = divmod(round(seconds, 1), 60)
    return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{second:04.1f}"
