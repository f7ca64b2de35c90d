"""What stands behind `fleet_backend`, `fleet_run`, `fleet_search` and `fleet_audit` in one test."""

import os
import shlex
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import pytest

from calibrate.errors import InputError
from pytest_calibrate import options
from pytest_calibrate.fleet.audit import Audit, audit
from pytest_calibrate.fleet.backend import Backend
from pytest_calibrate.fleet.result import Result
from pytest_calibrate.fleet.run import run_jobs
from pytest_calibrate.fleet.search import Schedule, smallest_failure
from pytest_calibrate.fleet.starting import Work


class FleetWarning(UserWarning):
    """A run had a job that never ended, work that went on after a cancel, or a thread that kept real time."""


def _warn_of_threads(places: Iterable[str]) -> None:
    for place in places:
        message = f"{place}: this thread is from before the run and keeps real time, so the result leaves it out"
        warnings.warn(message, FleetWarning, stacklevel=3)


class Runs:
    """`last` is the result that explains a failure of the test."""

    def __init__(self, request: pytest.FixtureRequest) -> None:
        self.last: Result | None = None
        self._seed: int = options.value_of(request.config, "--fleet-seed")
        file = os.path.relpath(request.path, request.config.invocation_params.dir)
        self._test = shlex.quote(f"{file}::{request.node.nodeid.partition('::')[2]}")
        self._is_searching = self._met_faults = False
        self._backends: list[Backend] = []

    def backend(self, **options: Any) -> Backend:
        self._backends.append(backend := Backend(**options))
        return backend

    def audit(self, job: Work, **options: Any) -> Audit:
        __tracebackhide__ = True
        found = audit(job, self._backends, **{"seed": self._seed, **options})
        _warn_of_threads(found.on_real_time)
        if found.failed:
            pytest.fail(found.report, pytrace=False)
        return found

    def run(self, job: Work, *, seed: int | None = None, **options: Any) -> Result:
        __tracebackhide__ = True
        self.last = result = run_jobs(job, self._backends, seed=self._seed if seed is None else seed, **options)
        self._met_faults |= result.was_given_faults
        result.replay = f"pytest {self._test} --fleet-seed {self._seed}"
        if result.problems and not self._is_searching:
            warnings.warn(result.explanation, FleetWarning, stacklevel=2)
        _warn_of_threads(result.on_real_time)
        return result

    def search(self, trial: Callable[[Schedule], object], **options: Any) -> None:
        """A job that never ends, or work after a cancel, fails a trial whatever it asserts."""
        __tracebackhide__ = True

        def strictly(faults: Schedule) -> object:
            self.last, self._met_faults = None, False
            returned = trial(faults)
            if self.last and self.last.problems:
                raise AssertionError("; ".join(self.last.problems))
            if self.last and not faults and self.last.metrics["failed_share"] == 1:
                raise AssertionError("every job fails even without a fault, so a search would show nothing")
            if self.last and faults and not self._met_faults:
                raise InputError("no backend that got a request has the faults; pass `faults=faults` to fleet_backend")
            return returned

        self._is_searching = True
        try:
            found = smallest_failure(strictly, **{"seed": self._seed, **options})
        finally:
            self._is_searching = False
        if found:
            faults, failure = found
            pytest.fail(f"The smallest schedule that breaks it:\n  faults={faults}\n{failure}", pytrace=False)
