"""A real consumer on nats-server, beside what the preset predicts."""

import asyncio

import pytest
from pytest_calibrate.rig.nats import Nats

from calibrate.model.timers.presets import PRESETS
from tests.conformance.consumer import Consumer
from tests.timers import metrics_of, nested


@pytest.fixture
def url(tmp_path):
    (server := Nats(tmp_path)).start()
    yield server.url
    server.kill()


def test_the_defaults_are_the_servers(url):
    config = asyncio.run(Consumer(url, asyncio.sleep).run(0, quiet_s=0))
    assert (config.ack_wait, config.max_deliver) == (PRESETS["jetstream"].values["timeout"], -1)


@pytest.mark.parametrize(
    ("queue", "job", "deliveries"),
    [
        ({}, {"takes": 0.2}, 1),
        ({}, {"takes": 2.5}, 3),
        ({"attempts": 2}, {"takes": 2.5}, 2),
        ({"heartbeat": 0.2}, {"takes": 2.5}, 1),
        ({"attempts": 3}, {"takes": 60, "timeout": 0.4}, 3),
        ({"attempts": 2}, {"takes": 60, "timeout": 1.5}, 2),
    ],
    ids=["quick", "slow", "max_deliver", "in_progress", "a failure is handed back", "the worst case"],
)
def test_deliveries_duplicates_and_time_match_the_preset(url, queue, job, deliveries):
    def work(_):
        return asyncio.wait_for(asyncio.sleep(job["takes"]), job.get("timeout"))

    consumer = Consumer(url, work, 1.0, queue.get("attempts"), queue.get("heartbeat"))
    asyncio.run(consumer.run(1, quiet_s=1.3))
    real = consumer.jobs[0]
    predicted = metrics_of(nested(queue={"preset": "jetstream", "timeout": 1, **queue}, job=job))
    assert real.deliveries == predicted["attempts_mean:queue"] == deliveries
    assert (real.duplicated, not real.succeeded) == (
        predicted["duplicated_share:queue"],
        predicted["failed_share:queue"],
    )
    assert -0.1 < real.ended - real.began - predicted["time_mean_s:queue"] < 0.4
