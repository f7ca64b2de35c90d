"""One whole stack of real things against the simulator: JetStream, a deadline, tenacity and the OpenAI SDK."""

import asyncio
import tempfile
from collections import Counter
from importlib.metadata import version
from pathlib import Path
from random import Random
from statistics import fmean, quantiles

import openai
import tenacity
from pytest_calibrate.rig.nats import Nats

from benchmarks.common import publish, table
from calibrate.config import Settings
from calibrate.history.metrics.metric import spoken_metric
from calibrate.sim.scenario.file import scenario_from
from calibrate.sim.trial import run_trial
from tests.conformance.consumer import Consumer
from tests.conformance.model_server import ModelServer, Reply

JOBS, GAP_S = 4000, 0.15
ACK_WAIT_S, DELIVERIES, DEADLINE_S = 5.0, 2, 8.0
FRAMEWORK_ATTEMPTS, FRAMEWORK_PAUSE_S, TIMEOUT_S, SDK_RETRIES = 2, 0.5, 2.0, 1
CALLS, MEDIAN_S, SIGMA, HANGS, ERRORS = 3, 0.7, 0.6, 0.05, 0.1
TIMERS = {
    "queue": {"preset": "jetstream", "timeout": ACK_WAIT_S, "attempts": DELIVERIES},
    "job": {"inside": "queue", "timeout": DEADLINE_S},
    "framework": {
        "inside": "job",
        "preset": "tenacity",
        "calls": CALLS,
        "attempts": FRAMEWORK_ATTEMPTS,
        "backoff": {"first": FRAMEWORK_PAUSE_S},
    },
    "model": {
        "inside": "framework",
        "preset": "openai",
        "timeout": TIMEOUT_S,
        "retries": SDK_RETRIES,
        "takes": {"dist": "lognormal", "median": MEDIAN_S, "sigma": SIGMA},
        "hangs": HANGS,
        "errors": ERRORS,
    },
}


def reply_to(prompt: str, random: Random) -> Reply:
    """A prompt takes as long each time that it is sent. Hangs and errors strike each request afresh."""
    if (draw := random.random()) < HANGS + ERRORS:
        return Reply(after_s=2 * TIMEOUT_S) if draw < HANGS else Reply(status=500)
    return Reply(after_s=min(MEDIAN_S * Random(prompt).lognormvariate(0, SIGMA), 2 * TIMEOUT_S))


async def measured(nats_url: str, server: ModelServer) -> dict[str, float]:
    client = openai.AsyncOpenAI(api_key="none", base_url=server.url, timeout=TIMEOUT_S, max_retries=SDK_RETRIES)
    counts: Counter[str] = Counter()

    @tenacity.retry(stop=tenacity.stop_after_attempt(FRAMEWORK_ATTEMPTS), wait=tenacity.wait_fixed(FRAMEWORK_PAUSE_S))
    async def ask(prompt: str) -> None:
        counts["model"] += 1
        await client.chat.completions.create(model="m", messages=[{"role": "user", "content": prompt}])

    async def work(job: int) -> None:
        async with asyncio.timeout(DEADLINE_S):
            for call in range(CALLS):
                counts["framework"] += 1
                await ask(f"{job}/{call}")

    consumer = Consumer(nats_url, work, ACK_WAIT_S, DELIVERIES)
    await consumer.run(JOBS, GAP_S)
    jobs = list(consumer.jobs.values())
    times = [job.ended - job.began for job in jobs]
    return {
        "failed_share:queue": fmean(not job.succeeded for job in jobs),
        "duplicated_share:queue": fmean(job.duplicated for job in jobs),
        "attempts_mean:queue": fmean(job.deliveries for job in jobs),
        "attempts_mean:framework": counts["model"] / counts["framework"],
        "attempts_mean:model": len(server.arrivals) / counts["model"],
        "time_mean_s:queue": fmean(times),
        "time_p95_s:queue": quantiles(times, n=20)[-1],
    }


def row(metric: str, predicted: float, real: float) -> tuple[str, ...]:
    if metric.partition(":")[0].endswith("_share"):
        difference, is_close = f"{100 * (predicted - real):+.1f} points", abs(predicted - real) <= 0.02
    else:
        difference, is_close = f"{predicted / real - 1:+.1%}", abs(predicted / real - 1) <= 0.1
    say = (lambda value: f"{value:.2f} s") if "_s:" in metric else (lambda value: spoken_metric(metric, value))
    return f"`{metric}`", say(predicted), say(real), difference, "yes" if is_close else "NO"


def main() -> None:
    scenario = scenario_from({"duration": JOBS, "seeds": 10, "world": {"jobs": 1}, "timers": TIMERS})
    predicted = run_trial(scenario, Settings()).metrics
    random = Random(0)
    with tempfile.TemporaryDirectory() as folder, ModelServer(lambda prompt: reply_to(prompt, random)) as server:
        (nats := Nats(Path(folder))).start()
        try:
            real = asyncio.run(measured(nats.url, server))
        finally:
            nats.kill()
    publish(
        "timer-stack",
        "A real stack against the simulator",
        f"{JOBS:,} jobs went through a JetStream consumer on nats-server (an ack wait of {ACK_WAIT_S:g} s, "
        f"{DELIVERIES} deliveries, and a NAK on failure). Each had an asyncio deadline of {DEADLINE_S:g} s, and made "
        f"{CALLS} calls "
        f"through tenacity {version('tenacity')} ({FRAMEWORK_ATTEMPTS} attempts) around openai {version('openai')} (a "
        f"timeout of {TIMEOUT_S:g} s, {SDK_RETRIES} retry). The server was ours, on loopback, with synthetic lognormal "
        f"times (median {MEDIAN_S:g} s, sigma {SIGMA:g}); {HANGS:.0%} of requests hung and {ERRORS:.0%} failed.",
        f"The prediction is from the presets and those same values, over {10 * JOBS:,} simulated jobs. Nothing was "
        "fitted to the real run. The target is 2 points for a share, and 10% for the rest.",
        table(
            ("Metric", "Predicted", "Measured", "Difference", "Within"),
            [row(name, predicted[name] or 0, real[name]) for name in real],
        ),
    )


if __name__ == "__main__":
    main()
