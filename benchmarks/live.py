"""The daemon over 100 real tmux panes: its share of a core at rest, and how soon a wakeup arrives."""

import asyncio
import os
import time
from contextlib import closing
from random import Random

import numpy as np
import psutil
from pytest_calibrate.rig import Rig, until
from pytest_calibrate.rig.nats import PASSWORD, USER

from benchmarks.common import publish, table
from calibrate.config import NatsSettings, WatchSettings
from calibrate.live.nats import sender
from calibrate.live.store import tasks
from calibrate.live.store.database import Store

PANES, WAKEUPS, RESTING_S = 100, 300, 60
POLL_S = WatchSettings().poll


def cpu_s(process: psutil.Process) -> float:
    return float(sum(process.cpu_times()[:4]))  # With its children: the tmux commands that it has run.


def delays(rig: Rig, names: list[str], nats: NatsSettings | None) -> list[float]:
    random, sent = Random(0), {}
    with closing(Store(rig.store)) as store:
        for n in range(WAKEUPS):
            time.sleep(random.uniform(0, 0.3))
            task = tasks.Task(names[n % PANES], f"{'nats' if nats else 'store'}-{n}", "go")
            sent[f"Task {task.id}: go"] = time.time()
            if nats:
                asyncio.run(sender.publish(nats, task, f"{task.agent}/{task.id}"))
            else:
                tasks.keep(store, task)
    time.sleep(5)
    arrived = {line: at for name in names for at, line in reversed(rig.tmux.submissions(name))}
    return [arrived[line] - at for line, at in sent.items()]


def main() -> None:
    names, os.environ["NATS_PASS"] = [f"agent-{n}" for n in range(PANES)], PASSWORD
    with Rig() as rig:
        for name in names:
            rig.tmux.agent(name)
        nats = NatsSettings(url=rig.nats.url, user=USER)
        rig.configure(watch={"panes": names, "poll": POLL_S})
        daemon, server = (
            psutil.Process(rig.start("watch").pid),
            psutil.Process(int(rig.tmux("display", "-p", "#{pid}"))),
        )
        until(lambda: rig.calibrate("status").returncode == 0)
        until(lambda: all(map(rig.tmux.received, names)), 120)
        time.sleep(5)
        before = cpu_s(daemon), cpu_s(server)
        time.sleep(RESTING_S)
        shares = [(cpu_s(process) - start) / RESTING_S for process, start in zip((daemon, server), before, strict=True)]
        paths = {"NATS JetStream": delays(rig, names, nats), "the local store": delays(rig, names, None)}
    rows = [
        (path, *(f"{np.quantile(each, level) / POLL_S:.2f}" for level in (0.5, 0.99, 1)))
        for path, each in paths.items()
    ]
    publish(
        "live",
        "The daemon over 100 panes",
        f"Real tmux and NATS, {PANES} stand-in agents, and the default poll of {POLL_S:g} s. Over {RESTING_S} s "
        f"between reminders the daemon, with the tmux commands that it runs, used **{shares[0]:.1%} of a core** (the "
        f"target is 5%), and the tmux server {shares[1]:.1%}.",
        f"{WAKEUPS} wakeups went over each path at random moments. Each is timed from before it was sent until the "
        "agent had the submitted line, in poll intervals. The target for p99 is 1.",
        table(("Path", "Median", "p99", "Longest"), rows),
    )


if __name__ == "__main__":
    main()
