"""Synthetic stacks whose answers are known: a job's deadline around an SDK that retries.

They are worked out with NumPy alone, so that the advice is not judged by the simulator that made it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import inf

import numpy as np

PAUSES_S = 0.875 * np.array([0.5, 1, 2, 4, 8, 8, 8, 8])  # The means of the SDK's.
ALLOWED, TRUTH_JOBS = 0.01, 60_000
SHAPES = ("lognormal", "Weibull", "two humps")


@dataclass(frozen=True)
class Values:
    timeout: float
    retries: int
    deadline: float = inf


@dataclass(frozen=True)
class Truth:
    """`cut_off` is of healthy jobs, and `failed` of the jobs that would have succeeded with no hang."""

    cut_off: float
    failed: float
    mean_s: float

    @property
    def is_safe(self) -> bool:
        return self.cut_off <= ALLOWED and self.failed <= ALLOWED


@dataclass(frozen=True)
class Jobs:
    """A row for each job. `needs` is 0 past its last call, and `hangs` counts the hangs in a row that a call meets."""

    needs: np.ndarray
    hangs: np.ndarray

    def under(self, values: Values) -> tuple[np.ndarray, np.ndarray]:
        """How long each call takes, and whether it fails. Those after a failure are never made."""
        attempts = values.retries + 1
        fails = (self.needs >= values.timeout) | (self.hangs >= attempts)
        lost = np.where(fails, attempts, self.hangs)
        paused = np.append(0, np.cumsum(PAUSES_S))[np.minimum(lost, values.retries)]
        took = lost * values.timeout + paused + np.where(fails, 0, self.needs)
        is_made = np.cumsum(fails, axis=1) - fails == 0
        return took * is_made, fails & is_made


@dataclass(frozen=True)
class Stack:
    seed: int
    shape: str
    median_s: float
    spread: float
    calls: int
    hang_share: float

    @classmethod
    def drawn(cls, seed: int) -> "Stack":
        random = np.random.default_rng(seed)
        median_s, spread = float(np.exp(random.uniform(np.log(2), np.log(40)))), random.uniform(0.4, 1.1)
        return cls(seed, SHAPES[seed % 3], median_s, spread, int(random.integers(1, 13)), random.uniform(0.003, 0.03))

    def jobs(self, count: int, stream: int) -> Jobs:
        random = np.random.default_rng([self.seed, stream])
        size = (count, 2 * self.calls)
        if self.shape == "Weibull":
            needs = random.weibull(1 / self.spread, size) / np.log(2) ** self.spread
        elif self.shape == "lognormal":
            needs = random.lognormal(0, self.spread, size)
        else:
            needs = random.lognormal(0, self.spread / 2, size) * np.where(random.random(size) < 0.1, 4, 1)
        is_made = np.arange(size[1]) < random.integers(1, size[1], (count, 1))
        return Jobs(self.median_s * needs * is_made, (random.geometric(1 - self.hang_share, size) - 1) * is_made)

    @cached_property
    def _many(self) -> Jobs:
        return self.jobs(TRUTH_JOBS, stream=0)

    def least_timeout(self, cut_off: float = ALLOWED) -> float:
        return float(np.quantile(self._many.needs.max(axis=1), 1 - cut_off)) * 1.0001

    def _judge(self, timeout: float, retries: int) -> tuple[Callable[[float], Truth], np.ndarray]:
        """The truth at any deadline, and the times of the jobs with none."""
        needs = self._many.needs
        took, fails = self._many.under(Values(timeout, retries))
        times, too_slow, work, fail = (
            took.sum(axis=1),
            needs.max(axis=1) >= timeout,
            needs.sum(axis=1),
            fails.any(axis=1),
        )

        def at(deadline: float) -> Truth:
            cut_off = too_slow | (work >= deadline)
            failed = (fail | (times >= deadline)) & ~cut_off
            return Truth(cut_off.mean(), failed.mean(), float(np.minimum(times, deadline).mean()))

        return at, times

    def truth(self, values: Values) -> Truth:
        return self._judge(values.timeout, values.retries)[0](values.deadline)

    def best_mean_s(self) -> float:
        """Of the safe values on a grid of timeouts, retries and deadlines."""
        truths = []
        for cut_off, retries in product((ALLOWED, ALLOWED / 1.5, ALLOWED / 3, ALLOWED / 10), range(4)):
            at, times = self._judge(self.least_timeout(cut_off), retries)
            truths += map(at, (inf, *np.quantile(times, [0.998, 0.995, 0.991])))
        return min(truth.mean_s for truth in truths if truth.is_safe)

    def log(self, count: int, values: Values, stream: int = 1) -> str:
        """A table of calls, as traces give them: the SDK's retries are inside each call."""
        took, fails = self.jobs(count, stream).under(values)
        rows = ["name,id,parent,timestamp,duration_s,outcome"]
        for job, (times, failures) in enumerate(zip(took, fails, strict=True)):
            start = now = 1_780_000_000 + 600.0 * job
            outcome = "failure" if failures.any() else "success"
            for seconds, failed in zip(times[times > 0], failures, strict=False):
                if now + seconds - start >= values.deadline:  # A call that is cancelled leaves no span.
                    now, outcome = start + values.deadline, "timeout"
                    break
                rows.append(f"model,,{job},{now:.3f},{seconds:.3f},{'timeout' if failed else 'success'}")
                now += seconds
            rows.append(f"job,{job},,{start:.3f},{now - start:.3f},{outcome}")
        return "\n".join(rows) + "\n"
