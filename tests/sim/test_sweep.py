import subprocess
import sys
from contextlib import ExitStack

import pytest
from pytest_calibrate.rig import until

from calibrate.config import Settings
from calibrate.sim import sweep
from calibrate.sim.scenario.file import scenario_from
from calibrate.sim.sweep import Sweep, executor_for

SCENARIO = scenario_from({"seeds": 200, "duration": "12h"})


@pytest.fixture(scope="module")
def alone():
    return Sweep().trial(SCENARIO, Settings()).by_seed


@pytest.fixture
def cluster(tmp_path):
    """The address of a real scheduler on loopback, and its two workers."""
    distributed = pytest.importorskip("distributed")
    with ExitStack() as stack:

        def start(*arguments):
            options = [
                "--host",
                "127.0.0.1",
                "--dashboard-address",
                "127.0.0.1:0",
                "--no-dashboard",
                "--scheduler-file",
                tmp_path / "s.json",
            ]
            process = stack.enter_context(
                subprocess.Popen([sys.executable, "-m", "dask", *arguments, *options], cwd=tmp_path)
            )
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", "0")
        until(lambda: (tmp_path / "s.json").exists(), 60)
        workers = [start("worker", "--no-nanny", "--nthreads", "1") for _ in range(2)]
        with distributed.Client(scheduler_file=str(tmp_path / "s.json")) as client:
            client.wait_for_workers(2, timeout=60)
            address = client.scheduler.address
        yield address, workers


def test_all_cores_give_the_results_of_one(alone):
    with executor_for() as executor:
        assert Sweep(executor).trial(SCENARIO, Settings()).by_seed == alone


def test_a_cluster_gives_them_too_though_a_worker_is_killed_midway(alone, cluster, cli):
    address, workers = cluster
    with executor_for(address) as executor:
        trial = Sweep(executor, advance=lambda done, total: done == 3 and workers[0].kill()).trial(SCENARIO, Settings())
    assert trial.by_seed == alone
    assert workers[0].wait(10) == -9
    assert cli("replay", "long_gate", "--scheduler", address).out == cli("replay", "long_gate").out


def test_a_cluster_with_no_workers_is_a_usage_error(cli, monkeypatch, cluster):
    monkeypatch.setattr(sweep, "CONNECT_S", 2)
    address, workers = cluster
    for worker in workers:
        worker.kill(), worker.wait()
    assert "has no workers" in cli("replay", "long_gate", "--scheduler", address).err
