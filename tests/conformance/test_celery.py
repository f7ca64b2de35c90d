"""A real prefork worker on redis-server, beside what the preset predicts."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from celery import Celery
from kombu.transport.redis import Channel
from pytest_calibrate.rig.programs import program, until

from calibrate.model.timers.presets import PRESETS
from tests.conformance.celery_app import VISIBILITY_S
from tests.support import ROOT
from tests.timers import metrics_of, nested

SLOW_S = 1.5 * VISIBILITY_S  # As far from a second delivery as from a third.
OVERHEAD_S = 1.5  # What a busy machine may add.
TASKS = {
    "quick": {"takes": 0.2},
    "raises": {"errors": 1},
    "time_limit": {"takes": 60, "timeout": 1},
    "slow": {"takes": SLOW_S},
    "time_limit_after_the_lease": {"takes": 60, "timeout": SLOW_S},
}


@contextmanager
def running(*command, **options):
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        try:
            yield
        finally:
            os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture(scope="module")
def folder():
    """The path of a socket must be short, which pytest's own folders are not."""
    with TemporaryDirectory() as name:
        yield Path(name)


@pytest.fixture(scope="module")
def client(folder):
    socket = folder / "redis.sock"
    redis = [program("redis-server"), "--port", "0", "--unixsocket", socket, "--save", ""]
    worker = [sys.executable, "-m", "celery", "--app", "tests.conformance.celery_app", "worker"]
    worker += ["--pool", "prefork", "--concurrency", "8", "--without-mingle"]
    with pytest.MonkeyPatch.context() as patch, running(*redis, cwd=folder):
        for name in [name for name in os.environ if name.startswith("CELERY_")]:
            patch.delenv(name)  # They would win over any setting.
        patch.setenv("CELERY_BROKER_URL", f"redis+socket://{socket}")
        until(socket.exists)
        with running(*worker, cwd=folder, env=os.environ | {"PYTHONPATH": str(ROOT)}), Celery() as app:
            yield app


@pytest.fixture(scope="module")
def logs(client, folder):
    """The events of each task with their times. The tasks run side by side, and a slow control follows them.

    The sweep that hands the control out again would do the same with any earlier message that was not acked.
    """

    def log(name):
        lines = (folder / f"{name}.log").read_text().split("\n")[:-1]
        return [(event, float(at)) for event, at in map(str.split, lines)]

    def send(name, task):
        (folder / f"{name}.log").touch()
        client.send_task("work", (task.get("takes", 0), "errors" in task), task_id=name, time_limit=task.get("timeout"))

    for name, task in TASKS.items():
        send(name, task)
    until(lambda: all(running_at_once(log(name))[-1:] == [0] for name in TASKS), 60)
    send("control", TASKS["slow"])
    until(lambda: "succeeded" in dict(log("control")))
    assert max(running_at_once(log("control"))) == 2, "the control was not handed out again"
    return {name: log(name) for name in TASKS}


def running_at_once(log):
    """After each event."""
    return list(accumulate(1 if event == "started" else -1 for event, _ in log))


def test_the_default_is_kombus():
    assert Channel.visibility_timeout == PRESETS["celery"].values["timeout"]


@pytest.mark.parametrize(
    ("name", "attempts", "outcome"),
    [
        ("quick", 1, "succeeded"),
        ("raises", 1, "RuntimeError"),
        ("time_limit", 1, "TimeLimitExceeded"),
        ("slow", 2, "succeeded"),
        ("time_limit_after_the_lease", 2, "TimeLimitExceeded"),
    ],
)
def test_attempts_failures_duplicates_and_time_match_the_preset(logs, name, attempts, outcome):
    log = logs[name]
    assert [event for event, _ in log] == ["started"] * attempts + [outcome] * attempts
    failed, duplicated = outcome != "succeeded", max(running_at_once(log)) > 1
    predicted = metrics_of(nested(queue={"preset": "celery", "timeout": VISIBILITY_S}, task=TASKS[name]))
    assert (attempts, failed, duplicated) == (
        predicted["attempts_mean:queue"],
        predicted["failed_share:queue"],
        predicted["duplicated_share:queue"],
    )
    times = [at for _, at in log]
    ended = times[-1] if failed else times[attempts]  # The last failure, or the first success.
    assert abs(ended - times[0] - predicted["time_mean_s:queue"]) < OVERHEAD_S
