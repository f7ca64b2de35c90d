"""What must hold of jobs under a tree of timers. The actor of a call is its path, as in `job 3 #1 > model 2`."""

from calibrate.history.facts import JobFinished
from calibrate.history.invariants.violation import Violation, Violations
from calibrate.history.record import History
from calibrate.model.loaded_tree import LoadedTree
from calibrate.supervision.attempts import AbortAttempt, AttemptFailed, AttemptSucceeded, StartAttempt
from calibrate.supervision.worst_case import WorstCase

_ROUNDING = 1e-6


def work_after_cancel(history: History) -> Violations:
    """When an attempt is aborted, every attempt inside it is too, and none starts or succeeds there afterwards."""
    aborted: dict[str, float] = {}
    running: dict[str, None] = {}
    for at, actor, record in history.entries:
        if not isinstance(record, StartAttempt | AttemptSucceeded | AttemptFailed | AbortAttempt):
            continue
        attempt = f"{actor} #{record.attempt}"
        if isinstance(record, StartAttempt | AttemptSucceeded) and (outer := _aborted_around(attempt, aborted)):
            yield Violation(at, actor, f"works on, though {outer} was aborted")
        if isinstance(record, StartAttempt):
            running[attempt] = None
        else:
            running.pop(attempt, None)
        if isinstance(record, AbortAttempt):
            aborted[attempt] = at
    for attempt in running:
        if outer := _aborted_around(attempt, aborted):
            yield Violation(aborted[outer], attempt.rpartition(" #")[0], f"was left running when {outer} was aborted")


def _aborted_around(attempt: str, aborted: dict[str, float]) -> str | None:
    while attempt and attempt not in aborted:
        attempt = attempt.rpartition(" > ")[0]
    return attempt or None


def overlong_jobs(history: History) -> Violations:
    """Each job ends within the worst case that the sums give, unless it met something that they leave out."""
    tree = LoadedTree.declared(history.settings.timers)
    bounds = {root: WorstCase(tree).call_s(root) for root in tree.roots}
    for at, actor, job in history.of(JobFinished):
        timer = tree[job.timer]
        # Whatever it meets, a job cannot outlast a total timer of its own.
        is_under_a_deadline = timer.traits.is_a_deadline and timer.most_attempts == 1 and not timer.workers
        bound = bounds[job.timer] if job.is_plain else timer.cancels_after if is_under_a_deadline else float("inf")
        if job.took_s > bound + _ROUNDING * max(at, 1) or (job.outcome == "never ended" and bound < float("inf")):
            yield Violation(at, actor, f"{job.outcome} after {job.took_s:g} s, and its bound is {bound:g} s")
