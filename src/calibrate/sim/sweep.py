"""Many trials at once, on this machine's cores or on a Dask cluster. The results are the same either way."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass

from calibrate.errors import InputError
from calibrate.model.settings import Settings
from calibrate.processes import cores, process_pool
from calibrate.sim.schema import Scenario
from calibrate.sim.trial import Trial, measure, seeds_of

SEEDS_PER_JOB = 10
CONNECT_S = 10


@dataclass(frozen=True)
class Sweep:
    """Without an executor it runs in this process. `advance` hears how many jobs are done, and of how many."""

    executor: Executor | None = None
    first_seed: int | None = None
    seeds: int | None = None
    advance: Callable[[int, int], None] = lambda done, total: None

    def trials(self, cases: Sequence[tuple[Scenario, Settings]]) -> list[Trial]:
        trials = [Trial(scenario, settings, {}) for scenario, settings in cases]
        jobs = [(trial, seeds) for trial in trials for seeds in self._batches(trial.scenario)]
        map_jobs = self.executor.map if self.executor else map
        results = map_jobs(
            measure,
            [trial.scenario for trial, _ in jobs],
            [trial.settings for trial, _ in jobs],
            [seeds for _, seeds in jobs],
        )
        for done, ((trial, _), by_seed) in enumerate(zip(jobs, results, strict=True), 1):
            trial.by_seed.update(by_seed)
            self.advance(done, len(jobs))
        return trials

    def trial(self, scenario: Scenario, settings: Settings) -> Trial:
        return self.trials([(scenario, settings)])[0]

    def _batches(self, scenario: Scenario) -> list[range]:
        seeds = seeds_of(scenario, self.first_seed)
        seeds = range(seeds.start, seeds.start + (self.seeds or len(seeds)))
        return [seeds[start : start + SEEDS_PER_JOB] for start in range(0, len(seeds), SEEDS_PER_JOB)]


@contextmanager
def executor_for(scheduler: str | None = None) -> Iterator[Executor | None]:
    """The Dask cluster at this address, or else all the cores of this machine."""
    if scheduler:
        with _cluster(scheduler) as executor:
            yield executor
    elif cores() == 1:
        yield None
    else:
        with process_pool(cores(), measure.__module__) as pool:
            yield pool


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: install fleet-calibrate with its extra `cluster`") from None
    try:
        client = Client(address, timeout=CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=CONNECT_S)
        except TimeoutError:
            raise InputError(f"the Dask scheduler at {address} has no workers") from None
        yield client.get_executor(pure=False, retries=2)
