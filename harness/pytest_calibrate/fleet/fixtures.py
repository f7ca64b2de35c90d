"""What stands behind `fleet_run` and `fleet_search` in one test."""

import os
import shlex
import warnings
from collections.abc import Callable
from typing import Any

import pytest

from pytest_calibrate.fleet.result import Result
from pytest_calibrate.fleet.run import Work, run_jobs
from pytest_calibrate.fleet.search import Schedule, smallest_failure


class FleetWarning(UserWarning):
    """A run had a job that never ended, or work that went on after a cancel."""


class Runs:
    """`last` is the result that explains a failure of the test."""

    def __init__(self, request: pytest.FixtureRequest) -> None:
        self.last: Result | None = None
        self._seed: int = request.config.getoption("--fleet-seed")
        file = os.path.relpath(request.path, request.config.invocation_params.dir)
        self._test = shlex.quote(f"{file}::{request.node.nodeid.partition('::')[2]}")
        self._is_searching = False

    def run(self, job: Work, *, seed: int | None = None, **options: Any) -> Result:
        __tracebackhide__ = True
        self.last = result = run_jobs(job, seed=self._seed if seed is None else seed, **options)
        result.replay = f"pytest {self._test} --fleet-seed {self._seed}"
        if result.problems and not self._is_searching:
            warnings.warn(result.explanation, FleetWarning, stacklevel=2)
        return result

    def search(self, trial: Callable[[Schedule], object], **options: Any) -> None:
        """A job that never ends, or work after a cancel, fails a trial whatever it asserts."""
        __tracebackhide__ = True

        def strictly(faults: Schedule) -> object:
            self.last = None
            returned = trial(faults)
            if self.last and self.last.problems:
                raise AssertionError("; ".join(self.last.problems))
            return returned

        self._is_searching = True
        try:
            found = smallest_failure(strictly, **{"seed": self._seed, **options})
        finally:
            self._is_searching = False
        if found:
            faults, failure = found
            pytest.fail(f"The smallest schedule that breaks it:\n  faults={faults}\n{failure}", pytrace=False)
